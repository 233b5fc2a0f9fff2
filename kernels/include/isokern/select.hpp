// Functions whose results have a size that depends on the data. Each waits for that size, unless it is given
// ik::at_most.
#pragma once

#include <isokern/gather.hpp>

namespace isokern {

/// @addtogroup api_selection
/// @{

/// The room for a result whose size depends on the data: see at_most().
struct AtMost {
  int64_t size;  ///< the extent that the result gets
};

/// Makes a function give a Padded result with the extent `size`, so that it need not wait, and can be recorded in a
/// graph. A result that does not fit is a KernelError, thrown when it is read at the latest.
constexpr AtMost at_most(int64_t size) { return {size}; }

/// A result in the room that at_most() gave it.
template <class Result>
struct Padded {
  Result result;         ///< its first `count` entries are the function's, and the rest are zeros
  Array<int64_t> count;  ///< of rank 0
};

/// What partition() gives for a condition.
template <class T>
struct Partitioned {
  Array<T> values;       ///< those for which the condition holds, and then the others
  Array<int64_t> count;  ///< of rank 0: for how many it holds
};

/// What unique_counts() gives.
template <class T>
struct UniqueCounts {
  Array<T> values;        ///< the distinct values, ascending
  Array<int64_t> counts;  ///< how often each occurs
};

/// What unique_inverse() gives.
template <class T>
struct UniqueInverse {
  Array<T> values;                 ///< the distinct values, ascending
  Array<int64_t> inverse_indices;  ///< in the shape of the input: the position of each element in `values`
};

/// What unique_all() gives.
template <class T>
struct UniqueAll {
  Array<T> values;                 ///< the distinct values, ascending
  Array<int64_t> indices;          ///< the row-major position at which each first occurs
  Array<int64_t> inverse_indices;  ///< in the shape of the input: the position of each element in `values`
  Array<int64_t> counts;           ///< how often each occurs
};

/// @}

namespace detail {

/// How a function sizes its result: by waiting, unless it has been given the room.
struct Sizing {
  const char* operation;
  Location where;
  std::optional<AtMost> room = {};
};

/// Arrays, and how many entries of each count.
struct Selection {
  std::vector<ViewPtr> arrays;
  ViewPtr count;

