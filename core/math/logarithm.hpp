// log x = e ln 2 + 2 atanh s, where x = 2^e (1 + f), 1 + f is within a factor of sqrt 2 of 1, and s = f / (2 + f).
#pragma once

#include "core/math/coefficients.hpp"
#include "core/math/double_word.hpp"

namespace isokern::math {

/// The number 2^e (1 + f).
template <class T>
struct LogParts {
  Val<T> e;
  Val<T> f;
};

/// Splits a positive normal `x` into e and f. If `lifted`, `x` has been multiplied by 2^fraction_bits, and e undoes
/// that.
template <class T>
LogParts<T> split_normal(const Val<T>& x, const Val<bool>& lifted = constant(false)) {
  constexpr int width = fraction_bits<T>;
  constexpr auto low = std::bit_cast<Bits<T>>(static_cast<T>(0.7071067811865476));
  const Val<Bits<T>> bits = to_bits(x) + constant(std::bit_cast<Bits<T>>(T{1}) - low);
  // The exponent field becomes a float by way of 2^width + field, which needs no conversion.
  const T offset = std::ldexp(T{1}, width);
  const Val<T> field = from_bits<T>((bits >> constant(width)) | constant(std::bit_cast<Bits<T>>(offset)));
  return {field - select(lifted, constant(offset + bias<T> + width), constant(offset + bias<T>)),
          from_bits<T>((bits & constant((Bits<T>{1} << width) - 1)) + constant(low)) - 1_c};
}

/// Splits a positive finite `x`, which may be subnormal, into e and f.
template <class T>
LogParts<T> split_for_log(const Val<T>& x) {
  const Val<bool> subnormal = x < power_of_two<T>(1 - bias<T>);
  return split_normal(select(subnormal, x * power_of_two<T>(fraction_bits<T>), x), subnormal);
}

/// log x to about 2^-10 ulp, so that a large multiple of it is still accurate. The result is not normalized.
template <class T>
DoubleWord<T> log_terms(const LogParts<T>& x) {
  using C = Constants<T>;
  const Val<T> inverse = reciprocal<T>(x.f + 2_c);
  const Val<T> first = x.f * inverse;
  const DoubleWord<T> s{first, fma(-first, x.f, fma(first, constant(-2), x.f)) * inverse};
  const DoubleWord<T> square = exact_product(s.hi, s.hi);
  const DoubleWord<T> cube = square * s.hi;
  DoubleWord<T> series = quick_sum<T>(constant(C::two_thirds[0]), square.hi * polynomial(square.hi, C::precise_log));
  series.lo += constant(C::two_thirds[1]);
  const DoubleWord<T> tail = cube * series;

  const DoubleWord<T> fraction = quick_sum(s.hi + s.hi, tail.hi);
  const Val<T> slope = single<T> ? fma(square.hi, constant(2.05), 2_c) : fma(square.hi, fma(square.hi, 2_c, 2_c), 2_c);
  const DoubleWord<T> sum = quick_sum(x.e * constant(C::ln2_short[0]), fraction.hi);
  const Val<T> low = fma(x.e, constant(C::ln2_short[1]), fma(s.lo, slope, tail.lo) + fraction.lo);
  return {sum.hi, sum.lo + low};
}

template <class T>
DoubleWord<T> precise_log(const LogParts<T>& x) {
  return normalized(log_terms(x));
}

/// The logarithm of a double-word, which must be normalized, positive and finite.
template <class T>
DoubleWord<T> precise_log(const DoubleWord<T>& x) {
  const DoubleWord<T> log = precise_log(split_for_log(x.hi));
  return {log.hi, log.lo + x.lo / x.hi};
}

/// `value` where `x` is positive and finite, and otherwise log x.
template <class T>
Val<T> log_or_special(const Val<T>& x, const Val<T>& value) {
  const Val<T> special = fma(x, infinity<T>, infinity<T>);  // NaN unless x is positive
  return select(x == 0_c, constant(-infinity<T>.value), select((x > 0_c) & (x < infinity<T>), value, special));
}

/// x^y, with its sign and its special cases. `magnitude` is |x|^y if x is finite and not zero and y is finite. `odd`
/// says that y is an odd integer.
template <class T>
Val<T> pow_or_special(const Val<T>& x, const Val<T>& y, const Val<T>& magnitude, const Val<bool>& odd) {
  const Val<T> a = abs(x);
  const Val<T> extreme = select((a > 1_c) == (y > 0_c), infinity<T>, 0_c);
  Val<T> result = select(is_ordinary(x) & isfinite(y), magnitude, select(a == 1_c, 1_c, extreme));
  result = select(odd, flip_sign(result, x), result);
  const Val<bool> undefined = isnan(x) | isnan(y) | ((x < 0_c) & isfinite(x) & (trunc(y) != y));
  return select((y == 0_c) | (x == 1_c), 1_c, select(undefined, not_a_number<T>, result));
}

template <class T>
Val<bool> is_odd_integer(const Val<T>& y) {
  const Val<T> half = y * 0.5_c;
  return (trunc(y) == y) & (trunc(half) != half);
}

}  // namespace isokern::math
