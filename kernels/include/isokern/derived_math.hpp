// Functions of the Array API standard that are a few other operations each. They take Vals, and also Arrays and Exprs,
// of which they give a lazy Expr.
#pragma once

#include <isokern/elementwise.hpp>

namespace isokern {
// Many programs have a `sign` or a `square` of their own, so argument-dependent lookup must not find these.
namespace derived_math {

/// @addtogroup api_math
/// @{

/// -1, 0 or 1, as the real `x` is below, at or above 0, and NaN for a NaN. For a complex one, `x / abs(x)`, or 0.
template <detail::Traced X, detail::Algebraic T = detail::ValueOf<X>>
Val<T> sign(const X& x) {
  const Val<T> value = x;
  const Val<T> zero;
  if constexpr (detail::Complex<T>) {
    return select(value == zero, zero, value / abs(value));
  } else {
    const auto unit = cast<T>(cast<int32_t>(value > zero) - cast<int32_t>(value < zero));
    if constexpr (detail::Real<T>) return select(isnan(value), value, unit);
    return unit;
  }
}

/// `x * x`.
template <detail::Traced X, detail::Algebraic T = detail::ValueOf<X>>
Val<T> square(const X& x) {
  const Val<T> value = x;
  return value * value;
}

/// `1 / x`, for a real or complex `x`.
template <detail::Traced X, detail::Floating T = detail::ValueOf<X>>
Val<T> reciprocal(const X& x) {
  return cast<T>(constant(1)) / x;
}

/// `log(exp(a) + exp(b))` of two reals, with no overflow on the way.
template <class A, class B>
requires detail::RealPair<A, B>
auto logaddexp(const A& a, const B& b) {
  using T = detail::Common<A, B>;
  using Wide = std::conditional_t<detail::Half<T>, float, T>;
  const auto x = cast<Wide>(Val<T>(a));
  const auto y = cast<Wide>(Val<T>(b));
  return cast<T>(max(x, y) + log1p(exp(select(x == y, Val<Wide>(), -abs(x - y)))));
}

/// A lazy Expr of `sign` of each element of an Array or Expr.
template <detail::ArrayLike X>
auto sign(const X& x, Location where = Location::here()) {
  return detail::lift(
      "sign", where, [](const auto& v) { return derived_math::sign(v); }, x);
}

/// A lazy Expr of the square of each element of an Array or Expr.
template <detail::ArrayLike X>
auto square(const X& x, Location where = Location::here()) {
  return detail::lift(
      "square", where, [](const auto& v) { return derived_math::square(v); }, x);
}

/// A lazy Expr of `1 / x` for each element of an Array or Expr.
template <detail::ArrayLike X>
auto reciprocal(const X& x, Location where = Location::here()) {
  return detail::lift(
      "reciprocal", where, [](const auto& v) { return derived_math::reciprocal(v); }, x);
}

/// A lazy Expr of `logaddexp` of each pair of elements, after broadcasting.
template <class A, class B>
requires detail::ArrayOperands<A, B>
auto logaddexp(const A& a, const B& b, Location where = Location::here()) {
  return detail::lift(
      "logaddexp", where, [](const auto& u, const auto& v) { return derived_math::logaddexp(u, v); }, a, b);
}

/// @}

}  // namespace derived_math

using namespace derived_math;

}  // namespace isokern
