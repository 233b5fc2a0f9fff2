// The one table of derivative rules. `derivative` applies it to a kernel's code, and `grad` to each function of
// elements that an array passes through.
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

/// How fast the result changes while one operand changes at the rate `t`. Its own operations all have rules, so it can
/// be differentiated again.
using Partial = Term (*)(const Application& f, const Term& t);

/// A Partial for each operand; null where the result does not change with it, except in steps.
using Rule = std::array<Partial, 3>;

/// Null if the operation has none.
const Rule* find_rule(Op op);

/// The rate of `y = op(operands)`, from those of the operands that change. At least one with a Partial does.
Term apply_rule(Op op, std::span<const Term> operands, const Term& y, std::span<const std::optional<Term>> rates);

/// `t * factor`, except that a zero `t` wins over an infinite or NaN factor.
Term times(const Term& t, const Term& factor);

}  // namespace isokern::detail
