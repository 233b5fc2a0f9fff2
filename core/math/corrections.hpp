// Correctly rounded operations, for drivers that do not promise them. A parameter `rough` is the driver's own
// operation.
#pragma once

#include "core/math/define.hpp"

namespace isokern::math {

/// The correctly rounded square root. `rough` may be off by 64 ulp for float, and by 2^-22 of the result for double.
template <class T, class Rough>
Val<T> exact_sqrt(const Val<T>& x, Rough rough) {
  // A tiny `x` is scaled up so that no residual underflows.
  constexpr int lift = single<T> ? 40 : 200;
  const Val<bool> tiny = x < power_of_two<T>(single<T> ? -64 : -800);
  const Val<T> scaled = select(tiny, x * power_of_two<T>(2 * lift), x);
  const Val<T> first = rough(scaled);

  Val<T> root = first;
  const Val<T> slope = 0.5_c / first;
  for (int step = 0; step < (single<T> ? 1 : 2); ++step) root = fma(fma(-root, root, scaled), slope, root);

  // `root` is within an ulp here. By Tuckerman's test, the correctly rounded root has below * root < x <= root * above.
  const Val<T> below = from_bits<T>(to_bits(root) - 1_c);
  const Val<T> above = from_bits<T>(to_bits(root) + 1_c);
  const Val<T> nearest =
      select(fma(-below, root, scaled) <= 0_c, below, select(fma(-above, root, scaled) > 0_c, above, root));
  const Val<T> result = select(tiny, nearest * power_of_two<T>(-lift), nearest);
  return select((x > 0_c) & (x < infinity<T>), result, first);
}

/// Converts an integer to float with a single rounding, even if the driver converts by way of double. The bits that
/// double would lose are first folded into a sticky bit that it keeps.
inline Val<float> exact_float(const Int& x) {
  const Int sticky = (x | ((x & 0x7ff_c) + 0x7ff_c)) & constant(~int64_t{0x7ff});
  return cast<float>(select(abs(x) < constant(int64_t{1} << 53), x, sticky));
}

/// A finite float other than zero, as significand * 2^(exponent - 150), with the significand in [2^23, 2^24).
struct Unpacked {
  explicit Unpacked(const Val<float>& x) {
    const Val<bool> subnormal = abs(x) < power_of_two<float>(-126);
    const Val<uint32_t> bits = to_bits(abs(select(subnormal, x * power_of_two<float>(24), x)));
    significand = (bits & 0x7fffff_c) | 0x800000_c;
    exponent = cast<int32_t>(bits >> 23_c) - select(subnormal, 24_c, 0_c);
  }

  Val<uint32_t> significand;
  Val<int32_t> exponent;
};

/// Rounds word * 2^(exponent - 152) to a float. The word is in [2^25, 2^26), and its last bit is a sticky bit.
inline Val<float> pack(const Val<uint32_t>& word, const Val<int32_t>& exponent) {
  const Val<int32_t> shift = min(max(3_c - exponent, 2_c), 31_c);
  const Val<uint32_t> half = Val<uint32_t>(1_c) << (shift - 1_c);
  const Val<uint32_t> rounded = (word + half - 1_c + ((word >> shift) & 1_c)) >> shift;
  const Val<uint32_t> field = cast<uint32_t>(max(exponent, 1_c) - 1_c) << 23_c;
  return select(exponent >= 255_c, infinity<float>, from_bits<float>(field + rounded));
}

/// The correctly rounded quotient. `rough` may be off by 32 ulp: it only estimates a quotient of integers, which the
/// exact remainder then corrects.
template <class Rough>
Val<float> exact_divide(const Val<float>& a, const Val<float>& b, Rough rough) {
  const Unpacked x(a);
  const Unpacked y(b);
  const Val<bool> less = x.significand < y.significand;
  const Val<int32_t> dividend = cast<int32_t>(select(less, x.significand << 1_c, x.significand));
  const Val<int32_t> divisor = cast<int32_t>(y.significand);

  Val<int32_t> quotient = cast<int32_t>(rough(cast<float>(dividend), cast<float>(divisor)) * power_of_two<float>(24));
  Val<int32_t> remainder = (dividend << 24_c) - quotient * divisor;  // small, though both terms wrap
  const Val<int32_t> excess = cast<int32_t>(rough(cast<float>(remainder), cast<float>(divisor)) + 128.5_c) - 128_c;
  remainder -= excess * divisor;
  quotient += excess - cast<int32_t>(remainder < 0_c);

  const Val<uint32_t> word = cast<uint32_t>(quotient << 1_c) | cast<uint32_t>(remainder != 0_c);
  const Val<float> magnitude = pack(word, x.exponent - y.exponent - cast<int32_t>(less) + 127_c);
  const Val<uint32_t> sign = (to_bits(a) ^ to_bits(b)) & sign_bit<float>;
  return select(is_ordinary(a) & is_ordinary(b), from_bits<float>(to_bits(magnitude) | sign), rough(a, b));
}

/// The correctly rounded fma. It sums the product and the addend as integers, with their top bits at 60 or 61.
inline Val<float> exact_fma(const Val<float>& a, const Val<float>& b, const Val<float>& c) {
  const Unpacked x(a);
  const Unpacked y(b);
  const Unpacked z(c);
  const Val<int32_t> product_exponent = x.exponent + y.exponent - 314_c;
  const Val<int32_t> addend_exponent = z.exponent - 187_c;
  const Val<int32_t> exponent = max(product_exponent, addend_exponent);
  const auto shifted = [](const Val<uint64_t>& word, const auto& count) {
    return (word >> count) | cast<uint64_t>(((word >> count) << count) != word);
  };
  const Int product =
      cast<int64_t>(shifted((cast<uint64_t>(x.significand) * y.significand) << 14_c, exponent - product_exponent));
  const Int addend = cast<int64_t>(shifted(cast<uint64_t>(z.significand) << 37_c, exponent - addend_exponent));
  const Int sum = select(signbit(a) != signbit(b), -product, product) + select(signbit(c), -addend, addend);

  const Val<uint64_t> magnitude = cast<uint64_t>(abs(sum));
  const Val<int32_t> spare = cast<int32_t>(clz(magnitude));
  const Val<float> rounded = pack(cast<uint32_t>(shifted(magnitude << spare, 38_c)), exponent - spare + 190_c);
  const Val<float> general = select(sum == 0_c, 0_c, select(sum < 0_c, -rounded, rounded));
  return select(is_ordinary(a) & is_ordinary(b), select(is_ordinary(c), general, select(c == 0_c, a * b, c)),
                a * b + c);
}

}  // namespace isokern::math
