// Element types, as C++ concepts and as the tags that the IR uses.
#pragma once

#include <complex>
#include <cstdint>
#include <isokern/half.hpp>
#include <type_traits>

namespace isokern {
namespace detail {

enum class Type : uint8_t { none, boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 };

template <class T>
concept Boolean = std::is_same_v<T, bool>;
template <class T>
concept Integer = std::is_integral_v<T> && !Boolean<T>;
template <class T>
concept Half = std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;
template <class T>
concept Real = std::is_same_v<T, float> || std::is_same_v<T, double> || Half<T>;
template <class T>
concept Complex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;
template <class T>
concept Floating = Real<T> || Complex<T>;
/// A number that has an order.
template <class T>
concept Numeric = Integer<T> || Real<T>;
template <class T>
concept Algebraic = Numeric<T> || Complex<T>;
template <class T>
concept Bitwise = Integer<T> || Boolean<T>;

/// The type of a complex number's parts; any other type itself.
template <class T>
using PartOf =
    std::conditional_t<Complex<T>, std::conditional_t<std::is_same_v<T, std::complex<float>>, float, double>, T>;

/// The narrowest complex type that holds a T.
template <class T>
using ComplexOf = std::complex<std::conditional_t<std::is_same_v<PartOf<T>, double>, double, float>>;

constexpr Type integer_type(bool is_signed, int bytes) {
  if (is_signed) return bytes == 1 ? Type::i8 : bytes == 2 ? Type::i16 : bytes == 4 ? Type::i32 : Type::i64;
  return bytes == 1 ? Type::u8 : bytes == 2 ? Type::u16 : bytes == 4 ? Type::u32 : Type::u64;
}

}  // namespace detail

/// @addtogroup api_arrays
/// @{

/// A type that kernels compute with: `bool`, an integer of 8 to 64 bits, `half`, `bfloat16`, `float`, `double`, or a
/// `std::complex` of `float` or `double`.
template <class T>
concept Element = std::is_same_v<T, std::remove_cv_t<T>> &&
    ((std::is_integral_v<T> && sizeof(T) <= 8) || detail::Floating<T>);

/// A type that an Array can hold: an Element, an enum, or a trivially copyable struct such as a Vec.
template <class T>
concept Storable = Element<T> ||
    ((std::is_class_v<T> ||
      std::is_enum_v<T>)&&std::is_same_v<T, std::remove_cv_t<T>>&& std::is_trivially_copyable_v<T>);

namespace detail {

template <Element T>
inline constexpr Type type_of = Boolean<T>       ? Type::boolean
                                : Integer<T>     ? integer_type(std::is_signed_v<T>, sizeof(T))
                                : Complex<T>     ? (sizeof(T) == 8 ? Type::c64 : Type::c128)
                                : Half<T>        ? (std::is_same_v<T, half> ? Type::f16 : Type::bf16)
                                : sizeof(T) == 4 ? Type::f32
                                                 : Type::f64;

}  // namespace detail
/// @}

}  // namespace isokern
