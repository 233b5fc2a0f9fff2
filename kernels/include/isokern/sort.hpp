// Sorting, and searching in sorted arrays. Complex numbers have no order, and do not compile here.
#pragma once

#include <isokern/gather.hpp>

namespace isokern {

/// @addtogroup api_algorithms
/// @{

/// The direction of a sort. NaNs come last in both.
enum class Order : uint8_t {
  ascending,  ///< the least first, and -0 before +0
  descending  ///< the greatest first, and +0 before -0
};
/// Short for Order::ascending.
inline constexpr Order ascending = Order::ascending;
/// Short for Order::descending.
inline constexpr Order descending = Order::descending;

/// Which place searchsorted() gives for a value that equals some of the array's.
enum class Side : uint8_t {
  left,  ///< that of the first equal one
  right  ///< that after the last equal one
};

/// What sort_by_key() and reduce_by_key() give.
template <class K, class V>
struct Keyed {
  Array<K> keys;    ///< the keys
  Array<V> values;  ///< the value of each
};

/// What top_k() gives.
template <class T>
struct TopK {
  Array<T> values;         ///< in order
  Array<int64_t> indices;  ///< the position of each along the axis
};

/// @}

namespace detail {

/// The argument after a sort's values: an axis, or an Order with the last axis.
struct SortAxis {
  template <Integer I>
  SortAxis(I chosen) : axis(static_cast<int64_t>(chosen)) {}
  SortAxis(Order chosen) : order(chosen) {}

  [[nodiscard]] SortAxis in(Order other) const {
    SortAxis both = *this;
    if (other == descending) both.order = other;
    return both;
  }

