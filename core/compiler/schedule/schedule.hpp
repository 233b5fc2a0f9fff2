// The passes that choose a Schedule and apply it. They take the addressed code of one item, and give the code of a
// thread, or of a CPU function that runs a chunk of tiles.
#pragma once

#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

/// The threads of a warp, as far as schedules are concerned. A wider wave is then two of these.
inline constexpr int warp_size = 32;

/// Sets Kernel::schedule to the first candidate that suits, and Kernel::cost. The code stays as it is.
Kernel choose_schedule(Kernel item, const LayoutKey& layout, const Target& target);

/// Before loop fission: splits each loop that strides by the group's size into the iterations that all items have,
/// which are uniform, and the rest.
Kernel split_strided_loops(const Kernel& kernel);

/// Before loop fission: after a uniform branch that some items have left by an exit, makes those items exit again.
Kernel repeat_exits(const Kernel& kernel);

/// Wraps the item's code as Kernel::schedule says, by the function below that is for its kind.
Kernel apply_schedule(const Kernel& item, const LayoutKey& layout, const Target& target);

// gpu_schedules.cpp
Kernel apply_one_item(const Kernel& item, const LayoutKey& layout);
Kernel apply_vectorized(const Kernel& item, const LayoutKey& layout);
Kernel apply_peeled(const Kernel& item, const LayoutKey& layout);
Kernel apply_register_tiled(const Kernel& item, const LayoutKey& layout);
Kernel apply_coarsened(const Kernel& item, const LayoutKey& layout);
Kernel apply_thread_groups(const Kernel& item, const LayoutKey& layout);

// privatization.cpp
/// Before the atomics are lowered: turns those on arrays with ArrayLayout::private_slots to copies in shared memory.
Kernel privatize_atomics(const Kernel& kernel, const LayoutKey& layout, const Target& target);
Kernel apply_privatized(const Kernel& item, const LayoutKey& layout);
/// After a schedule is applied: clears the private copies first, and flushes them last.
Kernel add_private_copies(const Kernel& kernel, const LayoutKey& layout, const Target& target);

// gpu_transposes.cpp
/// For Kind::register_transpose and Kind::cached_transpose.
Kernel apply_thread_transpose(const Kernel& item, const LayoutKey& layout);
Kernel apply_shared_transpose(const Kernel& item, const LayoutKey& layout);

// cpu_schedules.cpp
Kernel apply_row_loops(const Kernel& item, const LayoutKey& layout);
Kernel apply_tile_loops(const Kernel& item, const LayoutKey& layout);

// loop_fission.cpp
/// Under Model::threads, one thread of each block runs the whole group.
Kernel apply_loop_fission(const Kernel& kernel, const LayoutKey& layout, Target::Model model);

}  // namespace isokern::ir
