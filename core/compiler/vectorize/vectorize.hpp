// The vectoriser, which turns a CPU's loops over items into code that runs one item in each lane of a vector. Items are
// independent, so it needs no dependence analysis, and it takes any control flow, under masks.
#pragma once

#include <string>

#include "core/compiler/emit/shuffles.hpp"
#include "core/ir/builder.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

/// Cuts each loop over items that is worth vectorising into strips. The strips of
/// the loop's interior are whole, and have no edge conditions.
Kernel strip_mine(const Kernel& kernel, const VectorUnit& unit);

/// Where a loop over items has stayed scalar, and each item sums floats in a long loop, runs two items at a time.
Kernel pair_items(const Kernel& kernel);

/// Unrolls each scalar loop that goes round a local array of up to 8 elements, and keeps those in variables.
Kernel unroll_rings(const Kernel& kernel);

/// Replaces each strip with straight vector code.
Kernel widen_loops(const Kernel& kernel, const VectorUnit& unit);

/// Merges the strided stores that together fill a run of memory, as those of a complex number's parts do. Where the
/// lanes lie far apart, it merges count_transposed neighbours.
Kernel interleave_stores(const Kernel& kernel);

/// Marks the gathers and the loads with long steps that load neighbouring elements, such as the members of a record.
/// They get two more operands: how many elements from the offset on may be loaded together, and which of those is
/// wanted.
Kernel group_gathers(const Kernel& kernel);

/// Says how wide a vectorised kernel is, and on which lines it gathers and scatters: "8 lanes; gathers at a.cpp:12".
std::string describe_vectors(const Kernel& kernel);

/// A range of at least one item, which is to become one vector. The range's immediate holds it.
struct Strip {
  int width;
  bool is_whole;  // it has an item for each lane

  [[nodiscard]] Instr opener(Builder& b, Value first, Value end) const {
    return {
        Op::range, Type::i64, static_cast<uint64_t>(2 * width + (is_whole ? 1 : 0)), {first, end, b.like(first, 1)}};
  }
  static std::optional<Strip> of(const Instr& instr) {
    if (instr.op != Op::range || instr.imm < 4) return std::nullopt;
    return Strip{static_cast<int>(instr.imm / 2), instr.imm % 2 == 1};
  }
};

/// An offset as a value and a constant that is added to it.
std::pair<Value, int64_t> split_constant(const Kernel& kernel, Value offset);

}  // namespace isokern::ir
