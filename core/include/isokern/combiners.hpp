// The usual ways to combine two values, for reductions and scans.
#pragma once

#include <isokern/math.hpp>
#include <limits>

namespace isokern {
namespace detail {

/// The greatest or the least T, which for a float is an infinity.
template <Numeric T>
Val<T> limit(bool greatest) {
  if constexpr (Real<T>) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return constant(greatest ? infinity : -infinity);
  } else {
    return constant(greatest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min());
  }
}

}  // namespace detail

// Each `identity` is what combining no values gives.

struct Sum {
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return a + b;
  }
  template <class T>
  static Val<T> identity() {
    return constant(0);
  }
};

struct Product {
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return a * b;
  }
  template <class T>
  static Val<T> identity() {
    return constant(1);
  }
};

struct Min {
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return min(a, b);
  }
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(true);
  }
};

struct Max {
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return max(a, b);
  }
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(false);
  }
};

}  // namespace isokern
