// Complex arithmetic in a kernel, and Fourier transforms short enough for one item's registers.
#pragma once

#include <complex>
#include <vector>

#include "core/trace/term.hpp"

namespace isokern::detail::fourier {

/// A complex number, as two reals.
struct Point {
  Term re;
  Term im;

  /// The parts of a complex or real number.
  static Point of(const Term& z) { return {real_part(z), imaginary_part(z)}; }
  [[nodiscard]] Term joined() const { return complex_of(re, im); }
  /// The forward transform of swapped points is the inverse one, swapped.
  [[nodiscard]] Point swapped() const { return {im, re}; }
  [[nodiscard]] Point conjugated() const { return {re, -im}; }
};

inline Point operator+(const Point& a, const Point& b) { return {a.re + b.re, a.im + b.im}; }
inline Point operator-(const Point& a, const Point& b) { return {a.re - b.re, a.im - b.im}; }
inline Point operator*(const Point& a, const Term& b) { return {a.re * b, a.im * b}; }
inline Point operator*(const Point& a, const Point& b) {
  return {call(Op::fma, a.re, b.re, -(a.im * b.im)), call(Op::fma, a.re, b.im, a.im * b.re)};
}

/// The largest prime that has a butterfly of its own.
inline constexpr int max_prime_radix = 31;

/// Records the forward transform of `x`, whose length has no prime factor above max_prime_radix.
std::vector<Point> butterfly(const std::vector<Point>& x);

}  // namespace isokern::detail::fourier
