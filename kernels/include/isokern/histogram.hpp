// Counting values in bins. Weights are summed exactly and rounded once, so the bits do not depend on any order.
#pragma once

#include <isokern/reduce.hpp>
#include <isokern/select.hpp>

namespace isokern {

/// @addtogroup api_selection
/// @{

/// What histogram() gives.
template <class Count, class Edge>
struct Histogram {
  Array<Count> counts;  ///< of the values in each bin, or the sum of their weights
  Array<Edge> edges;    ///< bin `k` reaches from `edges[k]` to below `edges[k + 1]`; the last includes its end
};

/// Bins of equal width, as in `histogram(x, ik::Bins{10, 0, 1})`.
struct Bins {
  int64_t count;  ///< at least 1
  double first;   ///< the lower edge of the first
  double last;    ///< the upper edge of the last
};

/// @}

namespace detail {

/// The bins of histogram(): a count, for the range of the values; Bins; or the edges.
template <class Edge>
struct BinsOf {
  template <Integer I>
  BinsOf(I count) : equal{static_cast<int64_t>(count), 0, 0} {}
  BinsOf(const Bins& bins) : equal(bins), has_range(true) {}
  template <ArrayLike X>
  BinsOf(const X& given, Location where = Location::here()) : edges(formula_as<Edge>("histogram", given, where)) {}

  Bins equal{};
  bool has_range = false;
  FormulaPtr edges;
};

/// The type of the edges for values of T.
template <class T>
using EdgeOf = MeanOf<T>;

template <ArrayLike X>
FormulaPtr summed_formula(const X& x, Location where) {
  return Access::formula(cast<SumOf<ElementOf<X>>>(borrowed(x, where), where));
}

/// `weights` may be null. Without room, it waits for the greatest value, and gives at least `least` bins.
ISOKERN_API ViewPtr count_bins(const Expr<int64_t>& values, const FormulaPtr& weights, int64_t least,
                               const Sizing& sizing);
/// The counts and the edges. `weights` and `edges` may be null.
ISOKERN_API std::vector<ViewPtr> count_between(const FormulaPtr& values, const FormulaPtr& weights, const Bins& equal,
                                               bool has_range, const FormulaPtr& edges, Location where);

template <class Count, class Edge, ArrayLike X>
Histogram<Count, Edge> histogram_of(const X& values, const BinsOf<Edge>& bins, const FormulaPtr& weights,
                                    Location where) {
  static_assert(!Complex<Edge>, "isokern: complex numbers have no order; take abs or real first");
  const std::vector<ViewPtr> made = count_between(Access::formula(cast<Edge>(borrowed(values, where), where)), weights,
                                                  bins.equal, bins.has_range, bins.edges, where);
  return {Array<Count>(made[0]), Array<Edge>(made[1])};
}

}  // namespace detail

/// @addtogroup api_selection
/// @{

/// A new array whose element `k` tells how many of the integer `values` are `k`. It reaches to the greatest of them,
/// and has at least `minlength` elements. Waits. A negative value is a KernelError.
template <detail::IndexArray X>
Array<int64_t> bincount(const X& values, int64_t minlength = 0, Location where = Location::here()) {
  return Array<int64_t>(detail::count_bins(detail::as_positions(values, where), {}, minlength, {"bincount", where}));
}

/// As `bincount(values)`, with exactly `room.size` bins and no wait. A value that has no bin is a KernelError.
template <detail::IndexArray X>
Array<int64_t> bincount(const X& values, AtMost room, Location where = Location::here()) {
  return Array<int64_t>(detail::count_bins(detail::as_positions(values, where), {}, 0, {"bincount", where, room}));
}

/// As `bincount(values, minlength)`, with the sum of the `weights` in place of each count, in the type of sum(). Throws
/// ShapeError unless the two have one shape.
template <detail::IndexArray X, detail::ArrayLike Weights, class T = detail::SumOf<detail::ElementOf<Weights>>>
Array<T> bincount(const X& values, const Weights& weights, int64_t minlength = 0, Location where = Location::here()) {
  return Array<T>(detail::count_bins(detail::as_positions(values, where), detail::summed_formula(weights, where),
                                     minlength, {"bincount", where}));
}

/// As `bincount(values, weights)`, with exactly `room.size` bins and no wait.
template <detail::IndexArray X, detail::ArrayLike Weights, class T = detail::SumOf<detail::ElementOf<Weights>>>
Array<T> bincount(const X& values, const Weights& weights, AtMost room, Location where = Location::here()) {
  return Array<T>(detail::count_bins(detail::as_positions(values, where), detail::summed_formula(weights, where), 0,
                                     {"bincount", where, room}));
}

/// Counts all `values` in bins, and does not wait. `bins` is a number of equal bins from the least value to the
/// greatest, or Bins, or an array of edges. The edges have the type of mean(). Values outside them, and NaNs, are left
/// out. Edges that fall, or a range that is not finite, are an error.
template <detail::ArrayLike X, class Edge = detail::EdgeOf<detail::ElementOf<X>>>
Histogram<int64_t, Edge> histogram(const X& values, const detail::BinsOf<std::type_identity_t<Edge>>& bins = 10,
                                   Location where = Location::here()) {
  return detail::histogram_of<int64_t>(values, bins, {}, where);
}

/// As `histogram(values, bins)`, with the sum of the `weights` in place of each count, in the type of sum(). Throws
/// ShapeError unless they have the shape of `values`.
template <detail::ArrayLike X, detail::ArrayLike Weights, class Edge = detail::EdgeOf<detail::ElementOf<X>>,
          class T = detail::SumOf<detail::ElementOf<Weights>>>
Histogram<T, Edge> histogram(const X& values, const detail::BinsOf<std::type_identity_t<Edge>>& bins,
                             const Weights& weights, Location where = Location::here()) {
  return detail::histogram_of<T>(values, bins, detail::summed_formula(weights, where), where);
}

/// @}

}  // namespace isokern
