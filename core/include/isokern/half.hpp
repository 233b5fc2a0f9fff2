// The 16-bit floats, as the host holds them. On the host they compute as float; in a kernel, Val<half> rounds each
// result.
#pragma once

#include <bit>
#include <cstdint>
#include <isokern/detail/export.hpp>
#include <limits>
#include <type_traits>

namespace isokern {
namespace detail {

/// Rounds `significand * 2^exponent` to a 16-bit float, to nearest even. The conversions use only integer arithmetic,
/// so the host's float mode does not matter.
ISOKERN_API uint16_t round_to_16_bits(int fraction_bits, bool negative, uint64_t significand, int exponent);
ISOKERN_API uint16_t float_to_16_bits(int fraction_bits, uint32_t bits);
ISOKERN_API uint16_t double_to_16_bits(int fraction_bits, uint64_t bits);
ISOKERN_API float widen_16_bits(int fraction_bits, uint16_t bits);

/// A 16-bit float on the host, with `FractionBits` stored bits of significand.
template <int FractionBits>
class Float16 {
 public:
  static constexpr int fraction_bits = FractionBits;

  Float16() = default;
  /// Converts a number, rounding once to nearest even, as the other constructors do.
  Float16(float value) : bits_(float_to_16_bits(FractionBits, std::bit_cast<uint32_t>(value))) {}
  Float16(double value) : bits_(double_to_16_bits(FractionBits, std::bit_cast<uint64_t>(value))) {}
  template <class I, std::enable_if_t<std::is_integral_v<I>, int> = 0>
  Float16(I value) {
    const bool negative = !(value > I{}) && value != I{};
    const auto word = static_cast<uint64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    bits_ = round_to_16_bits(FractionBits, negative, negative ? 0 - word : word, 0);
  }
  template <int Other>
  explicit Float16(Float16<Other> value) : Float16(static_cast<float>(value)) {}

  /// Converts to float, exactly.
  operator float() const { return widen_16_bits(FractionBits, bits_); }

  /// The number that has this encoding, which `bits` gives back.
  static constexpr Float16 from_bits(uint16_t bits) {
    Float16 value{};
    value.bits_ = bits;
    return value;
  }
  [[nodiscard]] constexpr uint16_t bits() const { return bits_; }

 private:
  uint16_t bits_;
};

}  // namespace detail

/// @addtogroup api_arrays
/// @{

/// The IEEE 754 binary16 type. In a kernel, each result is rounded to it. On the host it converts to and from numbers,
/// computes as `float`, and has a `std::numeric_limits`; `x.bits()` gives its encoding, and `half::from_bits(n)` takes
/// one.
using half = detail::Float16<10>;
/// The 16-bit type that is the upper half of a `float`. In a kernel, each result is rounded to it. On the host it
/// converts to and from numbers, computes as `float`, and has a `std::numeric_limits`; `x.bits()` gives its encoding,
/// and `bfloat16::from_bits(n)` takes one.
using bfloat16 = detail::Float16<7>;

/// @}

}  // namespace isokern

// The limits of half and bfloat16, with the standard meanings.
template <int FractionBits>
struct std::numeric_limits<isokern::detail::Float16<FractionBits>> {
 private:
  using T = isokern::detail::Float16<FractionBits>;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr T with_field(int exponent, int add = 0) {
    return T::from_bits(static_cast<uint16_t>((exponent << FractionBits) + add));
  }

 public:
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool is_exact = false;
  static constexpr bool has_infinity = true;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int radix = 2;
  static constexpr int digits = FractionBits + 1;
  static constexpr int min_exponent = 2 - bias;
  static constexpr int max_exponent = bias + 1;

  static constexpr T denorm_min() { return with_field(0, 1); }
  static constexpr T min() { return with_field(1); }
  static constexpr T epsilon() { return with_field(bias - FractionBits); }
  static constexpr T max() { return with_field(2 * bias + 1, -1); }
  static constexpr T lowest() { return with_field(2 * bias + 1, 0x7fff); }
  static constexpr T infinity() { return with_field(2 * bias + 1); }
  static constexpr T quiet_NaN() { return with_field(2 * bias + 1, 1 << (FractionBits - 1)); }
};
