// The passes from expanded to lowered IR, apart from those of schedules. core/compiler/pipeline.cpp has their order.
#pragma once

#include <span>

#include "core/compiler/analysis/access_patterns.hpp"
#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

/// Turns element accesses into accesses by offset, and host numbers into constants or arguments.
Kernel resolve_addresses(const Kernel& kernel, const AccessPatterns& patterns, const LayoutKey& layout,
                         std::span<const ScalarClass> scalars);

/// Replaces each read of a variable whose content is known with that value, and each of a local array that is never
/// written with 0.
Kernel forward_variables(const Kernel& kernel);

/// Turns a select between two loads into one load from the selected offset, in an item with many loads.
Kernel merge_selected_loads(const Kernel& kernel);

/// Computes with 32 bits where the result is provably the same, and divides by arguments by multiply and shift.
Kernel narrow_integers(const Kernel& kernel, const LayoutKey& layout, const Target& target);

/// Builds the atomics that the target lacks from compare-and-swap.
Kernel lower_atomics(const Kernel& kernel, const LayoutKey& layout, const Target& target);

/// Folds what the ranges of floats decide, and refines square roots from the target's estimate. No exact result
/// changes.
Kernel simplify_floats(const Kernel& kernel, const Target& target);

/// Spells out the cases that C, OpenCL and GPUs leave undefined or disagree on.
Kernel legalize(const Kernel& kernel, const Target& target);

/// Replaces from_half and to_half in a lowered kernel with integer and float arithmetic.
Kernel spell_out_half_conversions(const Kernel& kernel);

/// Moves the functions, divisions and square roots that do not change in a loop to before it. Ranges must be legal.
Kernel hoist_invariants(Kernel kernel);

/// Rewrites each select of 8-bit integers with masks.
Kernel mask_byte_selects(const Kernel& kernel);

/// Rewrites the negations of floats as integer operations, if the kernel has an fma.
Kernel flip_signs(const Kernel& kernel);

/// Passes as an argument the zero in each negation of an integer, and in each select that might give -0.
Kernel hide_zeros(const Kernel& kernel);

/// Mixes a zero that is passed as an argument into the sums of each small product of doubles on a matrix unit.
Kernel await_unit_sums(const Kernel& kernel);

/// Mixes a zero that is passed as an argument into the operand of each floor, ceil, trunc and rint, and multiplies the
/// operand and the result by a one that is made from it.
Kernel hide_rounded_operands(const Kernel& kernel);

/// Mixes a zero that is passed as an argument into each integer that may take its bits from two others.
Kernel hide_bit_merges(const Kernel& kernel);

/// Leaves a compiler no way to tell that a float is negated.
Kernel hide_negations(const Kernel& kernel);

/// Mixes a zero that is passed as an argument into each float that is a constant, or is made from an integer.
Kernel hide_float_constants(const Kernel& kernel);

/// Mixes a zero that is passed as an argument into each signed integer that is widened to 64 bits.
Kernel hide_sign_extensions(const Kernel& kernel);

/// Drops the instructions that have no effect and whose values nothing uses.
Kernel remove_dead_code(const Kernel& kernel);

/// Makes atomics on shared memory plain accesses, for a schedule in which one thread runs the whole group.
Kernel serialize_atomics(const Kernel& kernel);

/// Merges a thread's accesses to `max_width` neighbouring elements, or to wide_bytes if those are fewer, into one
/// vector access, wherever they are provably aligned.
Kernel merge_accesses(const Kernel& kernel, int max_width);

/// Marks the written device arrays as aliased, since a compiler may move an access through a `restrict` pointer across
/// a barrier.
Kernel alias_across_barriers(Kernel kernel);

/// Makes the offsets of complex arrays count parts instead of numbers.
Kernel address_parts(const Kernel& kernel);

/// Rewrites offsets as 64-bit sums, whose second term is a constant: all on a CPU, and on a GPU those into shared
/// memory.
Kernel split_offsets(const Kernel& kernel, const Target& target);

/// Moves a load from shared memory up to that of its neighbour, if an approximation, a min or a max lies between them.
Kernel gather_shared_loads(const Kernel& kernel);

/// Drops unused arguments, and decides which parameters are passed and which are spilled to a table.
Kernel assign_parameters(Kernel kernel, const Target& target);

}  // namespace isokern::ir
