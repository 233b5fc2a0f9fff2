// Discrete Fourier transforms of any length, with NumPy's names and conventions. Integers are transformed as `double`,
// and 16-bit floats as `float`.
#pragma once

#include <isokern/manipulation.hpp>
#include <isokern/reduce.hpp>

namespace isokern {
namespace detail {

/// Lengths, from a list or from a Shape.
struct Lengths : Integers {
  using Integers::Integers;
  Lengths(const Shape& shape) { values.assign(shape.begin(), shape.end()); }
};

}  // namespace detail

namespace fft {

/// @addtogroup api_fft
/// @{

/// Which direction of a transform of length n is scaled.
enum class Norm : uint8_t {
  backward,  ///< the inverse, by 1 / n
  ortho,     ///< both, by 1 / sqrt(n)
  forward    ///< the forward one, by 1 / n
};

/// The options of a transform along one axis, set by name: `{.axis = 0, .norm = Norm::ortho}`.
struct Options {
  /// The length of the transform. The input is cut, or extended with zeros, to suit it.
  std::optional<int64_t> n = {};
  /// The axis to transform.
  int64_t axis = -1;
  /// The scaling.
  Norm norm = Norm::backward;
};

/// The options of a transform along several axes, set by name: `{.axes = {0, 2}}`.
struct OptionsN {
  /// The length along each of the axes, as Options::n: a list or a Shape. If it is empty, the input's.
  detail::Lengths s = {};
  /// The axes to transform. If it is empty: the last two in fft2() and its like; else as many last ones as `s` has, or
  /// all.
  detail::Integers axes = {};
  /// The scaling.
  Norm norm = Norm::backward;
};

/// @}

}  // namespace fft

namespace detail {

enum class Fourier : uint8_t { forward, inverse, from_real, to_real };

/// The formula of `x` in the type that it is transformed in.
template <Fourier Kind, ArrayLike X>
FormulaPtr fourier_input(const X& x, Location where) {
  static_assert(Kind != Fourier::from_real || !Complex<ElementOf<X>>, "isokern: rfft takes real values; use fft");
  return Access::formula(cast<MeanOf<ElementOf<X>>>(borrowed(x, where), where));
}

template <Fourier Kind, class X, class Real = PartOf<MeanOf<ElementOf<X>>>>
using FourierOf = Array<std::conditional_t<Kind == Fourier::to_real, Real, std::complex<Real>>>;

ISOKERN_API ViewPtr fourier_axis(const char* operation, Fourier kind, const FormulaPtr& x, const fft::Options& options,
                                 Location where);
/// `count` is the number of axes if the options give none, or 0 for all.
ISOKERN_API ViewPtr fourier_axes(const char* operation, Fourier kind, const FormulaPtr& x, const fft::OptionsN& options,
                                 int count, Location where);
ISOKERN_API ViewPtr frequencies(Type type, int64_t n, double spacing, bool is_half, const Device& device,
                                Location where);
/// With no axes, it shifts all.
ISOKERN_API FormulaPtr shift_spectrum(const FormulaPtr& x, const Integers* axes, bool is_inverse, Location where);

}  // namespace detail

namespace fft {

/// @addtogroup api_fft
/// @{

// clang-format off
#define ISOKERN_TRANSFORM(name, kind, text)                                                                             \
  /** A new array with text along one axis. Throws ShapeError for a length below 1, or an axis out of range. */         \
  template <detail::ArrayLike X>                                                                                        \
  auto name(const X& x, const Options& options = {}, Location where = Location::here()) {                               \
    constexpr detail::Fourier k = detail::Fourier::kind;                                                                \
    return detail::FourierOf<k, X>(detail::fourier_axis(#name, k, detail::fourier_input<k>(x, where), options, where)); \
  }                                                                                                                     \
  /** A new array with text of length `n`, along `axis`. */                                                             \
  template <detail::ArrayLike X, detail::Integer I>                                                                     \
  auto name(const X& x, I n, int64_t axis = -1, Norm norm = Norm::backward, Location where = Location::here()) {        \
    return name(x, Options{static_cast<int64_t>(n), axis, norm}, where);                                                \
  }                                                                                                                     \
  ISOKERN_TRANSFORM_AXES(name##2, kind, text, 2)                                                                        \
  ISOKERN_TRANSFORM_AXES(name##n, kind, text, 0)

#define ISOKERN_TRANSFORM_AXES(name, kind, text, count)                                                                 \
  /** A new array with text along several axes. A real transform is that of the last of them. */                        \
  template <detail::ArrayLike X>                                                                                        \
  auto name(const X& x, const OptionsN& options = {}, Location where = Location::here()) {                              \
    constexpr detail::Fourier k = detail::Fourier::kind;                                                                \
    return detail::FourierOf<k, X>(detail::fourier_axes(#name, k, detail::fourier_input<k>(x, where), options, count, where)); \
  }

ISOKERN_TRANSFORM(fft, forward, the Fourier transform)
ISOKERN_TRANSFORM(ifft, inverse, the inverse Fourier transform)
ISOKERN_TRANSFORM(rfft, from_real, the first half of the Fourier transform of real values)
ISOKERN_TRANSFORM(irfft, to_real, the real values that have this half of a spectrum)

#undef ISOKERN_TRANSFORM
#undef ISOKERN_TRANSFORM_AXES

static_assert(true, "clang-format takes the macros above for the start of a declaration, which this ends");
// clang-format on

/// A new array with the frequency of each element of fft(), for `n` samples that lie `spacing` apart, on the Device
/// `on` or the default one. Throws ShapeError if `n` is below 1, or `spacing` is 0 or not finite.
template <detail::Real T = double>
Array<T> fftfreq(int64_t n, double spacing = 1, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::frequencies(detail::type_of<T>, n, spacing, false, on.device, on.where));
}

/// As fftfreq(), for the `n / 2 + 1` elements of rfft().
template <detail::Real T = double>
Array<T> rfftfreq(int64_t n, double spacing = 1, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::frequencies(detail::type_of<T>, n, spacing, true, on.device, on.where));
}

/// A lazy Expr of a spectrum with the frequency 0 moved to the middle of each axis.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> fftshift(const X& x, Location where = Location::here()) {
  return Expr<T>(detail::shift_spectrum(detail::kept_formula(x, where), nullptr, false, where));
}

/// As `fftshift(x)`, along `axes`, which are one or a list.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> fftshift(const X& x, const detail::OneOrMore& axes, Location where = Location::here()) {
  return Expr<T>(detail::shift_spectrum(detail::kept_formula(x, where), &axes, false, where));
}

/// A lazy Expr that undoes `fftshift(x)`.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> ifftshift(const X& x, Location where = Location::here()) {
  return Expr<T>(detail::shift_spectrum(detail::kept_formula(x, where), nullptr, true, where));
}

/// A lazy Expr that undoes `fftshift(x, axes)`.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> ifftshift(const X& x, const detail::OneOrMore& axes, Location where = Location::here()) {
  return Expr<T>(detail::shift_spectrum(detail::kept_formula(x, where), &axes, true, where));
}

/// @}

}  // namespace fft
}  // namespace isokern
