// Gathering and scattering: arrays put together from the elements of others.
#pragma once

#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

/// An Expr, or an Array of anything: what can be moved without arithmetic.
template <class X>
concept Takes = Arrays<X> && !TupleLike<X>;

template <class X>
concept IndexArray = ArrayLike<X> && Integer<ElementOf<X>>;

/// The formula of an Array, an Expr or a number, in the type T, which must hold its values.
template <class T, class X>
FormulaPtr formula_as(const char* operation, const X& values, Location where) {
  [[maybe_unused]] const auto converted = [](const auto& x) {
    static_assert(Implicit<std::remove_cvref_t<decltype(x)>, T>, "isokern: these values need an ik::cast<T>");
    return Val<T>(x);
  };
  if constexpr (!ArrayLike<X>) {
    return Access::formula(generate(
        {}, [&](const Index& /*i*/) { return converted(values); }, where));
  } else if constexpr (std::is_same_v<ElementOf<X>, T>) {
    return formula_in(values, where);
  } else {
    return Access::formula(lift(operation, where, converted, borrowed(values, where)));
  }
}

ISOKERN_API ViewPtr take_along(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where);
ISOKERN_API void put_flat(const ViewPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values,
                          Location where);
ISOKERN_API void put_along(const ViewPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values, int64_t axis,
                           Location where);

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

/// A new array with, for each element of `indices`, the element of `values` that has that coordinate along `axis`, and
/// the same ones along the others, which broadcast. A negative index counts from the end. Throws ShapeError if the
/// ranks differ. An index out of range is a KernelError, thrown when the result is read at the latest.
template <detail::ArrayLike X, detail::IndexArray Indices, class T = detail::ElementOf<X>>
Array<T> take_along_axis(const X& values, const Indices& indices, int64_t axis = -1,
                         Location where = Location::here()) {
  return Array<T>(
      detail::take_along(detail::formula_in(values, where), detail::as_positions(indices, where), axis, where));
}

/// Writes `values`, which broadcast to `indices` and may be a number, into `target` at those row-major positions. Of
/// several for one place, the last stays. It does not wait. Indices are as in take().
template <Element T, detail::IndexArray Indices, class Values>
requires detail::ArrayOperands<Indices, Values>
void put(const Array<T>& target, const Indices& indices, const Values& values, Location where = Location::here()) {
  detail::put_flat(detail::Access::view(target, where), detail::as_positions(indices, where),
                   detail::formula_as<T>("put", values, where), where);
}

/// As put(), into the elements that take_along_axis() would read.
template <Element T, detail::IndexArray Indices, class Values>
requires detail::ArrayOperands<Indices, Values>
void put_along_axis(const Array<T>& target, const Indices& indices, const Values& values, int64_t axis = -1,
                    Location where = Location::here()) {
  detail::put_along(detail::Access::view(target, where), detail::as_positions(indices, where),
                    detail::formula_as<T>("put_along_axis", values, where), axis, where);
}

/// @}

}  // namespace isokern
