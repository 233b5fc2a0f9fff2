// The usual ways to combine two values, for reductions and scans.
#pragma once

#include <isokern/math.hpp>
#include <limits>

namespace isokern {
namespace detail {

/// The greatest or the least T, which for a float is an infinity.
template <class T>
Val<T> limit(bool greatest) {
  if constexpr (Real<T>) {
    return infinite<T>(!greatest);
  } else {
    return constant(greatest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min());
  }
}

/// The greater or the lesser of two operands, which may be bools.
template <class A, class B, class T = Common<A, B>>
Val<T> extreme(bool greater, const A& a, const B& b) {
  static_assert(!Complex<T>, "isokern: complex numbers have no order; take abs or real first");
  return record<T>(Boolean<T> ? (greater ? Op::bit_or : Op::bit_and) : (greater ? Op::max : Op::min), a, b);
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// The combiner that adds, for reductions, scans and collectives.
struct Sum {
  /// `a + b`. Bools do not compile: cast() them to an integer to count them.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    static_assert(!detail::Boolean<detail::Common<A, B>>, "isokern: to count bools, ik::cast them to an integer");
    return a + b;
  }
  /// The sum of no values: 0.
  template <class T>
  static Val<T> identity() {
    return constant(0);
  }
};

/// The combiner that multiplies, for reductions, scans and collectives.
struct Product {
  /// `a * b`.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return a * b;
  }
  /// The product of no values: 1.
  template <class T>
  static Val<T> identity() {
    return constant(1);
  }
};

/// The combiner that takes the lesser value, for reductions, scans and collectives.
struct Min {
  /// `min(a, b)`, or for bools `a & b`. Complex numbers do not compile.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return detail::extreme(false, a, b);
  }
  /// The minimum of no values: the greatest `T`, which for a float is infinity.
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(true);
  }
};

/// The combiner that takes the greater value, for reductions, scans and collectives.
struct Max {
  /// `max(a, b)`, or for bools `a | b`. Complex numbers do not compile.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return detail::extreme(true, a, b);
  }
  /// The maximum of no values: the least `T`, which for a float is minus infinity.
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(false);
  }
};

/// @}

}  // namespace isokern
