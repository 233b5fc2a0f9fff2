// The one table of derivative rules. `derivative` applies it to a kernel's code, and `grad` to each elementwise
// function that an array passes through.
#pragma once

#include <array>
#include <optional>

#include "core/trace/term.hpp"

namespace isokern::detail {

/// An operation as it was recorded: y = op(a, b, c). Operands that it lacks repeat the first.
struct Application {
  Term a;
  Term b;
  Term c;
  Term y;
};

/// The contribution of one operand, whose tangent is `t`, to the tangent of the result. A Partial records only
/// operations that have rules, so it can be differentiated again.
using Partial = Term (*)(const Application& f, const Term& t);

/// A Partial for each operand; null where the result is piecewise constant in that operand.
using Rule = std::array<Partial, 3>;

/// The derivative rule of `op`, or null if it has none.
const Rule* find_rule(Op op);

/// The tangent of `y = op(operands)`, given the tangents of the active operands. At least one operand that has a
/// Partial must be active.
Term apply_rule(Op op, std::span<const Term> operands, const Term& y, std::span<const std::optional<Term>> tangents);

/// `t * factor`, except that a zero on either side gives 0, even if the other is infinite or NaN.
Term times(const Term& t, const Term& factor);

}  // namespace isokern::detail
