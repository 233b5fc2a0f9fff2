// The operations of mpi::Box: growing it, shifting it, and taking its part of an array.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <isokern/mpi/decomposition.hpp>

#include "mpi/blocks.hpp"

namespace isokern::mpi {
namespace {

void check_rank(const Box& box, const detail::Call& call) {
  if (box.offset.size() == static_cast<size_t>(box.shape.rank())) return;
  call.fail<ShapeError>("shape {} needs an offset of {} coordinates, but got {}", to_string(box.shape),
                        box.shape.rank(), box.offset.size());
}

int64_t sum(int64_t a, int64_t b, const detail::Call& call) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) call.fail<ShapeError>("{} + {} does not fit int64_t", a, b);
  return result;
}

}  // namespace

Box Box::grown(const detail::PerAxis<int64_t>& cells, Location where) const {
  const detail::Call call{"Box::grown", where};
  check_rank(*this, call);
  const std::vector<int64_t> widths = detail::per_axis(cells, "cells", shape, call);
  std::vector<int64_t> first = offset;
  std::vector<int64_t> extents(shape.begin(), shape.end());
  for (size_t d = 0; d < widths.size(); ++d) {
    extents[d] = sum(extents[d], sum(widths[d], widths[d], call), call);
    first[d] = sum(first[d], -widths[d], call);
  }
  return {first, Shape(extents, where)};
}

Box Box::shifted(int64_t axis, int64_t cells, Location where) const {
  const detail::Call call{"Box::shifted", where};
  check_rank(*this, call);
  Box box = *this;
  int64_t& first = box.offset[static_cast<size_t>(detail::resolve_axis(call.operation, axis, shape.rank(), where))];
  first = sum(first, cells, call);
  return box;
}

}  // namespace isokern::mpi

isokern::detail::ViewPtr isokern::detail::part_of(const ViewPtr& view, const Box& box, Location where) {
  const Call call{"Box::of", where};
  mpi::check_rank(box, call);
  const auto& [offset, shape] = box;
  const Shape& whole = shape_of(*view);
  bool is_inside = whole.rank() == shape.rank();
  for (size_t d = 0; is_inside && d < offset.size(); ++d)
    is_inside = offset[d] >= 0 && offset[d] <= whole[d] - shape[d];
  if (!is_inside) {
    call.fail<ShapeError>("a box of shape {} at ({}) does not lie inside an array of shape {}", to_string(shape),
                          fmt::join(offset, ", "), to_string(whole));
  }
  ViewPtr part = view;
  for (size_t d = 0; d < offset.size(); ++d) {
    if (shape[d] == whole[d]) continue;
    part = slice(*part, static_cast<int64_t>(d), offset[d], offset[d] + shape[d], 1, where);
  }
  return part;
}
