// Conversions of host numbers between element types, including the host's conversions of 16-bit floats.
#include "core/trace/number.hpp"

#include <algorithm>
#include <bit>
#include <isokern/half.hpp>

#include "core/ir/types.hpp"
#include "core/platform/float_mode.hpp"

namespace isokern::detail {

namespace {

// Not inlined, so that the compiler cannot move the conversion out of the caller's float mode.
template <class To, class Bits>
__attribute__((noinline)) uint64_t to_real(const volatile uint64_t& source, Type type) {
  const uint64_t bits = source;
  switch (type) {
    case Type::i64: return std::bit_cast<Bits>(static_cast<To>(static_cast<int64_t>(bits)));
    case Type::u64: return std::bit_cast<Bits>(static_cast<To>(bits));
    case Type::f32: return std::bit_cast<Bits>(static_cast<To>(std::bit_cast<float>(static_cast<uint32_t>(bits))));
    default: return std::bit_cast<Bits>(static_cast<To>(std::bit_cast<double>(bits)));
  }
}

template <class T>
uint64_t to_half(const Number& number) {
  const T value = number.type == Type::i64   ? T(static_cast<int64_t>(number.bits))
                  : number.type == Type::u64 ? T(number.bits)
                  : number.type == Type::f32 ? T(std::bit_cast<float>(static_cast<uint32_t>(number.bits)))
                                             : T(std::bit_cast<double>(number.bits));
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

}  // namespace

std::optional<uint64_t> convert(const Number& number, Type type) {
  if (number.type == type || number.bits == 0) return number.bits;  // zero has the same bits in every type, complex too
  if (ir::is_half(type)) return type == Type::f16 ? to_half<half>(number) : to_half<bfloat16>(number);
  if (ir::is_float(type)) {
    const IeeeFloatMode mode;
    return type == Type::f32 ? to_real<float, uint32_t>(number.bits, number.type)
                             : to_real<double, uint64_t>(number.bits, number.type);
  }
  const bool negative = number.type == Type::i64 && static_cast<int64_t>(number.bits) < 0;
  const bool fits =
      negative ? ir::is_signed(type) && number.bits >= ir::lowest(type) : number.bits <= ir::highest(type);
  return fits ? std::optional(number.bits) : std::nullopt;
}

std::string to_string(const Number& integer) {
  return integer.type == Type::i64 ? std::to_string(static_cast<int64_t>(integer.bits)) : std::to_string(integer.bits);
}

// The 16-bit conversions below share no code with those that kernels use, in core/math/halves.cpp.

namespace {

int bias_of(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }
uint64_t infinity_of(int fraction_bits) { return 0x7fffU >> fraction_bits << fraction_bits; }

uint16_t with_sign(bool negative, uint64_t magnitude) {
  return static_cast<uint16_t>((negative ? 0x8000 : 0) | magnitude);
}

template <class T, class Bits>
uint16_t narrow(int fraction_bits, Bits bits) {
  constexpr int width = std::numeric_limits<T>::digits - 1;
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  const bool negative = bits >> (8 * sizeof(Bits) - 1) != 0;
  const int field = static_cast<int>(bits >> width) & (2 * bias + 1);
  const uint64_t fraction = bits & ((Bits{1} << width) - 1);
  if (field > 2 * bias)
    return with_sign(negative, infinity_of(fraction_bits) | (fraction != 0 ? 1U << (fraction_bits - 1) : 0));
  return round_to_16_bits(fraction_bits, negative, fraction | uint64_t{field > 0} << width,
                          std::max(field, 1) - bias - width);
}

}  // namespace

uint16_t round_to_16_bits(int fraction_bits, bool negative, uint64_t significand, int exponent) {
  if (significand == 0) return with_sign(negative, 0);
  const int spare = std::countl_zero(significand);
  significand <<= spare;
  const int field = exponent - spare + 63 + bias_of(fraction_bits);
  const int dropped = 63 - fraction_bits + std::max(1 - field, 0);
  if (dropped > 64) return with_sign(negative, 0);

  uint64_t kept = significand >> (dropped - 1) >> 1;
  const uint64_t rest = significand << (64 - dropped);
  constexpr uint64_t tie = uint64_t{1} << 63;
  if (rest > tie || (rest == tie && kept % 2 == 1)) ++kept;
  kept += static_cast<uint64_t>(std::max(field - 1, 0)) << fraction_bits;
  return with_sign(negative, std::min(kept, infinity_of(fraction_bits)));
}

uint16_t float_to_16_bits(int fraction_bits, uint32_t bits) { return narrow<float>(fraction_bits, bits); }
uint16_t double_to_16_bits(int fraction_bits, uint64_t bits) { return narrow<double>(fraction_bits, bits); }

float widen_16_bits(int fraction_bits, uint16_t bits) {
  if (fraction_bits == 7) return std::bit_cast<float>(uint32_t{bits} << 16);
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude < 0x400)
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  return std::bit_cast<float>(sign | ((magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23)));
}

}  // namespace isokern::detail
