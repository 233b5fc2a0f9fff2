// Reductions, for the algorithms that are built on them.
#pragma once

#include <optional>

#include "core/runtime/launch_list.hpp"
#include "kernels/algorithms/members.hpp"

namespace isokern::detail {

/// Up to 16 values of a line, which one item reads in a reduction's first pass. They lie a step apart, in a block of 16
/// steps. The step is 16, or for a short line the least power of two with which one block holds it.
struct Leaves {
  Members values;  // one for each leaf; those past the end of the line are 0
  /// Whether each leaf lies in the line. It is empty if all do.
  std::vector<Term> exists;
  Term first;  // the position of the first leaf in its line
  Term step;   // the distance between two leaves
};

/// A reduction whose partial results may be other tuples than its values.
struct Reducer {
  Combiner combiner;
  /// If it is set, it makes the partial result of some leaves. Its bits must not depend on the number of leaves that
  /// are past the end, since that differs between tilings.
  std::function<Members(const Leaves&)> start = {};
  /// Whether a line of more than 16 values always has the step 16, as in a reduction with no `start`.
  bool has_order_of_sum = false;
  /// If it is set, it makes the one result, of `result_type`, from the last partial result.
  std::function<Term(MemberSpan)> finish = {};
  Type result_type = Type::none;
  /// Whether groups may hand their results over in the queue's scratch memory. A call that has not named that, as
  /// add_reduction does, could then not be replayed.
  bool may_hand_over = true;
};

/// Adds a reduction of `input` to a call, apart from how it combines values.
void add_reduction(ArrayCall& call, const Formula& input, const Reduction& reduction);

/// Reduces an untracked formula, and gives the finished result, or else an array for each member of the last partial
/// result. Without a `tiling`, it takes the best.
std::vector<ViewPtr> reduce_members(const FormulaPtr& input, const Reduction& reduction, const Reducer& reducer,
                                    std::optional<Tiling> tiling = {});

/// Adds the launches that sum `parts`, which is (outer, length, inner), along its middle axis: neighbours in pairs,
/// then the pairs, and so on.
ViewPtr add_pairwise(LaunchList& launches, const ViewPtr& parts, Type type, Tiling tiling, Location where);

/// Reshapes an untracked formula. Where a view's elements would each take divisions, `cpu` is quicker with a copy,
/// which it makes of up to 2^26 of them. An expression is never stored.
FormulaPtr as_lines(const FormulaPtr& input, const Shape& lines, Location where);

}  // namespace isokern::detail
