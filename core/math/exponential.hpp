// e^x = 2^n e^r, where n is the integer nearest x / ln 2. There is no branch and no table, so it vectorises.
#pragma once

#include "core/math/coefficients.hpp"
#include "core/math/double_word.hpp"

namespace isokern::math {

/// 2^n, where |n| may be nearly twice the largest exponent.
template <class T>
struct Power {
  /// Adding this constant to a number rounds it to an integer n, and leaves n + 2 bias in the low bits.
  static auto rounder() { return constant(static_cast<T>((Bits<T>{3} << (fraction_bits<T> - 1)) + 2 * bias<T>)); }

  /// x * 2^n, in two multiplications, of which only the second can round or overflow.
  [[nodiscard]] Val<T> times(const Val<T>& x) const {
    const Val<Bits<T>> half = (code << constant(fraction_bits<T> - 1)) & constant(~Bits<T>{0} << fraction_bits<T>);
    return x * from_bits<T>(half) * from_bits<T>((code << constant(fraction_bits<T>)) - half);
  }

  /// 2^n, if that is a normal number.
  [[nodiscard]] Val<T> value() const { return from_bits<T>((code - constant(bias<T>)) << constant(fraction_bits<T>)); }

  [[nodiscard]] Power inverse() const { return {constant(4 * bias<T>) - code}; }
  [[nodiscard]] Power halved() const { return {code - 1_c}; }

  Val<Bits<T>> code;  // n + 2 bias, in the low bits
};

/// The number value * power, kept as two factors so that it neither overflows nor underflows.
template <class T>
struct Scaled {
  DoubleWord<T> value;
  Power<T> power;

  [[nodiscard]] Val<T> rounded() const { return power.times(value.rounded()); }
};

/// The bound to which the argument of e^x is clamped: well past where e^x overflows, and within what a Power holds.
template <class T>
auto exp_limit() {
  return either<T>(170, 1400);
}

template <class T>
Val<T> within(const Val<T>& x, detail::Bound<T> limit) {
  return at_most(at_least(x, constant(-limit.value)), limit);
}

/// e^r for |r| <= ln 2 / 2, to about a quarter of an ulp.
template <class T>
DoubleWord<T> exp_near_zero(const DoubleWord<T>& r) {
  const Val<T> rest = fma(r.hi * r.hi, polynomial(r.hi, Constants<T>::exp), fma(r.lo, r.hi, r.lo));
  const DoubleWord<T> sum = quick_sum<T>(1_c, r.hi);
  return {sum.hi, sum.lo + rest};
}

/// e^x, for |x| <= exp_limit().
template <class T>
Scaled<T> exp_within_limit(const DoubleWord<T>& x) {
  using C = Constants<T>;
  const Val<T> shifted = fma(x.hi, constant(C::log2_e[0]), Power<T>::rounder());
  const Val<T> n = shifted - Power<T>::rounder();
  const Val<T> high = fma(n, constant(-C::ln2[0]), x.hi);  // exact
  const Val<T> low = fma(n, constant(-C::ln2[1]), x.lo);
  return {exp_near_zero(quick_sum(high, low)), {to_bits(shifted)}};
}

/// e^x, with x.hi clamped to exp_limit(). Where it is clamped, x.lo is ignored.
template <class T>
Scaled<T> exp_scaled(const DoubleWord<T>& x) {
  const Val<T> clamped = within(x.hi, exp_limit<T>());
  return exp_within_limit<T>({clamped, select(clamped == x.hi, x.lo, 0_c)});
}

/// The magnitude below which x^2 is negligible beside 1.
template <class T>
auto negligible() {
  return either<T>(0x1p-12, 0x1p-27);
}

/// sinh and cosh of a number that is not negative.
template <class T>
std::array<Scaled<T>, 2> hyperbolic(const Val<T>& a) {
  const Scaled<T> e = exp_scaled(double_word(a));
  const DoubleWord<T> growing = normalized(e.value);
  const Val<T> shrink = e.power.inverse().times(1_c);
  const DoubleWord<T> fading = scaled(double_word<T>(1_c) / growing, shrink * shrink);
  // Where sinh a rounds to a, the difference has lost digits.
  const DoubleWord<T> sinh = choose(a < negligible<T>(), double_word(a + a), growing + -fading);
  return {Scaled<T>{sinh, e.power.halved()}, Scaled<T>{growing + fading, e.power.halved()}};
}

}  // namespace isokern::math
