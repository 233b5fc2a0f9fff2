// Derivatives and gradients against central differences, in double.
#pragma once

#include <cmath>

#include "tests/support.hpp"

namespace test {

/// Each element is within `tolerance`, relative to 1 + |expected|.
template <class T>
void check_close(const ik::Array<T>& got, const ik::Array<T>& expected, double tolerance) {
  REQUIRE(got.shape() == expected.shape());
  const std::vector<T> a = got.to_vector();
  const std::vector<T> b = expected.to_vector();
  size_t k = 0;
  while (k < a.size() && std::abs(a[k] - b[k]) <= tolerance * (1 + std::abs(b[k]))) ++k;
  INFO("got " << ik::to_string(got) << ", expected " << ik::to_string(expected));
  CHECK(k == a.size());
}

inline constexpr double nudge = 0x1p-23;

template <class Function, class T>
void check_slope(const Function& function, const ik::Array<T>& x) {
  const auto difference = (ik::map(function, x + nudge) - ik::map(function, x - nudge)) / (2 * nudge);
  check_close(ik::derivative(function, x).eval(), difference.eval(), 1e-6);
}

template <class Function, class T>
void check_gradient(const Function& function, const ik::Array<T>& x) {
  const std::vector<T> values = x.to_vector();
  const auto slope = [&](size_t k, T direction) {
    const auto moved = [&](double by) {
      std::vector<T> near = values;
      near[k] += direction * by;
      return function(ik::array(near, x.shape())).item();
    };
    return direction * (moved(nudge) - moved(-nudge)) / (2 * nudge);
  };
  std::vector<T> expected(values.size());
  for (size_t k = 0; k < values.size(); ++k) {
    expected[k] = slope(k, 1);
    if constexpr (ik::detail::Complex<T>) expected[k] += slope(k, {0, 1});
  }
  check_close(ik::grad(function, x), ik::array(expected, x.shape()), 1e-6);
}

}  // namespace test
