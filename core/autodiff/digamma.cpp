// Made of operations that have rules, so that lgamma and tgamma have derivatives of every order.
#include <numbers>

#include "core/autodiff/rules.hpp"

namespace isokern::detail {

Term digamma(const Term& x) {
  const Term reflected = x < 0;
  const Term a = choose(reflected, 1 - x, x);

  // digamma(a) = digamma(a + 1) - 1 / a leads to where the asymptotic series is within an ulp.
  const int steps = x.type() == Type::f64 ? 10 : 4;
  Term climbed = a.like(0);
  for (int k = steps; k-- > 0;) climbed = climbed + 1 / (k == 0 ? a : a + k);

  const Term inverse = 1 / (a + steps);
  const Term square = inverse * inverse;
  Term series = a.like(0);
  // The Bernoulli numbers B(2k) / 2k, from k = 7 down.
  for (const double coefficient : {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12})
    series = (series + coefficient) * square;
  const Term positive = call(Op::log, a + steps) - (0.5 * inverse + series) - climbed;
  return choose(reflected, positive - std::numbers::pi * call(Op::cospi, x) / call(Op::sinpi, x), positive);
}

}  // namespace isokern::detail
