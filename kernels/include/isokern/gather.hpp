// Sorting and gathering: arrays put together from the elements of others.
#pragma once

#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

/// An Expr, or an Array of anything: what can be moved without arithmetic.
template <class X>
concept Takes = Arrays<X> && !TupleLike<X>;

/// Indices of any integer type as `int64_t`.
template <ArrayLike Indices>
Expr<int64_t> as_positions(const Indices& indices, Location where) {
  const auto widened = []<class I>(const Val<I>& k) {
    if constexpr (type_of<I> == Type::u64) {
      return cast<int64_t>(min(k, constant(INT64_MAX)));  // so that a huge one does not count from the end
    } else {
      return cast<int64_t>(k);
    }
  };
  return lift("take", where, widened, borrowed(indices, where));
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// A new array of the slices of `values` along `axis` that `indices` names. The shape of `indices` takes the place of
/// that axis. A negative index counts from the end. One out of range is a KernelError, thrown when the result is read
/// at the latest.
template <detail::Takes X, detail::ArrayLike Indices, class T = typename X::value_type>
requires detail::Integer<detail::ElementOf<Indices>> Array<T> take(const X& values, const Indices& indices,
                                                                   int64_t axis, Location where = Location::here()) {
  const auto places = detail::as_positions(indices, where);
  if constexpr (Element<T>) {
    return Array<T>(detail::take_axis(detail::formula_in(values, where), places, axis, where));
  } else {
    return Array<T>(
        detail::take_structs(detail::Access::view(values, where), detail::leaves_of<T>(), places, axis, where));
  }
}

/// A new array, with the shape of `indices`, of the elements of `values` at those row-major positions. A negative index
/// counts from the end. One out of range is a KernelError, thrown when the result is read at the latest.
template <detail::Takes X, detail::ArrayLike Indices>
auto take(const X& values, const Indices& indices, Location where = Location::here()) {
  return take(detail::borrowed(values, where).reshape(values.size()), indices, 0, where);
}

/// A new array with `parts`, which are Arrays or Exprs, one after another along `axis`. Throws ShapeError if there are
/// none, or their other extents differ.
template <detail::Takes X, class T = typename X::value_type>
Array<T> concatenate(const std::vector<X>& parts, int64_t axis = 0, Location where = Location::here()) {
  std::vector<std::conditional_t<Element<T>, detail::FormulaPtr, detail::ViewPtr>> all;
  all.reserve(parts.size());
  if constexpr (Element<T>) {
    for (const X& part : parts) all.push_back(detail::formula_in(part, where));
    return Array<T>(detail::join(all, axis, where));
  } else {
    for (const X& part : parts) all.push_back(detail::Access::view(part, where));
    return Array<T>(detail::join_structs(all, axis, where));
  }
}

/// Joins a list of Arrays, or one of Exprs, along `axis`: `concatenate({a, b})`. Throws ShapeError if their other
/// extents differ.
template <detail::Takes X>
auto concatenate(std::initializer_list<X> parts, int64_t axis = 0, Location where = Location::here()) {
  return concatenate(std::vector<X>(parts), axis, where);
}

/// Joins a mixed list of Arrays and Exprs along `axis`: `concatenate<float>({a, b * 2})`. Throws ShapeError if their
/// other extents differ.
template <Element T>
Array<T> concatenate(std::initializer_list<Expr<std::type_identity_t<T>>> parts, int64_t axis = 0,
                     Location where = Location::here()) {
  return concatenate(std::vector<Expr<T>>(parts), axis, where);
}

/// A new array with the values of an Array or Expr ascending along `axis`, with -0 before +0 and NaNs last. Complex
/// numbers do not compile.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
[[nodiscard]] Array<T> sort(const X& values, int64_t axis = -1, Location where = Location::here()) {
  static_assert(!detail::Complex<T>,
                "isokern: complex numbers have no order; sort abs or real, or use argsort and take");
  return Array<T>(detail::sort_axis(detail::formula_in(values, where), axis, false, where));
}

/// A new array with the position along `axis` that each value of sort() comes from. It is stable: equal values keep
/// their order.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Array<int64_t> argsort(const X& values, int64_t axis = -1, Location where = Location::here()) {
  static_assert(!detail::Complex<T>, "isokern: complex numbers have no order; take abs or real first");
  return Array<int64_t>(detail::sort_axis(detail::formula_in(values, where), axis, true, where));
}

/// @}

}  // namespace isokern
