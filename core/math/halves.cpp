// Operations on half and bfloat16, which are held as the floats of equal value, so that no device needs 16-bit
// arithmetic.
#include "core/math/define.hpp"

namespace isokern::math {
namespace {

using Float = Val<float>;
using FloatBits = Val<uint32_t>;

template <class H>
constexpr bool is_ieee = std::is_same_v<H, half>;

template <class H>
Float decode(const Val<uint16_t>& bits) {
  const FloatBits word = cast<uint32_t>(bits);
  if constexpr (is_ieee<H>) {
    const FloatBits magnitude = (word & 0x7fff_c) << 13_c;
    const FloatBits subnormal = to_bits(from_bits<float>(magnitude + constant(113 << 23)) - power_of_two<float>(-14));
    const FloatBits other =
        magnitude + select(magnitude >= constant(31 << 23), constant(224U << 23), constant(112U << 23));
    return from_bits<float>(select(magnitude < constant(1 << 23), subnormal, other) | (word & 0x8000_c) << 16_c);
  } else {
    return from_bits<float>(word << 16_c);
  }
}

template <class H>
Val<uint16_t> encode(const Float& x) {
  if constexpr (is_ieee<H>) {
    const FloatBits magnitude = to_bits(abs(x));
    const FloatBits subnormal = to_bits(abs(x) + 0.5_c);  // the sum's ulp is that of a subnormal half
    const FloatBits other = (magnitude >> 13_c) - select(isfinite(x), constant(112U << 10), constant(224U << 10));
    return cast<uint16_t>(select(abs(x) < power_of_two<float>(-14), subnormal, other) |
                          ((to_bits(x) >> 16_c) & 0x8000_c));
  } else {
    return cast<uint16_t>(to_bits(x) >> 16_c);
  }
}

template <class H>
Float from_float(const Float& x) {
  if constexpr (is_ieee<H>) {
    // Adding a number whose ulp is that of the half rounds to the half's precision.
    const Float a = at_most(abs(x), 65536_c);
    const Float binade =
        from_bits<float>(to_bits(at_least(a, power_of_two<float>(-14))) & to_bits<float>(infinity<float>));
    const Float lever = binade * power_of_two<float>(13);
    const Float rounded = (a + lever) - lever;
    return flip_sign(select(rounded > 65504_c, infinity<float>, rounded), x);
  } else {
    const FloatBits bits = to_bits(x);
    return select(isnan(x), not_a_number<float>,
                  from_bits<float>((bits + 0x7fff_c + ((bits >> 16_c) & 1_c)) & constant(0xffff0000U)));
  }
}

/// Rounds to H a number whose nearest float is `near`, and which may lie `above` or `below` that. An inexact number is
/// first rounded to odd, which never gives a tie, so the second rounding goes the way that a single one would.
template <class H>
Float from_nearest(const Float& near, const Val<bool>& above, const Val<bool>& below) {
  const FloatBits bits = to_bits(near);
  const FloatBits toward_zero = bits - cast<uint32_t>(select(signbit(near), above, below));
  return from_float<H>(from_bits<float>(toward_zero | cast<uint32_t>(above | below)));
}

template <class H>
Float from_double(const Val<double>& x) {
  const Float near = cast<float>(x);
  return from_nearest<H>(near, x > near, x < near);
}

/// Rounds an unsigned integer to H. The bits that float would lose are first folded into a sticky bit that it keeps.
template <class H, class U>
Float from_unsigned(const Val<U>& x) {
  const Val<U> dropped = Val<U>(constant(std::numeric_limits<U>::max() >> 24)) >> clz(x);
  return from_float<H>(cast<float>((x | ((x & dropped) + dropped)) & ~dropped));
}

template <class H, class I>
Float from_signed(const Val<I>& x) {
  const Float magnitude = from_unsigned<H>(cast<std::make_unsigned_t<I>>(abs(x)));
  return select(x < 0_c, -magnitude, magnitude);
}

/// fma with a single rounding to H. The product has few digits, so subtracting the sum from the larger term is exact.
template <class H>
Float define_fma(const Float& a, const Float& b, const Float& c) {
  const Float sum = fma(a, b, c);
  const Float error = select(abs(c) >= abs(a * b), fma(a, b, c - sum), fma(a, b, -sum) + c);
  return from_nearest<H>(sum, isfinite(sum) & (error > 0_c), isfinite(sum) & (error < 0_c));
}

template <class H>
Float define_half_nextafter(const Float& x, const Float& y) {
  const Val<uint16_t> bits = encode<H>(x);
  const Val<uint16_t> neighbour = select((y > x) == (x > 0_c), bits + 1_c, bits - 1_c);
  const Float next = decode<H>(select(x == 0_c, (encode<H>(y) & 0x8000_c) | 1_c, neighbour));
  return select(isnan(x) | isnan(y), not_a_number<float>, select(x == y, y, next));
}

template <class H>
void define_halves(Table& table) {
  define(table, Op::bit_cast, decode<H>);
  define(table, Op::bit_cast, encode<H>);
  define(table, Op::cast, from_float<H>);
  define(table, Op::cast, from_double<H>);
  define(table, Op::cast, from_signed<H, int32_t>);
  define(table, Op::cast, from_signed<H, int64_t>);
  define(table, Op::cast, from_unsigned<H, uint32_t>);
  define(table, Op::cast, from_unsigned<H, uint64_t>);
  define(table, Op::fma, define_fma<H>);
  define(table, Op::nextafter, define_half_nextafter<H>);
}

}  // namespace

void add_half(Table& table) { define_halves<half>(table); }
void add_bfloat16(Table& table) { define_halves<bfloat16>(table); }

}  // namespace isokern::math
