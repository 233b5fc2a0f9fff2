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
constexpr bool is_float(Type type) { return type >= Type::f16 && type <= Type::f64; }

// These exist only in traced IR, where the constants and host numbers of a 16-bit float hold the bits of an f32.
constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
constexpr bool is_complex(Type type) { return type >= Type::c64; }

/// The type of a complex number's parts; any other type itself.
constexpr Type part_of(Type type) { return type == Type::c64 ? Type::f32 : type == Type::c128 ? Type::f64 : type; }

constexpr int bytes(Type type) {
  constexpr std::array sizes{0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<size_t>(type)];
}
constexpr int bits(Type type) { return 8 * bytes(type); }

constexpr std::string_view name(Type type) {
  constexpr std::array names{"none", "bool", "i8",  "i16",  "i32", "i64", "u8",  "u16",
                             "u32",  "u64",  "f16", "bf16", "f32", "f64", "c64", "c128"};
  return names[static_cast<size_t>(type)];
}

/// The name that users write.
constexpr std::string_view cpp_name(Type type) {
  constexpr std::array names{"void",
                             "bool",
                             "int8_t",
                             "int16_t",
                             "int32_t",
                             "int64_t",
                             "uint8_t",
                             "uint16_t",
                             "uint32_t",
                             "uint64_t",
                             "half",
                             "bfloat16",
                             "float",
                             "double",
                             "std::complex<float>",
                             "std::complex<double>"};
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