  int64_t axis = -1;
  Order order = ascending;
};

template <ArrayLike X>
FormulaPtr ordered_formula(const X& values, Location where) {
  static_assert(!Complex<ElementOf<X>>, "isokern: complex numbers have no order; take abs or real first");
  return formula_in(values, where);
}

/// The sorted values, or if `places` the position that each came from.
ISOKERN_API ViewPtr sort_axis(const FormulaPtr& input, SortAxis along, bool places, Location where);
/// The sorted keys, and their values.
ISOKERN_API std::vector<ViewPtr> sort_pairs(const FormulaPtr& keys, const FormulaPtr& values, SortAxis along,
                                            Location where);
/// Throws ShapeError unless `kth` is a position along the axis.
ISOKERN_API ViewPtr partition_axis(const FormulaPtr& input, int64_t kth, int64_t axis, bool places, Location where);
/// The first `k` sorted values, and their places.
ISOKERN_API std::vector<ViewPtr> first_sorted(const FormulaPtr& input, int64_t k, SortAxis along, Location where);
ISOKERN_API ViewPtr search_sorted(const FormulaPtr& sorted, const FormulaPtr& values, Side side, Location where);
ISOKERN_API ViewPtr find_among(const FormulaPtr& values, const FormulaPtr& candidates, Location where);
/// Throws ShapeError unless the values' shape begins with the keys'; with `is_exact`, unless it is that.
ISOKERN_API void require_value_for_each_key(const char* operation, const Shape& keys, const Shape& values,
                                            bool is_exact, Location where);

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// A new array with the values of an Array or Expr sorted along `axis`, by default the last. An Order may take the
/// place of the axis, as in `sort(x, ik::descending)`.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
[[nodiscard]] Array<T> sort(const X& values, detail::SortAxis axis = -1, Order order = ascending,
                            Location where = Location::here()) {
  return Array<T>(detail::sort_axis(detail::ordered_formula(values, where), axis.in(order), false, where));
}

/// A new array with the position along `axis` that each value of sort() comes from. It is stable: equal values keep
/// their order.
template <detail::ArrayLike X>
Array<int64_t> argsort(const X& values, detail::SortAxis axis = -1, Order order = ascending,
                       Location where = Location::here()) {
  return Array<int64_t>(detail::sort_axis(detail::ordered_formula(values, where), axis.in(order), true, where));
}

/// Sorts `keys` along `axis`, stably, and moves `values` with them. With keys of rank 1, a value may also be a struct,
/// or a slice along the first axis. Throws ShapeError unless there is one value for each key.
template <detail::ArrayLike X, detail::Takes Y, class K = detail::ElementOf<X>, class V = typename Y::value_type>
[[nodiscard]] Keyed<K, V> sort_by_key(const X& keys, const Y& values, detail::SortAxis axis = -1,
                                      Order order = ascending, Location where = Location::here()) {
  detail::require_value_for_each_key("sort_by_key", keys.shape(), values.shape(), keys.rank() != 1, where);
  if constexpr (Element<V>) {
    if (keys.rank() == values.rank()) {
      const std::vector<detail::ViewPtr> sorted = detail::sort_pairs(
          detail::ordered_formula(keys, where), detail::formula_in(values, where), axis.in(order), where);
      return {Array<K>(sorted[0]), Array<V>(sorted[1])};
    }
  }
  const auto flat = generate(
      keys.shape(), [](const Index& i) { return Int(i); }, where);
  const std::vector<detail::ViewPtr> sorted =
      detail::sort_pairs(detail::ordered_formula(keys, where), detail::Access::formula(flat), axis.in(order), where);
  const Array<int64_t> places(sorted[1]);
  return {Array<K>(sorted[0]), keys.rank() == 1 ? take(values, places, 0, where) : take(values, places, where)};
}

/// A new array in which, along `axis`, position `kth` has the value that sort() puts there, no value before it is
/// greater, and none after it is less. `kth` counts from the end if negative; one out of range is a ShapeError.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
[[nodiscard]] Array<T> partition(const X& values, int64_t kth, int64_t axis = -1, Location where = Location::here()) {
  return Array<T>(detail::partition_axis(detail::ordered_formula(values, where), kth, axis, false, where));
}

/// A new array with the position along `axis` that each value of partition() comes from.
template <detail::ArrayLike X>
Array<int64_t> argpartition(const X& values, int64_t kth, int64_t axis = -1, Location where = Location::here()) {
  return Array<int64_t>(detail::partition_axis(detail::ordered_formula(values, where), kth, axis, true, where));
}

/// The `k` greatest values along `axis`, or with Order::ascending the least: the first `k` of sort() and argsort().
/// Throws ShapeError unless `k` is from 0 to the axis's extent.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
TopK<T> top_k(const X& values, int64_t k, int64_t axis = -1, Order order = descending,
              Location where = Location::here()) {
  const std::vector<detail::ViewPtr> first =
      detail::first_sorted(detail::ordered_formula(values, where), k, detail::SortAxis(axis).in(order), where);
  return {Array<T>(first[0]), Array<int64_t>(first[1])};
}

/// As `top_k(values, k, -1, order)`.
template <detail::ArrayLike X>
auto top_k(const X& values, int64_t k, Order order, Location where = Location::here()) {
  return top_k(values, k, -1, order, where);
}

/// A new array with the position in `sorted`, which has rank 1 and ascends, at which each of `values` would keep it in
/// order. `values` is an Array, an Expr or a number. A pair out of order is a KernelError; of more than 65,536 sorted
/// values and more than there are `values`, only that many are checked, evenly spaced.
template <detail::ArrayLike X, class Values, class T = detail::ElementOf<X>>
requires detail::ArrayOperands<X, Values> Array<int64_t> searchsorted(const X& sorted, const Values& values,
                                                                      Side side = Side::left,
                                                                      Location where = Location::here()) {
  return Array<int64_t>(detail::search_sorted(detail::ordered_formula(sorted, where),
                                              detail::formula_as<T>("searchsorted", values, where), side, where));
}

/// A new `bool` array that tells whether each of `values` equals one of `candidates`. A NaN equals none.
template <detail::ArrayLike X, detail::ArrayLike Y>
Array<bool> isin(const X& values, const Y& candidates, Location where = Location::here()) {
  return Array<bool>(detail::find_among(detail::ordered_formula(values, where),
                                        detail::formula_as<detail::ElementOf<X>>("isin", candidates, where), where));
}

/// @}

}  // namespace isokern
