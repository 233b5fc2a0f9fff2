// The axes and shapes of a reduction, checked and resolved from the user's arguments.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <isokern/reduce.hpp>

#include "core/support/fail.hpp"

namespace isokern::detail {

Reduction::Reduction(const char* name, const Shape& of, const Axes& axes, KeepDims keep, Location at)
    : operation(name), where(at), input(of) {
  std::bitset<max_rank> chosen(axes.all ? UINT64_MAX : 0);
  for (const int64_t axis : axes.list.values) {
    const auto resolved = static_cast<size_t>(resolve_axis(name, axis, of.rank(), at));
    if (chosen[resolved]) {
      fail<ShapeError>(at, "{}: expected each axis of {} at most once, got ({})", name, to_string(of),
                       fmt::join(axes.list.values, ", "));
    }
    chosen[resolved] = true;
  }
  const auto rank = static_cast<size_t>(of.rank());
  std::array<int64_t, max_rank> with_ones;
  std::array<int64_t, max_rank> without;
  std::array<int64_t, max_rank> extents;
  reduced.reserve(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    with_ones[axis] = chosen[axis] ? 1 : of[axis];
    (chosen[axis] ? extents[reduced.size()] : without[axis - reduced.size()]) = of[axis];
    if (chosen[axis]) reduced.push_back(static_cast<int64_t>(axis));
  }
  count = Shape(std::span(extents).first(reduced.size()), at).size();
  kept = Shape(std::span(with_ones).first(rank), at);
  const bool keeps = keep == KeepDims::yes || axes.keep == KeepDims::yes;
  result = keeps ? kept : Shape(std::span(without).first(rank - reduced.size()), at);
}

void Reduction::require_values() const {
  if (count > 0) return;
  const int64_t axis = *std::ranges::find(reduced, 0, [&](int64_t each) { return input[each]; });
  fail<ShapeError>(
      where,
      "{}: expected at least one value, but the shape {} is empty along axis {}; test its size() first, or use "
      "ik::reduce, which takes an initial value",
      operation, to_string(input), axis);
}

void require_equal_shapes(const char* operation, const Shape& a, const Shape& b, Location where) {
  if (a != b)
    fail<ShapeError>(where, "{}: expected equal shapes, got {} and {}; for matrices use ik::matmul", operation,
                     to_string(a), to_string(b));
}

}  // namespace isokern::detail
