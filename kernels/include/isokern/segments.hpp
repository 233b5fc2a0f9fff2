// Reductions and scans of the segments of an array's first axis. Segment k reaches from `offsets[k]` to below
// `offsets[k + 1]`, or else is the k-th run of equal keys.
#pragma once

#include <isokern/histogram.hpp>
#include <isokern/scan.hpp>
#include <isokern/sort.hpp>

namespace isokern {
namespace detail {

/// The segments of some values, in both forms. Each is made only if it is asked for.
class ISOKERN_API Segments {
 public:
  static Segments at_offsets(const char* operation, const Expr<int64_t>& offsets, const FormulaPtr& values,
                             Location where);
  static Segments of_keys(const char* operation, const FormulaPtr& keys, const FormulaPtr& values, Location where);

  /// A formula that broadcasts to the values, and tells which begin a segment.
  [[nodiscard]] Expr<bool> heads() const;
  /// For segments of keys: finds their offsets, and returns the key of each.
  Selection find_runs(std::optional<AtMost> room);
  /// The sum of each segment of `values`, which have the type of sum().
  [[nodiscard]] ViewPtr sums(const FormulaPtr& values) const;
  /// The last of `scanned` in each segment, or for an empty one the value of `otherwise`, which has rank 0.
  [[nodiscard]] ViewPtr lasts(const FormulaPtr& scanned, const FormulaPtr& otherwise) const;

  const char* operation;
  Location where;

 private:
  Segments(const char* name, Location at, const Shape& shape) : operation(name), where(at), shape_(shape) {}

  Shape shape_;  // of the values
  FormulaPtr offsets_;
  FormulaPtr keys_;
};

template <class Combine>
concept Summing = std::is_same_v<std::remove_cvref_t<Combine>, Sum>;

/// The type of what `Combine` makes of the segments of X.
template <class X, class Combine>
using SegmentOf = std::conditional_t<Summing<Combine>, SumOf<ElementOf<X>>, ElementOf<X>>;

/// The running sums within each segment, which have a gradient.
ISOKERN_API ViewPtr sum_within(const Expr<bool>& heads, const FormulaPtr& values, const char* operation,
                               Location where);

template <ArrayLike X, class Combine, class T = SegmentOf<X, Combine>>
Array<T> scan_segments(const X& values, const Segments& segments, Combine& combine) {
  if constexpr (Summing<Combine>) {
    return Array<T>(
        sum_within(segments.heads(), summed_formula(values, segments.where), segments.operation, segments.where));
  } else {
    const auto join = [&](const auto& left, const auto& right) {
      Val<T> value = right.second;
      if_({!right.first, segments.where}, [&] { value = combine_members(combine, left.second, right.second); });
      return std::pair{left.first | right.first, value};
    };
    return scan(std::pair{segments.heads(), borrowed(values, segments.where)}, join, 0, segments.where).second;
  }
}

/// `of_nothing()` records the result of an empty segment.
template <ArrayLike X, class Combine, class Empty, class T = SegmentOf<X, Combine>>
Array<T> reduce_segments(const X& values, const Segments& segments, Combine& combine, const Empty& of_nothing) {
  if constexpr (Summing<Combine>) {
    return Array<T>(segments.sums(summed_formula(values, segments.where)));
  } else {
    const Expr<T> otherwise = generate(
        {}, [&](const Index& /*i*/) { return of_nothing(); }, segments.where);
    return Array<T>(segments.lasts(formula_in(scan_segments(values, segments, combine), segments.where),
                                   Access::formula(otherwise)));
  }
}

template <ArrayLike Keys, ArrayLike X, class Combine, class K = ElementOf<Keys>, class T = SegmentOf<X, Combine>>
Padded<Keyed<K, T>> reduce_runs(const Keys& keys, const X& values, Combine& combine, std::optional<AtMost> room,
                                Location where) {
  Segments segments = Segments::of_keys("reduce_by_key", formula_in(keys, where), formula_in(values, where), where);
  const Selection runs = segments.find_runs(room);
  return runs.padded(Keyed<K, T>{runs.array<K>(), reduce_segments(values, segments, combine, [] { return Val<T>(); })});
}

}  // namespace detail

/// @addtogroup api_selection
/// @{

/// A new array with the values of each segment of the first axis combined. It does not wait. `offsets` has rank 1 and
/// one element more than there are segments; one that falls or is out of range is a KernelError. `combine` is as for
/// reduce(). Sum gives the type of sum(). An empty segment gives the identity of `combine`, or 0 if that declares none.
template <detail::ArrayLike X, detail::IndexArray Offsets, class Combine = Sum>
auto segment_reduce(const X& values, const Offsets& offsets, Combine&& combine = {},
                    Location where = Location::here()) {
  const auto segments = detail::Segments::at_offsets("segment_reduce", detail::as_positions(offsets, where),
                                                     detail::formula_in(values, where), where);
  return detail::reduce_segments(values, segments, combine,
                                 [&] { return detail::identities_of<Val<detail::SegmentOf<X, Combine>>>(combine); });
}

/// A new array with the inclusive scan of each segment of the first axis. The arguments are those of segment_reduce().
/// Values before the first offset, and those from the last on, are segments too.
template <detail::ArrayLike X, detail::IndexArray Offsets, class Combine = Sum>
auto segment_scan(const X& values, const Offsets& offsets, Combine&& combine = {}, Location where = Location::here()) {
  const auto segments = detail::Segments::at_offsets("segment_scan", detail::as_positions(offsets, where),
                                                     detail::formula_in(values, where), where);
  return detail::scan_segments(values, segments, combine);
}

/// The key of each run of equal neighbouring `keys`, and its values combined, as by segment_reduce(). Waits. Throws
/// ShapeError unless `keys` has rank 1 and the first extent of `values`.
template <detail::ArrayLike Keys, detail::ArrayLike X, class Combine = Sum>
requires(!std::is_same_v<std::remove_cvref_t<Combine>, AtMost>) auto reduce_by_key(const Keys& keys, const X& values,
                                                                                   Combine&& combine = {},
                                                                                   Location where = Location::here()) {
  return detail::reduce_runs(keys, values, combine, {}, where).result;
}

/// As `reduce_by_key(keys, values, combine)`, with no wait. It gives a Padded of Keyed.
template <detail::ArrayLike Keys, detail::ArrayLike X, class Combine = Sum>
auto reduce_by_key(const Keys& keys, const X& values, AtMost room, Combine&& combine = {},
                   Location where = Location::here()) {
  return detail::reduce_runs(keys, values, combine, room, where);
}

/// A new array with the inclusive scan of the values of each run of equal neighbouring `keys`. It does not wait. The
/// arguments are those of reduce_by_key().
template <detail::ArrayLike Keys, detail::ArrayLike X, class Combine = Sum>
auto scan_by_key(const Keys& keys, const X& values, Combine&& combine = {}, Location where = Location::here()) {
  const auto segments = detail::Segments::of_keys("scan_by_key", detail::formula_in(keys, where),
                                                  detail::formula_in(values, where), where);
  return detail::scan_segments(values, segments, combine);
}

/// @}

}  // namespace isokern
