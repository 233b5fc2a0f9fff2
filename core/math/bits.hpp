// The encoding of float and double, in the kernel language.
#pragma once

#include <cmath>
#include <isokern/math.hpp>
#include <limits>

namespace isokern::math {

template <class T>
inline constexpr bool single = sizeof(T) == 4;

template <class T>
using Bits = std::conditional_t<single<T>, uint32_t, uint64_t>;

template <class T>
inline constexpr detail::Bound<T> infinity{std::numeric_limits<T>::infinity(), detail::Binding::constant};

template <class T>
inline constexpr detail::Bound<Bits<T>> sign_bit{Bits<T>{1} << (8 * sizeof(T) - 1), detail::Binding::constant};

template <class T>
detail::Bound<T> power_of_two(int exponent) {
  return constant(std::ldexp(T{1}, exponent));
}

template <class T>
Val<Bits<T>> to_bits(const Val<T>& x) {
  return bit_cast<Bits<T>>(x);
}

template <class T>
Val<T> from_bits(const Val<Bits<T>>& bits) {
  return bit_cast<T>(bits);
}

}  // namespace isokern::math
