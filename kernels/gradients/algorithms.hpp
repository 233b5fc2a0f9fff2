// The rules of the array library's algorithms. Their operands are untracked.
#pragma once

#include <isokern/detail/algorithms.hpp>

#include "core/expr/tracking.hpp"

namespace isokern::detail {

/// `op` is add, mul, min or max.
Vjp reduction_rule(Op op, const FormulaPtr& input, const ViewPtr& result, const Reduction& reduction);
Vjp cumsum_rule(int axis, Location where);
/// For matrices with the same batch extents.
Vjp product_rule(const FormulaPtr& left, const FormulaPtr& right, Location where);
Vjp concatenation_rule(const std::vector<FormulaPtr>& parts, int axis, Location where);

/// As `multiply`, but a step is left out where the left operand is 0, even if the right one is infinite or NaN.
ViewPtr multiply_gradient(const FormulaPtr& gradient, const FormulaPtr& right, Location where);

}  // namespace isokern::detail