  template <class T>
  [[nodiscard]] Array<T> array(size_t k = 0) const {
    return Array<T>(arrays[k]);
  }
  template <class Result>
  [[nodiscard]] Padded<Result> padded(Result result) const {
    return {std::move(result), Array<int64_t>(count)};
  }
  [[nodiscard]] std::vector<Array<int64_t>> positions() const { return {arrays.begin(), arrays.end()}; }
  template <class T>
  [[nodiscard]] UniqueAll<T> unique_all() const {
    return {array<T>(0), array<int64_t>(1), array<int64_t>(2), array<int64_t>(3)};
  }
};

/// What a function of the family of `unique` finds beside the values. Only `none` takes NaNs as equal.
enum class UniqueParts : uint8_t { none, values, counts, all };

/// With no axis, both operands are taken in row-major order.
ISOKERN_API Selection compress_axis(const FormulaPtr& condition, const FormulaPtr& values, std::optional<int64_t> axis,
                                    const Sizing& sizing);
ISOKERN_API Selection compress_structs(const FormulaPtr& condition, const ViewPtr& values, LeafList leaves,
                                       std::optional<int64_t> axis, const Sizing& sizing);
/// The row-major positions at which the condition holds, or else their coordinates.
ISOKERN_API Selection find_nonzero(const FormulaPtr& condition, bool is_flat, const Sizing& sizing);
/// The positions at which a condition of rank 1 holds, and then the others. `values` is the shape that they index.
ISOKERN_API Selection order_by_condition(const FormulaPtr& condition, const Shape& values, Location where);
/// The values; or those and the counts; or the members of UniqueAll.
ISOKERN_API Selection find_unique(const FormulaPtr& values, UniqueParts parts, const Sizing& sizing);
ISOKERN_API Selection repeat_by_counts(const FormulaPtr& values, const Expr<int64_t>& counts, int64_t axis,
                                       const Sizing& sizing);

template <ArrayLike X>
FormulaPtr condition_of(const X& x, Location where) {
  if constexpr (Boolean<ElementOf<X>>) {
    return formula_in(x, where);
  } else {
    const auto is_set = []<class T>(const Val<T>& value) { return value != Val<T>(); };
    return Access::formula(lift("nonzero", where, is_set, borrowed(x, where)));
  }
}

template <ArrayLike Condition, Takes X>
Selection compressed(const Condition& condition, const X& values, std::optional<int64_t> axis,
                     std::optional<AtMost> room, Location where) {
  using T = typename X::value_type;
  const Sizing sizing{"compress", where, room};
  if constexpr (Element<T>) {
    return compress_axis(condition_of(condition, where), formula_in(values, where), axis, sizing);
  } else {
    return compress_structs(condition_of(condition, where), Access::view(values, where), leaves_of<T>(), axis, sizing);
  }
}

template <ArrayLike X>
Selection unique_parts(const X& values, UniqueParts parts, std::optional<AtMost> room, Location where) {
  static_assert(!Complex<ElementOf<X>>, "isokern: complex numbers have no order; take abs or real first");
  return find_unique(formula_in(values, where), parts, {"unique", where, room});
}

}  // namespace detail

/// @addtogroup api_selection
/// @{

/// A new array of rank 1 with the elements of `values`, which may be structs, at which `condition` is not 0. Waits.
/// `condition` has the shape of `values`, or rank 1 and their size; anything else is a ShapeError.
template <detail::ArrayLike Condition, detail::Takes X, class T = typename X::value_type>
Array<T> compress(const Condition& condition, const X& values, Location where = Location::here()) {
  return detail::compressed(condition, values, {}, {}, where).template array<T>();
}

/// A new array with the slices of `values` along `axis` at which `condition` is not 0. Waits. Throws ShapeError unless
/// `condition` has rank 1 and the extent of the axis.
template <detail::ArrayLike Condition, detail::Takes X, class T = typename X::value_type>
Array<T> compress(const Condition& condition, const X& values, int64_t axis, Location where = Location::here()) {
  return detail::compressed(condition, values, axis, {}, where).template array<T>();
}

/// As `compress(condition, values)`, with no wait.
template <detail::ArrayLike Condition, detail::Takes X, class T = typename X::value_type>
Padded<Array<T>> compress(const Condition& condition, const X& values, AtMost room, Location where = Location::here()) {
  const detail::Selection kept = detail::compressed(condition, values, {}, room, where);
  return kept.padded(kept.array<T>());
}

/// As `compress(condition, values, axis)`, with no wait.
template <detail::ArrayLike Condition, detail::Takes X, class T = typename X::value_type>
Padded<Array<T>> compress(const Condition& condition, const X& values, int64_t axis, AtMost room,
                          Location where = Location::here()) {
  const detail::Selection kept = detail::compressed(condition, values, axis, room, where);
  return kept.padded(kept.array<T>());
}

/// Moves the slices of `values` along the first axis at which `condition` holds before the others. Both parts keep
/// their order. It does not wait. Throws ShapeError unless `condition` has rank 1 and the extent of that axis.
template <detail::ArrayLike Condition, detail::Takes X, class T = typename X::value_type>
[[nodiscard]] Partitioned<T> partition(const Condition& condition, const X& values, Location where = Location::here()) {
  static_assert(detail::Boolean<detail::ElementOf<Condition>>,
                "isokern: partition takes a bool condition and values, or values and one position");
  const detail::Selection order =
      detail::order_by_condition(detail::formula_in(condition, where), values.shape(), where);
  return {take(values, order.array<int64_t>(), 0, where), Array<int64_t>(order.count)};
}

/// A new array with the row-major positions of the elements that are not 0, ascending. Waits.
template <detail::ArrayLike X>
Array<int64_t> flatnonzero(const X& values, Location where = Location::here()) {
  return Array<int64_t>(
      detail::find_nonzero(detail::condition_of(values, where), true, {"flatnonzero", where}).arrays[0]);
}

/// As `flatnonzero(values)`, with no wait.
template <detail::ArrayLike X>
Padded<Array<int64_t>> flatnonzero(const X& values, AtMost room, Location where = Location::here()) {
  const detail::Selection found =
      detail::find_nonzero(detail::condition_of(values, where), true, {"flatnonzero", where, room});
  return found.padded(found.array<int64_t>());
}

/// For each axis, a new array with that coordinate of the elements that are not 0, in row-major order. Waits. Throws
/// ShapeError for rank 0.
template <detail::ArrayLike X>
std::vector<Array<int64_t>> nonzero(const X& values, Location where = Location::here()) {
  return detail::find_nonzero(detail::condition_of(values, where), false, {"nonzero", where}).positions();
}

/// As `nonzero(values)`, with no wait.
template <detail::ArrayLike X>
Padded<std::vector<Array<int64_t>>> nonzero(const X& values, AtMost room, Location where = Location::here()) {
  const detail::Selection found =
      detail::find_nonzero(detail::condition_of(values, where), false, {"nonzero", where, room});
  return found.padded(found.positions());
}

/// A new array of rank 1 with the distinct values, ascending. -0 equals +0, and all NaNs give one. Waits.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
[[nodiscard]] Array<T> unique(const X& values, Location where = Location::here()) {
  return detail::unique_parts(values, detail::UniqueParts::none, {}, where).template array<T>();
}

/// As `unique(values)`, with no wait.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
[[nodiscard]] Padded<Array<T>> unique(const X& values, AtMost room, Location where = Location::here()) {
  const detail::Selection found = detail::unique_parts(values, detail::UniqueParts::none, room, where);
  return found.padded(found.array<T>());
}

/// As `unique(values)`, but each NaN is distinct, as it is in unique_counts(), unique_inverse() and unique_all().
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Array<T> unique_values(const X& values, Location where = Location::here()) {
  return detail::unique_parts(values, detail::UniqueParts::values, {}, where).template array<T>();
}

/// The distinct values, and how often each occurs. Waits.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
UniqueCounts<T> unique_counts(const X& values, Location where = Location::here()) {
  const detail::Selection found = detail::unique_parts(values, detail::UniqueParts::counts, {}, where);
  return {found.array<T>(), found.array<int64_t>(1)};
}

/// The distinct values, with their first positions, the inverse and their counts. Waits.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
UniqueAll<T> unique_all(const X& values, Location where = Location::here()) {
  return detail::unique_parts(values, detail::UniqueParts::all, {}, where).template unique_all<T>();
}

/// As `unique_all(values)`, with no wait. The inverse has no padding.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Padded<UniqueAll<T>> unique_all(const X& values, AtMost room, Location where = Location::here()) {
  const detail::Selection found = detail::unique_parts(values, detail::UniqueParts::all, room, where);
  return found.padded(found.unique_all<T>());
}

