// The passes, in the order in which they run. Each is in the file of its name.
#pragma once

#include <span>

#include "core/ir/kernel.hpp"
#include "core/passes/layout.hpp"
#include "core/passes/routes.hpp"
#include "core/passes/target.hpp"

namespace isokern::ir {

/// Replaces each elementary function, and each operation that the target does not round correctly, with its
/// definition from core/math.
Kernel expand_functions(const Kernel& kernel, const Target& target);

/// Runs all of the passes below on an expanded kernel.
Kernel lower(const Kernel& kernel, const Routes& routes, const Layout& layout, std::span<const ScalarClass> scalars,
             const Target& target);

/// Turns element accesses into offsets, and host numbers into constants or arguments.
Kernel resolve_addresses(const Kernel& kernel, const Routes& routes, const Layout& layout,
                         std::span<const ScalarClass> scalars);

/// Computes with 32 bits where the result is provably the same, and divides by arguments by multiply and shift.
Kernel narrow_integers(const Kernel& kernel, const Layout& layout, const Target& target);

/// Spells out the cases that C, OpenCL and GPUs leave undefined or disagree on.
Kernel legalize(const Kernel& kernel);

/// Writes each select of 8-bit integers with masks.
Kernel mask_byte_selects(const Kernel& kernel);

Kernel remove_dead_code(const Kernel& kernel);

/// Wraps the item in loops over a range of items.
Kernel schedule_loops(const Kernel& kernel, const Layout& layout);

/// Maps items to threads: several neighbours to each, where that lets it move 16 bytes at once.
Kernel schedule_threads(const Kernel& kernel, const Layout& layout);

/// Drops unused arguments, and decides which parameters are passed and which are spilled.
void assign_parameters(Kernel& kernel, const Target& target);

}  // namespace isokern::ir
