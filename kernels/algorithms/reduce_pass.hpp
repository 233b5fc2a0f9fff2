// One launch of a reduction.
#pragma once

#include "kernels/algorithms/reduce.hpp"

namespace isokern::detail {

/// What a pass reads: the members of its values are those of all the formulas, which are (outer, length, inner).
using Sources = std::vector<FormulaPtr>;

/// The result of a pass. A formula of its arrays goes stale when a pass that was held back is submitted, so make
/// one only to trace it at once.
struct Partials {
  MemberArrays arrays;
  bool is_finished = false;
};

/// Adds a launch that reduces the middle axis of `input`, to one partial result or to several. Only the first pass of a
/// reduction reads values; the others read partial results.
Partials add_reduce_pass(LaunchList& launches, Sources input, const Reducer& reducer, bool is_first, Tiling tiling,
                         const LaunchOptions& options, Location where);

}  // namespace isokern::detail
