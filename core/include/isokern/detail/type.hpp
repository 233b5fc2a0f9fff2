// Element types, as C++ concepts and as the tags that the IR uses.
#pragma once

#include <cstdint>
#include <type_traits>

namespace isokern {

/// A type that a Val or an Array can hold: bool, an integer of 8 to 64 bits, float or double.
template <class T>
concept Element = std::is_same_v<T, std::remove_cv_t<T>> &&
    ((std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> || std::is_same_v<T, double>);

namespace detail {

enum class Type : uint8_t { none, boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 };

template <class T>
concept Boolean = std::is_same_v<T, bool>;
template <class T>
concept Integer = std::is_integral_v<T> && !Boolean<T>;
template <class T>
concept Real = std::is_floating_point_v<T>;
template <class T>
concept Numeric = Integer<T> || Real<T>;
template <class T>
concept Bitwise = Integer<T> || Boolean<T>;

constexpr Type integer_type(bool is_signed, int bytes) {
  const int rung = bytes == 1 ? 0 : bytes == 2 ? 1 : bytes == 4 ? 2 : 3;
  return static_cast<Type>(static_cast<int>(is_signed ? Type::i8 : Type::u8) + rung);
}

template <Element T>
inline constexpr Type type_of = Boolean<T>       ? Type::boolean
                                : Integer<T>     ? integer_type(std::is_signed_v<T>, sizeof(T))
                                : sizeof(T) == 4 ? Type::f32
                                                 : Type::f64;

}  // namespace detail
}  // namespace isokern
