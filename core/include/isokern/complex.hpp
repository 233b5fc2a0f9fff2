// The parts of complex Vals. Their arithmetic is in operators.hpp, and their elementary functions are in math.hpp.
#pragma once

#include <isokern/math.hpp>

namespace isokern {

/// @addtogroup api_math
/// @{

/// The complex number `re + i im`, from two real operands.
template <class A, class B>
requires detail::RealPair<A, B>
auto make_complex(const A& re, const B& im) {
  using Z = detail::ComplexOf<detail::Common<A, B>>;
  return detail::record<detail::PartOf<Z>, Z>(detail::Op::complex, re, im);
}

/// The real part of `x`. That of a real number is the number itself.
template <detail::Traced X, detail::Floating T = detail::ValueOf<X>>
Val<detail::PartOf<T>> real(const X& x) {
  if constexpr (detail::Complex<T>) {
    return detail::record<T, detail::PartOf<T>>(detail::Op::real, x);
  } else {
    return x;
  }
}

/// The imaginary part of `x`. That of a real number is +0.
template <detail::Traced X, detail::Floating T = detail::ValueOf<X>>
Val<detail::PartOf<T>> imag([[maybe_unused]] const X& x) {
  if constexpr (detail::Complex<T>) {
    return detail::record<T, detail::PartOf<T>>(detail::Op::imag, x);
  } else {
    return {};
  }
}

/// The complex conjugate of `x`. A real number stays real.
template <detail::Traced X, detail::Floating T = detail::ValueOf<X>>
Val<T> conj(const X& x) {
  if constexpr (detail::Complex<T>) {
    return make_complex(real(x), -imag(x));
  } else {
    return x;
  }
}

/// The squared magnitude of an integer, real or complex `x`, as `std::norm` gives it.
template <detail::Traced X, detail::Algebraic T = detail::ValueOf<X>>
Val<detail::PartOf<T>> abs2(const X& x) {
  const Val<T> value = x;
  if constexpr (detail::Complex<T>) {
    return abs2(real(value)) + abs2(imag(value));
  } else {
    return value * value;
  }
}

/// The phase angle of `x`, in [-pi, pi], within 2 ulp.
template <detail::Traced X, detail::Floating T = detail::ValueOf<X>>
Val<detail::PartOf<T>> arg(const X& x) {
  return atan2(imag(x), real(x));
}

/// The complex number `radius * (cos(angle) + i sin(angle))`, within 3 ulp of its larger part.
template <class A, class B>
requires detail::RealPair<A, B>
auto polar(const A& radius, const B& angle) {
  using Z = detail::ComplexOf<detail::Common<A, B>>;
  return detail::record<detail::PartOf<Z>, Z>(detail::Op::cis, angle) * radius;
}

/// @}

}  // namespace isokern
