// Views of views. None of these touches an element, except a reshape that has to copy.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "core/array/elements.hpp"
#include "core/device/view.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// A mutable copy of a view's extents and strides, from which `finish` makes a new view.
struct Axes {
  explicit Axes(const View& view) : extents(view.shape.begin(), view.shape.end()), geometry(view) {}

  void advance(size_t axis, int64_t steps) {
    if (geometry.shape.size() > 0) geometry.offset += steps * geometry.strides[axis] * geometry.unit;
  }

  ViewPtr finish() {
    geometry.shape = Shape(extents);
    return make_view(std::move(geometry));
  }

  std::vector<int64_t> extents;
  Geometry geometry;
};

size_t axis_of(const char* operation, const View& view, int64_t axis, Location where) {
  return static_cast<size_t>(resolve_axis(operation, axis, view.shape.rank(), where));
}

/// The strides that give `view` another shape, if there are any: the new axes must subdivide its flat dimensions.
std::optional<std::vector<int64_t>> reshaped_strides(const View& view, const Shape& shape) {
  std::vector<int64_t> strides = row_major_strides(shape);
  if (view.contiguous()) return strides;

  auto next = view.flat.rbegin();
  Dimension rest = *next++;
  for (size_t axis = strides.size(); axis-- > 0;) {
    const int64_t extent = shape[axis];
    if (rest.extent == 1 && extent > 1) rest = *next++;
    if (rest.extent % extent != 0) return std::nullopt;
    strides[axis] = rest.stride;
    rest.extent /= extent;
    if (rest.extent > 1) rest.stride *= extent;
  }
  return strides;
}

int64_t clamp_bound(int64_t bound, int64_t extent, bool backward) {
  if (bound < 0) bound += extent;
  return backward ? std::clamp<int64_t>(bound, -1, extent - 1) : std::clamp<int64_t>(bound, 0, extent);
}

}  // namespace

void require_same_size(const Shape& from, const Shape& to, Location where) {
  if (from.size() == to.size()) return;
  fail<ShapeError>(where, "reshape: {} has {} elements, but {} has {}", to_string(from), from.size(), to_string(to),
                   to.size());
}

ViewPtr reshape_in_place(const View& view, const Shape& shape) {
  std::optional<std::vector<int64_t>> strides = reshaped_strides(view, shape);
  if (!strides) return nullptr;
  Geometry geometry = view;
  geometry.shape = shape;
  geometry.strides = std::move(*strides);
  return make_view(std::move(geometry));
}

ViewPtr reshape(const ViewPtr& view, const Shape& shape, Location where) {
  require_same_size(view->shape, shape, where);
  if (ViewPtr same = reshape_in_place(*view, shape)) return same;
  Geometry geometry = *reshape_in_place(*duplicate(view, where), shape);
  geometry.read_only = "a reshape that had to copy, so a write would not reach the original";
  return make_view(std::move(geometry));
}

ViewPtr permute(const View& view, const std::vector<int64_t>& axes, Location where) {
  Axes result(view);
  std::vector<bool> seen(result.extents.size());
  const auto refuse = [&] {
    fail<ShapeError>(where, "permute: expected each of the {} axes of {} once, got ({})", seen.size(),
                     to_string(view.shape), fmt::join(axes, ", "));
  };
  if (axes.size() != seen.size()) refuse();
  for (size_t to = 0; to < axes.size(); ++to) {
    const size_t from = axis_of("permute", view, axes[to], where);
    if (seen[from]) refuse();
    seen[from] = true;
    result.extents[to] = view.shape[from];
    result.geometry.strides[to] = view.strides[from];
  }
  return result.finish();
}

ViewPtr transpose(const View& view) {
  Axes result(view);
  std::ranges::reverse(result.extents);
  std::ranges::reverse(result.geometry.strides);
  return result.finish();
}

ViewPtr flip(const View& view, int64_t axis, Location where) {
  const size_t along = axis_of("flip", view, axis, where);
  Axes result(view);
  result.advance(along, result.extents[along] - 1);
  result.geometry.strides[along] *= -1;
  return result.finish();
}

ViewPtr broadcast_to(const View& view, const Shape& shape, Location where) {
  Geometry geometry = view;
  geometry.shape = shape;
  geometry.strides.assign(static_cast<size_t>(shape.rank()), 0);
  geometry.read_only = "a broadcast view, in which many elements are one";
  for (int back = 1; back <= view.shape.rank(); ++back) {
    if (back <= shape.rank() && view.shape[-back] == shape[-back]) {
      geometry.strides.end()[-back] = view.strides.end()[-back];
    } else if (back > shape.rank() || view.shape[-back] != 1) {
      fail<ShapeError>(where,
                       "broadcast_to: {} does not broadcast to {}; counted from the end, each extent must be 1 or "
                       "equal to the target's",
                       to_string(view.shape), to_string(shape));
    }
  }
  return make_view(std::move(geometry));
}

ViewPtr slice(const View& view, int64_t axis, int64_t start, int64_t stop, int64_t step, Location where) {
  const size_t along = axis_of("slice", view, axis, where);
  if (step == 0) fail<ShapeError>(where, "slice: expected a step other than 0");
  Axes result(view);
  int64_t& extent = result.extents[along];
  start = clamp_bound(start, extent, step < 0);
  stop = clamp_bound(stop, extent, step < 0);
  const bool any = step < 0 ? stop < start : start < stop;
  extent = any ? (stop - start + (step < 0 ? 1 : -1)) / step + 1 : 0;
  if (any) result.advance(along, start);
  if (extent > 1) result.geometry.strides[along] *= step;
  return result.finish();
}

ViewPtr at(const View& view, int64_t axis, int64_t index, Location where) {
  const size_t along = axis_of("at", view, axis, where);
  Axes result(view);
  const int64_t extent = result.extents[along];
  if (index < -extent || index >= extent) {
    fail<ShapeError>(where, "at: index {} is out of range for axis {} of {}", index, axis, to_string(view.shape));
  }
  result.advance(along, index < 0 ? index + extent : index);
  result.extents.erase(result.extents.begin() + static_cast<ptrdiff_t>(along));
  result.geometry.strides.erase(result.geometry.strides.begin() + static_cast<ptrdiff_t>(along));
  return result.finish();
}

}  // namespace isokern::detail
