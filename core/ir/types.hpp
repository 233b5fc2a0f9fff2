// Facts about the IR's types.
#pragma once

#include <array>
#include <cstdint>
#include <isokern/detail/type.hpp>
#include <string_view>

namespace isokern::ir {

using detail::Type;

constexpr bool is_signed(Type type) { return type >= Type::i8 && type <= Type::i64; }
constexpr bool is_unsigned(Type type) { return type >= Type::u8 && type <= Type::u64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f64; }

constexpr int bytes(Type type) {
  constexpr std::array sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8};
  return sizes[static_cast<size_t>(type)];
}
constexpr int bits(Type type) { return 8 * bytes(type); }

constexpr std::string_view name(Type type) {
  constexpr std::array names{"none", "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"};
  return names[static_cast<size_t>(type)];
}

/// The name that users write.
constexpr std::string_view cpp_name(Type type) {
  constexpr std::array names{"void",    "bool",     "int8_t",   "int16_t",  "int32_t", "int64_t",
                             "uint8_t", "uint16_t", "uint32_t", "uint64_t", "float",   "double"};
  return names[static_cast<size_t>(type)];
}

/// The unsigned integer of the same size.
constexpr Type unsigned_of(Type type) { return detail::integer_type(false, bytes(type)); }

/// A value of `type` as the IR holds it in 64 bits: sign-extended if signed, else zero-extended.
constexpr uint64_t canonical(Type type, uint64_t value) {
  if (type == Type::boolean) return value & 1;
  const int spare = 64 - bits(type);
  return is_signed(type) ? static_cast<uint64_t>(static_cast<int64_t>(value << spare) >> spare)
                         : value << spare >> spare;
}

/// The extremes of an integer type or bool, in canonical form.
constexpr uint64_t lowest(Type type) { return is_signed(type) ? ~uint64_t{0} << (bits(type) - 1) : 0; }
constexpr uint64_t highest(Type type) { return canonical(type, ~lowest(type)); }

}  // namespace isokern::ir
