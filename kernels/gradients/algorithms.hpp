// The VJPs (vector-Jacobian products) of the array algorithms. The operands that they take are untracked.
#pragma once

#include <isokern/detail/algorithms.hpp>

#include "core/expr/tracking.hpp"

namespace isokern::detail {

/// Returns the VJP of a reduction whose `op` is add, mul, min or max.
Vjp reduction_rule(Op op, const FormulaPtr& input, const ViewPtr& result, const Reduction& reduction);
/// Returns the VJP of a statistic. `totals` are the members of its last partial result, and `divisor` that of a spread.
Vjp statistic_rule(Statistic statistic, const FormulaPtr& input, std::vector<FormulaPtr> totals,
                   const Reduction& reduction, double divisor);
Vjp cumsum_rule(int axis, bool is_exclusive, Location where);
Vjp cumprod_rule(const FormulaPtr& input, int axis, Location where);
/// Returns the VJP of the product of two matrices that have the same batch extents.
Vjp product_rule(const FormulaPtr& left, const FormulaPtr& right, Location where);
Vjp concatenation_rule(const std::vector<FormulaPtr>& parts, int axis, Location where);

/// Multiplies matrices as `multiply` does, but skips each term whose left factor is 0, even if the right one is
/// infinite or NaN.
ViewPtr multiply_gradient(const FormulaPtr& gradient, const FormulaPtr& right, Location where);

}  // namespace isokern::detail
