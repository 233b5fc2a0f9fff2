// Views of the parts of elements: a member of a struct, or the words of an element.
#include <numeric>

#include "core/array/elements.hpp"
#include "core/device/device_state.hpp"
#include "core/device/view.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

void change_unit(Geometry& geometry, int unit) {
  for (int64_t& stride : geometry.strides) stride *= geometry.unit / unit;
  geometry.unit = unit;
}

/// The address of the view's first element, for finding its alignment. On a device without addresses it is the offset,
/// since a buffer starts aligned.
int64_t first_address(const View& view) {
  return view.offset + (view.device->target().has_addresses ? reinterpret_cast<intptr_t>(view.memory.get()) : 0);
}

}  // namespace

ViewPtr field(const View& view, const MemberLayout& member, bool for_kernels, Location where) {
  const int unit = std::gcd(view.unit, member.item_size);
  if (for_kernels && (unit % member.alignment != 0 || (first_address(view) + member.offset) % member.alignment != 0)) {
    fail<ShapeError>(where,
                     "field: a member that needs an alignment of {} is at byte {} of structs that are {} bytes apart; "
                     "do not pack the struct",
                     member.alignment, member.offset, view.unit);
  }
  Geometry geometry = view;
  change_unit(geometry, unit);
  geometry.item_size = member.item_size;
  if (view.shape.size() > 0) geometry.offset += member.offset;

  std::vector<int64_t> extents(view.shape.begin(), view.shape.end());
  extents.insert(extents.end(), member.extents.begin(), member.extents.end());
  geometry.shape = Shape(extents, where);
  for (const int64_t stride : row_major_strides(Shape(member.extents))) {
    geometry.strides.push_back(stride * member.item_size / unit);
  }
  return make_view(std::move(geometry));
}

ViewPtr leaf_view(const View& view, const Leaf& leaf, Location where) {
  const std::scoped_lock lock(view.leaves.mutex);
  const int size = ir::bytes(leaf.type);
  for (const auto& [offset, known] : view.leaves.known) {
    if (offset == leaf.offset && known->item_size == size) return known;
  }
  const MemberLayout member{leaf.offset, size, ir::bytes(ir::part_of(leaf.type)), {}};
  return view.leaves.known.emplace_back(leaf.offset, field(view, member, true, where)).second;
}

int word_size(const View& view) {
  return static_cast<int>(std::gcd<int64_t>(std::gcd(view.unit, 8), first_address(view) % 8));
}

ViewPtr as_words(const ViewPtr& view, int word_size) {
  if (view->item_size == word_size) return view;
  // The flat dimensions, of which there are at most 63, leave room for one more axis.
  Geometry geometry = *view;
  std::vector<int64_t> extents;
  geometry.strides.clear();
  for (const Dimension& dimension : view->flat) {
    extents.push_back(dimension.extent);
    geometry.strides.push_back(dimension.stride);
  }
  change_unit(geometry, word_size);
  extents.push_back(view->item_size / word_size);
  geometry.strides.push_back(1);
  geometry.shape = Shape(extents);
  geometry.item_size = word_size;
  return make_view(std::move(geometry));
}

}  // namespace isokern::detail
