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

/// Whether add_line_reduction takes the input, and is likely to be quicker than a pass of groups.
bool suits_lines(const FormulaPtr& input, const Reducer& reducer);
/// As the first pass with the fitted tiling, which is then the only one.
Partials add_line_reduction(LaunchList& launches, const Formula& input, const Reducer& reducer,
                            const LaunchOptions& options, Location where);

// In a block, up to `max_fold` values that lie a step apart are folded into one.
inline constexpr int max_step = 16;
inline constexpr int max_fold = 16;

/// The distance between the values of a line that are folded into one.
int fold_step(const Reducer& reducer, int64_t length);

/// Whether computing a value takes much longer than combining it.
bool is_heavy(const Sources& sources);
/// Whether a user's function in the formulas indexes an array, prints or has a check.
bool may_fail(const Sources& sources);

}  // namespace isokern::detail
