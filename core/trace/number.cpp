#include "core/trace/number.hpp"

#include <bit>

#include "core/ir/types.hpp"
#include "core/support/float_mode.hpp"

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
  if (number.type == type || number.bits == 0) return number.bits;  // a zero is one of every type, complex too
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

}  // namespace isokern::detail
