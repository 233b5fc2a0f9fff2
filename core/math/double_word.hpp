// Double-word arithmetic: numbers of twice the precision, as unevaluated sums (Dekker, 1971). None of these functions
// is valid for infinities.
#pragma once

#include "core/math/define.hpp"

namespace isokern::math {

template <class T>
struct DoubleWord {
  Val<T> hi;
  Val<T> lo;

  [[nodiscard]] Val<T> rounded() const { return hi + lo; }
};

template <class T>
DoubleWord<T> double_word(const Val<T>& x) {
  return {x, 0_c};
}

template <class T>
DoubleWord<T> double_word(const std::array<T, 2>& value) {
  return {constant(value[0]), constant(value[1])};
}

/// Fast2Sum: a + b as a double-word. It is exact if `a` is 0 or a multiple of the ulp of `b`, as it is when |a| >= |b|.
template <class T>
DoubleWord<T> quick_sum(const Val<T>& a, const Val<T>& b) {
  const Val<T> sum = a + b;
  return {sum, b - (sum - a)};
}

/// 2Sum: a + b exactly, whichever is larger.
template <class T>
DoubleWord<T> exact_sum(const Val<T>& a, const Val<T>& b) {
  const Val<T> sum = a + b;
  const Val<T> from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

template <class T>
DoubleWord<T> exact_product(const Val<T>& a, const Val<T>& b) {
  const Val<T> product = a * b;
  return {product, fma(a, b, -product)};
}

/// The same number, with `hi` as its rounded value.
template <class T>
DoubleWord<T> normalized(const DoubleWord<T>& x) {
  return quick_sum(x.hi, x.lo);
}

template <class T>
DoubleWord<T> choose(const Val<bool>& condition, const DoubleWord<T>& a, const DoubleWord<T>& b) {
  return {select(condition, a.hi, b.hi), select(condition, a.lo, b.lo)};
}

/// `x` times `factor`, which must be a power of two.
template <class T, class Factor>
DoubleWord<T> scaled(const DoubleWord<T>& x, const Factor& factor) {
  return {x.hi * factor, x.lo * factor};
}

template <class T>
DoubleWord<T> operator-(const DoubleWord<T>& x) {
  return {-x.hi, -x.lo};
}

template <class T>
DoubleWord<T> operator+(const DoubleWord<T>& a, const DoubleWord<T>& b) {
  const DoubleWord<T> sum = exact_sum(a.hi, b.hi);
  return {sum.hi, sum.lo + (a.lo + b.lo)};
}

template <class T>
DoubleWord<T> operator+(const DoubleWord<T>& a, const Val<T>& b) {
  const DoubleWord<T> sum = exact_sum(a.hi, b);
  return {sum.hi, sum.lo + a.lo};
}

template <class T>
DoubleWord<T> operator*(const DoubleWord<T>& a, const Val<T>& b) {
  const DoubleWord<T> product = exact_product(a.hi, b);
  return {product.hi, fma(a.lo, b, product.lo)};
}

template <class T>
DoubleWord<T> operator*(const DoubleWord<T>& a, const DoubleWord<T>& b) {
  const DoubleWord<T> product = a * b.hi;
  return {product.hi, fma(a.hi, b.lo, product.lo)};
}

/// The quotient of two double-words. `b` must be normalized.
template <class T>
DoubleWord<T> operator/(const DoubleWord<T>& a, const DoubleWord<T>& b) {
  const Val<T> inverse = 1_c / b.hi;
  const Val<T> quotient = a.hi * inverse;
  return {quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, a.hi) + a.lo) * inverse};
}

/// The square root of a double-word, which must be normalized.
template <class T>
DoubleWord<T> square_root(const DoubleWord<T>& x) {
  const Val<T> root = sqrt(x.hi);
  return {root, select(root == 0_c, 0_c, (fma(-root, root, x.hi) + x.lo) / (root + root))};
}

}  // namespace isokern::math
