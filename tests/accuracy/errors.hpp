// How far a result is from the exact one.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "tests/accuracy/oracles.hpp"

namespace accuracy {

inline constexpr double wrong = std::numeric_limits<double>::infinity();

/// The last place of a T of this magnitude.
template <class T, class W>
W ulp(W magnitude) {
  using Limits = std::numeric_limits<T>;
  const auto within = static_cast<double>(std::clamp<W>(magnitude, Limits::min(), Limits::max()));
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(within) >> 52 << 52);
  return (binade > magnitude && binade > Limits::min() ? W{binade} / 2 : W{binade}) * Limits::epsilon();
}

/// An infinity counts as the number after the largest, and so does all beyond that.
template <class T, class W>
W capped(W x) {
  const W beyond = W{std::numeric_limits<T>::max()} + ulp<T>(W{std::numeric_limits<T>::max()});
  return std::clamp(x, -beyond, beyond);
}

/// In ulp of the exact result, or of `least` if that is larger. NaN, exact zeros and infinities must be right, and so
/// must the sign.
template <class T, class W>
double error_of(T got, W exact, W least = 0) {
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) == std::isnan(got) ? 0 : wrong;
  if (least == 0 && std::signbit(got) != std::signbit(exact)) return wrong;
  if (exact == 0 || std::isinf(exact)) return got == exact ? 0 : wrong;
  return static_cast<double>(std::abs(capped<T>(W{got}) - capped<T>(exact)) / ulp<T>(std::max(std::abs(exact), least)));
}

/// In ulp of the larger part. A result that is out of range is only checked for having overflowed.
template <class T>
double error_of(std::complex<T> got, std::complex<Wide> exact, bool by_modulus) {
  const Wide size = std::max(std::abs(exact.real()), std::abs(exact.imag()));
  if ((by_modulus ? std::abs(exact) : size) > std::numeric_limits<T>::max())
    return std::abs(got) < std::numeric_limits<T>::max() / 2 ? wrong : 0;
  const Wide error = std::max(std::abs(capped<T>(Wide{got.real()}) - exact.real()),
                              std::abs(capped<T>(Wide{got.imag()}) - exact.imag()));
  return std::isnan(got.real()) || std::isnan(got.imag()) ? wrong : static_cast<double>(error / ulp<T>(size));
}

}  // namespace accuracy
