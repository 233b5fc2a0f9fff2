// lgamma and tgamma. Both come from log |gamma|, computed as a double-word.
#include "core/math/define.hpp"
#include "core/math/exponential.hpp"
#include "core/math/logarithm.hpp"
#include "core/math/trigonometric.hpp"

namespace isokern::math {
namespace {

/// log gamma(a), for a positive finite `a`.
template <class T>
DoubleWord<T> log_gamma_of_positive(const Val<T>& a) {
  using C = Constants<T>;
  // Up to 8.5, the recurrence gamma(a + 1) = a gamma(a) brings the argument within 1/2 of 2.
  const Val<T> steps = rint(a);
  const Val<T> t = a - steps;
  DoubleWord<T> product = choose(steps == 0_c, quick_sum<T>(1_c, a) * a, double_word(select(steps == 1_c, a, 1_c)));
  for (int k = 2; k < 8; ++k) product = product * select(steps > constant(k), t + constant(k), 1_c);
  const Val<bool> large = a > 8.5_c;
  const DoubleWord<T> log = precise_log(choose(large, double_word(a), normalized(product)));
  DoubleWord<T> slope = quick_sum<T>(constant(C::lgamma_slope[0]), t * polynomial(t, C::lgamma));
  slope.lo += constant(C::lgamma_slope[1]);
  const DoubleWord<T> shifted = slope * t + choose(steps < 2_c, -log, log);

  // Stirling's series: (a - 1/2)(log a - 1) + (log 2 pi - 1) / 2 + ...
  const Val<T> inverse = 1_c / a;
  const DoubleWord<T> leading = quick_sum<T>(a, constant(-0.5)) * (log + Val<T>(constant(-1)));
  const DoubleWord<T> stirling =
      leading + double_word(C::stirling_offset) + inverse * polynomial(inverse * inverse, C::stirling);
  return choose(large, choose(leading.hi < infinity<T>, normalized(stirling), double_word(leading.hi)),
                normalized(shifted));
}

/// log |gamma(x)|, for a finite `x` that is not a pole. A negative `x` uses the reflection formula, gamma(-a) gamma(a)
/// = -pi / (a sin pi a).
template <class T>
DoubleWord<T> log_gamma(const Val<T>& x) {
  const Val<T> a = abs(x);
  DoubleWord<T> result = log_gamma_of_positive(a);
  rarely(x < either<T>(-0x1p-30, -0x1p-60), [&] {
    const DoubleWord<T> product = normalized(normalized(half_turns(a).unsigned_sine()) * a);
    const DoubleWord<T> log = precise_log(choose(product.hi < 0_c, -product, product));
    result = normalized(double_word(Constants<T>::log_pi) + -(log + result));
  });
  return result;
}

template <class T>
Val<bool> is_pole(const Val<T>& x) {
  return (x <= 0_c) & (trunc(x) == x);
}

template <class T>
Val<T> define_lgamma(const Val<T>& x) {
  return select(isnan(x), x, select(is_pole(x) | isinf(x), infinity<T>, log_gamma(x).hi + 0_c));
}

template <class T>
Val<T> define_tgamma(const Val<T>& x) {
  const Val<T> magnitude = exp_scaled(log_gamma(x)).rounded();
  const Val<T> half = floor(x) * 0.5_c;
  const Val<T> ordinary = select((x < 0_c) & (trunc(half) != half), -magnitude, magnitude);
  const Val<T> at_pole = select(x == 0_c, copysign(infinity<T>, x), not_a_number<T>);
  return select(is_pole(x), at_pole, select(x < infinity<T>, ordinary, x));
}

template <class T>
void define_gamma(Table& table) {
  define(table, Op::lgamma, define_lgamma<T>);
  define(table, Op::tgamma, define_tgamma<T>);
}

}  // namespace

void add_gamma(Table& table) {
  define_gamma<float>(table);
  define_gamma<double>(table);
}

}  // namespace isokern::math
