// Inputs with no pattern that a kernel could meet by chance. They are made with exact operations, so every host makes
// the same.
#pragma once

#include <cmath>
#include <isokern/makers.hpp>
#include <vector>

namespace isokern::conformance {

/// Within `size` of 0, in both parts if T is complex.
template <class T>
std::vector<T> wave(int64_t count, double step, double size = 1) {
  const auto part = [&](double k) {
    return static_cast<detail::PartOf<T>>(size * (std::fmod(k * k * step / 7.3, 2) - 1));
  };
  std::vector<T> values;
  values.reserve(static_cast<size_t>(count));
  for (int64_t k = 3; k < count + 3; ++k) {
    if constexpr (detail::Complex<T>) {
      values.emplace_back(part(static_cast<double>(k)), part(static_cast<double>(k) + 50.5));
    } else {
      values.push_back(part(static_cast<double>(k)));
    }
  }
  return values;
}

template <class T>
Array<T> wave_array(const Shape& shape, double step) {
  return array(wave<T>(shape.size(), step), shape);
}

}  // namespace isokern::conformance
