// Correctly rounded operations, for drivers that do not promise them. Each takes the driver's own as `rough`.
#pragma once

#include "core/math/bits.hpp"

namespace isokern::math {

/// `rough` may be off by 64 ulp for float, and by 2^-22 of the result for double.
template <class T, class Rough>
Val<T> exact_sqrt(const Val<T>& x, Rough rough) {
  // Scaled so that no residual underflows.
  constexpr int lift = single<T> ? 40 : 200;
  const Val<bool> tiny = x < power_of_two<T>(single<T> ? -64 : -800);
  const Val<T> scaled = select(tiny, x * power_of_two<T>(2 * lift), x);
  const Val<T> first = rough(scaled);

  Val<T> root = first;
  const Val<T> slope = constant(0.5) / first;
  for (int step = 0; step < (single<T> ? 1 : 2); ++step) root = fma(fma(-root, root, scaled), slope, root);

  // Now within an ulp. Tuckerman's test: the right one has below * root < x <= root * above.
  const Val<T> below = from_bits<T>(to_bits(root) - constant(1));
  const Val<T> above = from_bits<T>(to_bits(root) + constant(1));
  const Val<T> nearest = select(fma(-below, root, scaled) <= constant(0), below,
                                select(fma(-above, root, scaled) > constant(0), above, root));
  const Val<T> result = select(tiny, nearest * power_of_two<T>(-lift), nearest);
  return select((x > constant(0)) & (x < infinity<T>), result, first);
}

/// For a conversion that goes by way of double. Bits that double would lose are first folded into one that it keeps.
inline Val<float> exact_float(const Int& x) {
  const Int sticky = (x | ((x & constant(0x7ff)) + constant(0x7ff))) & constant(~int64_t{0x7ff});
  return cast<float>(select(abs(x) < constant(int64_t{1} << 53), x, sticky));
}

/// A finite float other than zero, as significand * 2^(exponent - 150), with the significand in [2^23, 2^24).
struct Unpacked {
  explicit Unpacked(const Val<float>& x) {
    const Val<bool> subnormal = abs(x) < power_of_two<float>(-126);
    const Val<uint32_t> bits = to_bits(abs(select(subnormal, x * power_of_two<float>(24), x)));
    significand = (bits & constant(0x7fffff)) | constant(0x800000);
    exponent = cast<int32_t>(bits >> constant(23)) - select(subnormal, constant(24), constant(0));
  }

  Val<uint32_t> significand;
  Val<int32_t> exponent;
};

/// Rounds word * 2^(exponent - 152), where the word is in [2^25, 2^26) and its last bit stands for all that follow.
inline Val<float> pack(const Val<uint32_t>& word, const Val<int32_t>& exponent) {
  const Val<int32_t> shift = min(max(constant(3) - exponent, constant(2)), constant(31));
  const Val<uint32_t> half = Val<uint32_t>(constant(1)) << (shift - constant(1));
  const Val<uint32_t> rounded = (word + half - constant(1) + ((word >> shift) & constant(1))) >> shift;
  const Val<uint32_t> field = cast<uint32_t>(max(exponent, constant(1)) - constant(1)) << constant(23);
  return select(exponent >= constant(255), infinity<float>, from_bits<float>(field + rounded));
}

inline Val<bool> is_ordinary(const Val<float>& x) { return (x != constant(0)) & (abs(x) < infinity<float>); }

/// `rough` may be off by 32 ulp. It only guesses a quotient of integers, which the exact remainder then corrects.
template <class Rough>
Val<float> exact_divide(const Val<float>& a, const Val<float>& b, Rough rough) {
  const Unpacked x(a);
  const Unpacked y(b);
  const Val<bool> less = x.significand < y.significand;
  const Val<int32_t> dividend = cast<int32_t>(select(less, x.significand << constant(1), x.significand));
  const Val<int32_t> divisor = cast<int32_t>(y.significand);

  Val<int32_t> quotient = cast<int32_t>(rough(cast<float>(dividend), cast<float>(divisor)) * power_of_two<float>(24));
  Val<int32_t> remainder = (dividend << constant(24)) - quotient * divisor;  // small, though both terms wrap
  const Val<int32_t> excess =
      cast<int32_t>(rough(cast<float>(remainder), cast<float>(divisor)) + constant(128.5)) - constant(128);
  remainder -= excess * divisor;
  quotient += excess - cast<int32_t>(remainder < constant(0));

  const Val<uint32_t> word = cast<uint32_t>(quotient << constant(1)) | cast<uint32_t>(remainder != constant(0));
  const Val<float> magnitude = pack(word, x.exponent - y.exponent - cast<int32_t>(less) + constant(127));
  const Val<uint32_t> sign = (to_bits(a) ^ to_bits(b)) & sign_bit<float>;
  return select(is_ordinary(a) & is_ordinary(b), from_bits<float>(to_bits(magnitude) | sign), rough(a, b));
}

}  // namespace isokern::math
