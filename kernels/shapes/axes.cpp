// The shapes and orders of axes that the views of manipulation.hpp have, and tensordot, which is a matmul of views.
#include <fmt/ranges.h>

#include <isokern/contraction.hpp>

#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

bool has_axis(const std::vector<int64_t>& axes, int64_t axis) { return std::ranges::count(axes, axis) > 0; }

std::vector<int64_t> other_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int64_t> others;
  for (int axis = 0; axis < rank; ++axis) {
    if (!has_axis(axes, axis)) others.push_back(axis);
  }
  return others;
}

std::vector<int64_t> extents_along(const Shape& shape, const std::vector<int64_t>& axes) {
  return several(int(axes.size()), [&](int k) { return shape[axes[size_t(k)]]; });
}

}  // namespace

std::vector<int64_t> resolve_axes(const char* operation, const Integers& axes, int rank, Location where) {
  std::vector<int64_t> resolved;
  for (const int64_t axis : axes.values) {
    const int own = resolve_axis(operation, axis, rank, where);
    if (has_axis(resolved, own))
      fail<ShapeError>(where, "{}: expected each axis at most once, got ({})", operation, fmt::join(axes.values, ", "));
    resolved.push_back(own);
  }
  return resolved;
}

Shape squeezed(const Shape& shape, const Integers* axes, Location where) {
  std::vector<int64_t> dropped;
  if (axes != nullptr) dropped = resolve_axes("squeeze", *axes, shape.rank(), where);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes == nullptr && shape[axis] == 1) dropped.push_back(axis);
    if (shape[axis] != 1 && has_axis(dropped, axis))
      fail<ShapeError>(where, "squeeze: axis {} of {} does not have the extent 1", axis, to_string(shape));
  }
  return {extents_along(shape, other_axes(dropped, shape.rank())), where};
}

Shape expanded(const char* operation, const Shape& shape, const Integers& axes, Location where) {
  check_rank(operation, shape.rank() + std::ssize(axes.values), where);
  const int rank = shape.rank() + static_cast<int>(axes.values.size());
  const std::vector<int64_t> added = resolve_axes(operation, axes, rank, where);
  const int64_t* next = shape.begin();
  return {several(rank, [&](int axis) { return has_axis(added, axis) ? 1 : *next++; }), where};
}

std::vector<int64_t> moved_axes(const char* operation, int rank, const Integers& from, const Integers& to,
                                Location where) {
  if (from.values.size() != to.values.size()) {
    fail<ShapeError>(where, "{}: expected a position for each of the axes ({}), got ({})", operation,
                     fmt::join(from.values, ", "), fmt::join(to.values, ", "));
  }
  const std::vector<int64_t> moved = resolve_axes(operation, from, rank, where);
  const std::vector<int64_t> places = resolve_axes(operation, to, rank, where);
  const std::vector<int64_t> others = other_axes(moved, rank);
  auto next = others.begin();
  return several(rank, [&](int axis) {
    const auto place = std::ranges::find(places, axis);
    return place != places.end() ? moved[size_t(place - places.begin())] : *next++;
  });
}

Shape common_shape(std::span<const Shape> shapes, Location where) {
  std::vector<int64_t> extents;
  for (const Shape& shape : shapes) {
    const Shape before(extents, where);
    if (shape.rank() > before.rank()) extents.insert(extents.begin(), size_t(shape.rank() - before.rank()), 1);
    for (int back = 1; back <= shape.rank(); ++back) {
      int64_t& extent = extents.end()[-back];
      if (extent == 1) extent = shape[-back];
      if (shape[-back] != extent && shape[-back] != 1) {
        fail<ShapeError>(where,
                         "the shapes {} and {} do not broadcast; counted from the end, extents must be equal or 1",
                         to_string(before), to_string(shape));
      }
    }
  }
  return {extents, where};
}

void require_stackable(const Shape& first, const Shape& other, Location where) {
  if (first != other)
    fail<ShapeError>(where, "stack: expected equal shapes, got {} and {}", to_string(first), to_string(other));
}

void require_matrices(const char* operation, const Shape& shape, Location where) {
  if (shape.rank() < 2)
    fail<ShapeError>(where, "{}: expected a rank of 2 or more, got {}", operation, to_string(shape));
}

void require_equal_lengths(const Shape& a, const Shape& b, Location where) {
  if (a[-1] != b[-1]) fail<ShapeError>(where, "vecdot: expected vectors of one length, got {} and {}", a[-1], b[-1]);
}

std::array<std::vector<int64_t>, 2> meeting_axes(const Shape& a, const Shape& b, int64_t count, Location where) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    fail<ShapeError>(where, "tensordot: expected 0 to {} axes for {} and {}, got {}", std::min(a.rank(), b.rank()),
                     to_string(a), to_string(b), count);
  }
  return {several(int(count), [&](int k) { return k - count; }), several(int(count), [](int k) { return int64_t{k}; })};
}

ViewPtr contract(const FormulaPtr& a, const FormulaPtr& b, const Integers& of_a, const Integers& of_b, Location where) {
  const std::vector<int64_t> inner_a = resolve_axes("tensordot", of_a, a->shape.rank(), where);
  const std::vector<int64_t> inner_b = resolve_axes("tensordot", of_b, b->shape.rank(), where);
  if (extents_along(a->shape, inner_a) != extents_along(b->shape, inner_b)) {
    fail<ShapeError>(where, "tensordot: the axes ({}) of {} and ({}) of {} do not have equal extents",
                     fmt::join(of_a.values, ", "), to_string(a->shape), fmt::join(of_b.values, ", "),
                     to_string(b->shape));
  }
  const auto as_matrix = [&](const FormulaPtr& x, std::vector<int64_t> rows, const std::vector<int64_t>& columns) {
    const Shape shape{Shape(extents_along(x->shape, rows)).size(), Shape(extents_along(x->shape, columns)).size()};
    rows.insert(rows.end(), columns.begin(), columns.end());
    return reshape(permuted(x, rows, where), shape, where);
  };
  const std::vector<int64_t> outer_a = other_axes(inner_a, a->shape.rank());
  const std::vector<int64_t> outer_b = other_axes(inner_b, b->shape.rank());
  std::vector<int64_t> extents = extents_along(a->shape, outer_a);
  std::ranges::copy(extents_along(b->shape, outer_b), std::back_inserter(extents));
  const Shape result(extents, where);
  return reshape(multiply(as_matrix(a, outer_a, inner_a), as_matrix(b, inner_b, outer_b), where), result, where);
}

}  // namespace isokern::detail