/// The distinct values, and the indices with which take() makes the input from them. Waits.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
UniqueInverse<T> unique_inverse(const X& values, Location where = Location::here()) {
  const UniqueAll<T> all = unique_all(values, where);
  return {all.values, all.inverse_indices};
}

/// A new array in which slice `k` of `values` along `axis` stands `counts[k]` times. Waits. Throws ShapeError unless
/// `counts` broadcasts to the extent of the axis, and KernelError for a negative one.
template <detail::ArrayLike X, detail::IndexArray Counts, class T = detail::ElementOf<X>>
Array<T> repeat(const X& values, const Counts& counts, int64_t axis, Location where = Location::here()) {
  return detail::repeat_by_counts(detail::formula_in(values, where), detail::as_positions(counts, where), axis,
                                  {"repeat", where})
      .template array<T>();
}

/// As `repeat(values, counts, 0)`, for all elements in row-major order.
template <detail::ArrayLike X, detail::IndexArray Counts>
auto repeat(const X& values, const Counts& counts, Location where = Location::here()) {
  return repeat(detail::borrowed(values, where).reshape(values.size()), counts, 0, where);
}

/// As `repeat(values, counts, axis)`, with no wait.
template <detail::ArrayLike X, detail::IndexArray Counts, class T = detail::ElementOf<X>>
Padded<Array<T>> repeat(const X& values, const Counts& counts, int64_t axis, AtMost room,
                        Location where = Location::here()) {
  const detail::Selection made = detail::repeat_by_counts(
      detail::formula_in(values, where), detail::as_positions(counts, where), axis, {"repeat", where, room});
  return made.padded(made.array<T>());
}

/// As `repeat(values, counts)`, with no wait.
template <detail::ArrayLike X, detail::IndexArray Counts>
auto repeat(const X& values, const Counts& counts, AtMost room, Location where = Location::here()) {
  return repeat(detail::borrowed(values, where).reshape(values.size()), counts, 0, room, where);
}

/// @}

}  // namespace isokern
