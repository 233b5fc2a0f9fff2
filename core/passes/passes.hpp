// The passes, in the order in which they run. Each is in the file of its name.
#pragma once

#include <isokern/location.hpp>
#include <span>

#include "core/ir/kernel.hpp"
#include "core/passes/guards.hpp"
#include "core/passes/layout.hpp"
#include "core/passes/routes.hpp"
#include "core/passes/target.hpp"

namespace isokern::ir {

/// Throws KernelError if a traced kernel has a barrier or a collective that is not valid.
void check_groups(const Kernel& kernel, std::span<const Location> sites);

/// Writes an item's place overall, and its coordinates in the group, in terms of simpler indices.
Kernel expand_indices(const Kernel& kernel);

/// Writes collectives with barriers and shared memory, and with shuffles where the target has them.
Kernel expand_collectives(const Kernel& kernel, const Target& target);

/// Runs the passes from here to `lower` on a traced kernel whose collectives have been expanded. If it prints, checks
/// or has guards, the result takes the log as its last device array, and Reports::first_scalar is `scalar_count`.
Kernel expand(Kernel kernel, const Guards& guards, size_t scalar_count, bool fast_math, const Target& target);

/// Keeps the subscripts that have guards inside their arrays, and reports those that were not. After any failure that
/// an item outlives, it also ends the loops that might then spin.
Kernel check_bounds(const Kernel& kernel, const Guards& guards);

/// Turns prints and checks into stores to the log.
Kernel write_reports(const Kernel& kernel);

/// For Math::fast: fuses products into sums, and uses the target's approximate functions.
Kernel relax(const Kernel& kernel, const Target& target);

/// Holds 16-bit floats as f32 that are rounded after each operation, and as u16 in memory.
Kernel widen_halves(const Kernel& kernel);

/// Replaces each operation that core/math defines with its definition.
Kernel expand_functions(const Kernel& kernel);

/// Holds complex numbers as two floats. Their arithmetic has been expanded.
Kernel split_complex(const Kernel& kernel);

/// Corrects each operation that the target does not round correctly.
Kernel correct_rounding(const Kernel& kernel, const Inexact& inexact);

/// Runs all of the passes below on an expanded kernel.
Kernel lower(const Kernel& kernel, const Routes& routes, const Layout& layout, std::span<const ScalarClass> scalars,
             const Target& target);

/// Turns element accesses into offsets, and host numbers into constants or arguments.
Kernel resolve_addresses(const Kernel& kernel, const Routes& routes, const Layout& layout,
                         std::span<const ScalarClass> scalars);

/// Computes with 32 bits where the result is provably the same, and divides by arguments by multiply and shift.
Kernel narrow_integers(const Kernel& kernel, const Layout& layout, const Target& target);

/// Builds the atomics that the target lacks from compare-and-swap.
Kernel lower_atomics(const Kernel& kernel, const Target& target);

/// Spells out the cases that C, OpenCL and GPUs leave undefined or disagree on.
Kernel legalize(const Kernel& kernel);

/// Writes each select of 8-bit integers with masks.
Kernel mask_byte_selects(const Kernel& kernel);

/// Writes the negations of floats as integer operations, if the kernel has an fma.
Kernel flip_signs(const Kernel& kernel);

/// Makes an argument of the zero in each negation of an integer, and in each select that might give -0.
Kernel hide_zeros(const Kernel& kernel);

Kernel remove_dead_code(const Kernel& kernel);

/// Wraps the item in loops over a range of items.
Kernel schedule_loops(const Kernel& kernel, const Layout& layout);

/// Likewise, for a layout with a turned axis.
Kernel schedule_tile_loops(const Kernel& kernel, const Layout& layout);

/// Maps items to threads, by the best of the schedules in thread_schedules.hpp.
Kernel schedule_threads(const Kernel& kernel, const Layout& layout, const Target& target);

/// Maps each item of a group to a thread of a block.
Kernel schedule_groups(const Kernel& kernel, const Layout& layout);

// The next four run groups on a CPU.

/// Splits a strided loop into the rounds that all items have, which are uniform, and the rest.
Kernel align_rounds(const Kernel& kernel);

/// After a uniform branch that some items have left by an exit, lets those items exit again.
Kernel repeat_exits(const Kernel& kernel);

/// Cuts the item into phases, and wraps each in loops over the group's items. Under Model::threads, one thread of
/// each block does all of it.
Kernel schedule_phases(const Kernel& kernel, const Layout& layout, Target::Model model);

/// Makes atomics on shared memory plain accesses, since one thread runs the whole group.
Kernel serialize_atomics(const Kernel& kernel);

/// Makes one wide access of those that a thread makes to neighbouring elements, where it can tell that they are
/// aligned.
Kernel merge_accesses(const Kernel& kernel, int max_lanes = wide_bytes);

/// Makes the offsets of complex arrays count parts.
Kernel address_parts(const Kernel& kernel);

/// Writes each 32-bit offset into shared memory as a 64-bit sum, whose second term is a constant.
Kernel split_offsets(const Kernel& kernel);

/// Drops unused arguments, and decides which parameters are passed and which are spilled.
void assign_parameters(Kernel& kernel, const Target& target);

}  // namespace isokern::ir
