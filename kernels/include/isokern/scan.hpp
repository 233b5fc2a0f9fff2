// Running totals along one axis.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

template <class T, class Function>
Array<T> scan_values(const char* operation, const Expr<T>& x, int64_t axis, Function&& combine, Location where) {
  return Array<T>(scan_axis(operation, Access::formula(x), axis, {on_handles<T>(combine), op_of<Function>}, where));
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// The inclusive scan of an Array or Expr along `axis`: a new array with each value combined with all before it.
/// `combine` takes two Vals, and must be associative, but need not be commutative. The order of operations depends on
/// the length alone.
template <detail::ArrayLike X, class Combine, class T = detail::ElementOf<X>>
requires(!detail::Operand<std::remove_cvref_t<Combine>>) Array<T> scan(const X& values, Combine&& combine,
                                                                       int64_t axis = -1,
                                                                       Location where = Location::here()) {
  return detail::scan_values("scan", detail::borrowed(values, where), axis, combine, where);
}

/// The inclusive scan of an Array or Expr along `axis`, with `combine(initial, first value)` in place of the first
/// value. `combine` takes two Vals, and must be associative.
template <detail::ArrayLike X, class Combine, class T = detail::ElementOf<X>, detail::Implicit<T> Initial>
Array<T> scan(const X& values, const Initial& initial, Combine&& combine, int64_t axis = -1,
              Location where = Location::here()) {
  const int along = detail::resolve_axis("scan", axis, detail::borrowed(values, where).rank(), where);
  const auto is_first = generate(
      values.shape(), [&](const Index& i) { return i[along] == constant(0); }, where);
  const auto started = [&](const Val<T>& x, const Val<bool>& first) {
    Val<T> result = x;
    if_(first, [&] { result = combine(Val<T>(initial), x); });
    return result;
  };
  return scan(map(started, detail::borrowed(values, where), is_first), combine, axis, where);
}

/// A new array of the running sums of an Array or Expr along `axis`, in the type of sum().
template <detail::ArrayLike X>
auto cumsum(const X& values, int64_t axis, Location where = Location::here()) {
  const auto wide = cast<detail::SumOf<detail::ElementOf<X>>>(detail::borrowed(values, where), where);
  return detail::scan_values("cumsum", wide, axis, Sum{}, where);
}

/// A new array of rank 1 with the running sums of all elements in row-major order, in the type of sum().
template <detail::ArrayLike X>
auto cumsum(const X& values, Location where = Location::here()) {
  return cumsum(detail::borrowed(values, where).reshape(values.size()), 0, where);
}

/// @}

}  // namespace isokern
