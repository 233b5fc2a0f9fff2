// MPFR's numbers, with operators, and the comparison of a result with one of them.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

// It declares its functions on intmax_t only after the headers above.
#include <mpfr.h>

#include "tests/support.hpp"

namespace accuracy {

class Exact {
 public:
  /// The digits of new numbers.
  static inline mpfr_prec_t precision = 256;

  Exact(double value = 0) {
    mpfr_init2(number_, precision);
    mpfr_set_d(number_, value, MPFR_RNDN);
  }
  Exact(const Exact& other) : Exact() { *this = other; }
  Exact& operator=(const Exact& other) {
    if (this != &other) mpfr_set(number_, other.number_, MPFR_RNDN);
    return *this;
  }
  ~Exact() { mpfr_clear(number_); }

  /// The result of one of MPFR's functions.
  template <class Function, class... Operands>
  static Exact of(Function function, const Operands&... operands) {
    Exact result;
    function(result.number_, operands.number_..., MPFR_RNDN);
    return result;
  }

  [[nodiscard]] double rounded() const { return mpfr_get_d(number_, MPFR_RNDN); }
  [[nodiscard]] bool is_number() const { return mpfr_number_p(number_) != 0; }

  friend Exact operator+(const Exact& a, const Exact& b) { return of(mpfr_add, a, b); }
  friend Exact operator-(const Exact& a, const Exact& b) { return of(mpfr_sub, a, b); }
  friend Exact operator*(const Exact& a, const Exact& b) { return of(mpfr_mul, a, b); }
  friend Exact operator/(const Exact& a, const Exact& b) { return of(mpfr_div, a, b); }
  friend bool operator<=(const Exact& a, const Exact& b) { return mpfr_lessequal_p(a.number_, b.number_) != 0; }
  friend Exact abs(const Exact& a) { return of(mpfr_abs, a); }
  friend Exact sqrt(const Exact& a) { return of(mpfr_sqrt, a); }

 private:
  mpfr_t number_;
};

template <class T>
double as_double(T value) {
  return static_cast<double>(value);
}

/// Half the distance from 1 to the next T.
template <class T>
const double unit_roundoff = std::ldexp(1.0, -std::numeric_limits<T>::digits);
template <class T>
const double least = as_double(std::numeric_limits<T>::denorm_min());
template <class T>
const double greatest = as_double(std::numeric_limits<T>::max());

/// Whether `got` is within `bound` of `right`, and two steps of the subnormals. An infinity stands for all that is past
/// the greatest T.
template <class T>
bool is_within(T got, const Exact& right, const Exact& bound) {
  const auto value = static_cast<double>(got);
  if (std::isinf(value)) return Exact(greatest<T>) <= right * std::copysign(1.0, value) + bound;
  return abs(right - value) <= bound + 2 * least<T>;
}

}  // namespace accuracy
