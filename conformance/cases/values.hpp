// Inputs for the cases: the values at which arithmetic goes wrong, seeded random ones, and patternless waves.
#pragma once

#include <bit>
#include <cmath>
#include <isokern/isokern.hpp>
#include <limits>
#include <random>
#include <vector>

namespace isokern::conformance {

template <detail::Boolean T>
std::vector<T> edge_values() {
  return {false, true};
}

template <detail::Integer T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  constexpr int64_t width = 8 * sizeof(T);
  std::vector<T> values{Limits::min(), T{Limits::min() + 1}, T{Limits::max() - 1}, Limits::max(),
                        T{Limits::max() / 2 + 1}};
  // The last three round differently if they are converted to float by way of double.
  for (const int64_t value : std::initializer_list<int64_t>{0,
                                                            1,
                                                            2,
                                                            3,
                                                            7,
                                                            -1,
                                                            -2,
                                                            -7,
                                                            width - 1,
                                                            width,
                                                            width + 1,
                                                            32,
                                                            64,
                                                            256,
                                                            0x1000001,
                                                            0x100000003,
                                                            0x5a5a5a5a5a5a5a5a,
                                                            0x4000004000000001,
                                                            -0x4000004000000001,
                                                            -0x7fffff7fffffffff}) {
    values.push_back(static_cast<T>(value));
  }
  return values;
}

template <detail::Real T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T magnitude :
       std::initializer_list<T>{0, Limits::denorm_min(), Limits::min() - Limits::denorm_min(), Limits::min(), 0.1F,
                                0.5F, 1, 1 + Limits::epsilon(), 1.5F, 2, 3, Limits::max(), Limits::infinity()}) {
    values.push_back(magnitude);
    values.push_back(-magnitude);
  }
  return values;
}

template <detail::Complex Z>
std::vector<Z> edge_values() {
  using Limits = std::numeric_limits<detail::PartOf<Z>>;
  std::vector<Z> values{{Limits::quiet_NaN(), 0}, {1, Limits::quiet_NaN()}, {0, -Limits::quiet_NaN()}};
  for (const auto a : {Limits::denorm_min(), Limits::epsilon(), Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {{a, a}, {-a, 1}, {0, -a}, {a, -0.0F}});
  }
  values.insert(values.end(), {{0, 0}, {-0.0F, 0}, {0, -0.0F}, {1, 0}, {-1, 0}, {-1, -0.0F}, {0, 1}, {3, -4}});
  return values;
}

/// A random value: any bit pattern if `k` is odd. Otherwise an integer has a random length, and a float a magnitude
/// near 1, where sums and products are interesting.
template <detail::Algebraic T>
T random_value(std::mt19937_64& random, size_t k) {
  const uint64_t bits = random();
  if constexpr (detail::Integer<T>) {
    return static_cast<T>(k % 2 == 1 ? bits : bits >> (bits % 64));
  } else if constexpr (detail::Complex<T>) {
    return {random_value<detail::PartOf<T>>(random, k), random_value<detail::PartOf<T>>(random, k)};
  } else {
    using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
    return k % 2 == 1 ? std::bit_cast<T>(static_cast<Bits>(bits))
                      : static_cast<T>(static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-61);
  }
}

/// Two arrays that hold every pair of edge values, then random pairs. Their length is odd.
template <class T>
std::array<Array<T>, 2> operand_pairs() {
  std::vector<T> left;
  std::vector<T> right;
  for (const T a : edge_values<T>()) {
    for (const T b : edge_values<T>()) {
      left.push_back(a);
      right.push_back(b);
    }
  }
  if constexpr (detail::Algebraic<T>) {
    std::mt19937_64 random(1);
    for (size_t k = left.size(); k < 2047; ++k) {
      left.push_back(random_value<T>(random, k));
      right.push_back(random_value<T>(random, k));
    }
  }
  return {array(left), array(right)};
}

/// The first `count` of 0, 1, 2, ... as T.
template <class T>
std::vector<T> ramp(int64_t count) {
  std::vector<T> values;
  values.reserve(static_cast<size_t>(count));
  for (int64_t k = 0; k < count; ++k) values.push_back(static_cast<detail::PartOf<T>>(k));
  return values;
}

/// Values with no pattern that a kernel could match by chance, within `size` of 0, in both parts if T is complex. They
/// are made with correctly rounded operations, so every host makes the same ones.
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
