// Arrays put together from the elements of others.
#pragma once

#include <isokern/detail/algorithms.hpp>

namespace isokern {

/// The slices along `axis` that `indices` names, whose shape takes the place of that axis. A negative index counts from
/// the end. One out of range is a KernelError, thrown as that of ik::check is.
template <detail::ArrayLike X, detail::ArrayLike Indices, class T = detail::ElementOf<X>>
requires detail::Integer<detail::ElementOf<Indices>> Array<T> take(const X& values, const Indices& indices,
                                                                   int64_t axis, Location where = Location::here()) {
  const auto widened = []<class I>(const Val<I>& k) {
    if constexpr (detail::type_of<I> == detail::Type::u64) {
      return cast<int64_t>(min(k, constant(INT64_MAX)));  // so that a huge one does not count from the end
    } else {
      return cast<int64_t>(k);
    }
  };
  const auto places = detail::lift("take", where, widened, detail::borrowed(indices, where));
  return Array<T>(detail::take_axis(detail::formula_in(values, where), places, axis, where));
}

/// From all elements in row-major order.
template <detail::ArrayLike X, detail::ArrayLike Indices>
auto take(const X& values, const Indices& indices, Location where = Location::here()) {
  return take(detail::borrowed(values, where).reshape(values.size()), indices, 0, where);
}

/// The parts one after another along `axis`. All their other extents must be equal.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Array<T> concatenate(const std::vector<X>& parts, int64_t axis = 0, Location where = Location::here()) {
  std::vector<detail::FormulaPtr> all;
  all.reserve(parts.size());
  for (const X& part : parts) all.push_back(detail::formula_in(part, where));
  return Array<T>(detail::join(all, axis, where));
}

/// From braces: `concatenate({a, b})`.
template <detail::ArrayLike X>
auto concatenate(std::initializer_list<X> parts, int64_t axis = 0, Location where = Location::here()) {
  return concatenate(std::vector<X>(parts), axis, where);
}

/// For arrays and expressions in one list: `concatenate<float>({a, b * 2})`.
template <Element T>
Array<T> concatenate(std::initializer_list<Expr<std::type_identity_t<T>>> parts, int64_t axis = 0,
                     Location where = Location::here()) {
  return concatenate(std::vector<Expr<T>>(parts), axis, where);
}

}  // namespace isokern
