// The rules of the array library's algorithms. Their operands are untracked.
#pragma once

#include <isokern/detail/algorithms.hpp>

#include "core/derive/ledger.hpp"

namespace isokern::detail {

/// `op` is add, mul, min or max.
Pull reduction_rule(Op op, const FormulaPtr& input, const ViewPtr& result, const Reduction& reduction);
Pull cumsum_rule(int axis, Location where);
/// For matrices with the same batch extents.
Pull product_rule(const FormulaPtr& left, const FormulaPtr& right, Location where);
Pull concatenation_rule(const std::vector<FormulaPtr>& parts, int axis, Location where);

/// As `multiply`, but a step is left out where the left operand is 0, even if the right one is infinite or NaN.
ViewPtr multiply_gradient(const FormulaPtr& gradient, const FormulaPtr& right, Location where);

}  // namespace isokern::detail
