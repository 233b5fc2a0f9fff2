// The IR's types and their properties.
#pragma once

#include <array>
#include <cstdint>
#include <isokern/detail/type.hpp>
#include <string_view>

#include "core/support/integers.hpp"

namespace isokern::ir {

using detail::Type;

struct TypeInfo {
  enum class Family : uint8_t { none, boolean, signed_integer, unsigned_integer, real, complex };

  Type type;
  Family family;
  int bytes;
  std::string_view name;      // in printed IR and in .ikr files
  std::string_view cpp_name;  // as users write it
};

inline constexpr std::array type_table = [] {
  using enum TypeInfo::Family;
  return std::to_array<TypeInfo>({
      {Type::none, none, 0, "none", "void"},
      {Type::boolean, boolean, 1, "bool", "bool"},
      {Type::i8, signed_integer, 1, "i8", "int8_t"},
      {Type::i16, signed_integer, 2, "i16", "int16_t"},
      {Type::i32, signed_integer, 4, "i32", "int32_t"},
      {Type::i64, signed_integer, 8, "i64", "int64_t"},
      {Type::u8, unsigned_integer, 1, "u8", "uint8_t"},
      {Type::u16, unsigned_integer, 2, "u16", "uint16_t"},
      {Type::u32, unsigned_integer, 4, "u32", "uint32_t"},
      {Type::u64, unsigned_integer, 8, "u64", "uint64_t"},
      {Type::f16, real, 2, "f16", "half"},
      {Type::bf16, real, 2, "bf16", "bfloat16"},
      {Type::f32, real, 4, "f32", "float"},
      {Type::f64, real, 8, "f64", "double"},
      {Type::c64, complex, 8, "c64", "std::complex<float>"},
      {Type::c128, complex, 16, "c128", "std::complex<double>"},
  });
}();

/// Whether a table can be indexed by the enumerator that is the `key` of each row.
template <class Table, class Key>
constexpr bool is_indexed_by(const Table& table, Key key) {
  for (size_t k = 0; k < table.size(); ++k) {
    if (static_cast<size_t>(table[k].*key) != k) return false;
  }
  return true;
}
static_assert(is_indexed_by(type_table, &TypeInfo::type));

constexpr const TypeInfo& info(Type type) { return type_table[static_cast<size_t>(type)]; }

constexpr bool is_signed(Type type) { return info(type).family == TypeInfo::Family::signed_integer; }
constexpr bool is_unsigned(Type type) { return info(type).family == TypeInfo::Family::unsigned_integer; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return info(type).family == TypeInfo::Family::real; }

/// A 16-bit float exists only in traced IR, where its constants and host numbers hold the bits of an f32.
constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
/// A complex type exists only in traced IR.
constexpr bool is_complex(Type type) { return info(type).family == TypeInfo::Family::complex; }

/// The type of a complex number's parts; any other type itself.
constexpr Type part_of(Type type) { return type == Type::c64 ? Type::f32 : type == Type::c128 ? Type::f64 : type; }

constexpr int bytes(Type type) { return info(type).bytes; }
constexpr int bits(Type type) { return 8 * bytes(type); }
constexpr std::string_view name(Type type) { return info(type).name; }
constexpr std::string_view cpp_name(Type type) { return info(type).cpp_name; }

/// The types that an element can have: all but `none`.
inline constexpr std::array element_types = [] {
  std::array<Type, type_table.size() - 1> types{};
  for (size_t k = 0; const TypeInfo& row : type_table) {
    if (row.type != Type::none) types[k++] = row.type;
  }
  return types;
}();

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

/// The number that the canonical bits of an integer or a bool stand for.
inline detail::Int128 number_of(Type type, uint64_t bits) {
  return is_signed(type) ? detail::Int128{static_cast<int64_t>(bits)} : detail::Int128{bits};
}

}  // namespace isokern::ir
