#include "core/runtime/variants/plan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/compiler/emit/shuffles.hpp"
#include "core/compiler/schedule/size_classes.hpp"
#include "core/runtime/variants/records.hpp"

namespace isokern::detail {
namespace {

// Multiplies with wrap-around. A launch may be larger than an array that it indexes, and then a stride that is never
// used can overflow.
int64_t times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

bool is_narrow(const View& view, Type type) {
  return view.shape.size() <= ir::narrow_limit && view.high - view.low <= ir::narrow_limit * ir::bytes(type) &&
         (view.shape.size() > 0 || std::ranges::all_of(view.shape, [](int64_t n) { return n <= ir::narrow_limit; }));
}

/// Whether every item's own element exists.
bool covers(const View& view, const ir::AccessPattern& pattern, const Shape& shape) {
  if (pattern.linear) return view.shape.size() >= shape.size();
  for (size_t d = 0; d < pattern.axes.size(); ++d) {
    if (view.shape[d] < shape[pattern.axes[d]]) return false;
  }
  return true;
}

/// Whether the pattern's offset is affine in the item's coordinates. If so, it sets the stride along each launch axis.
bool affine_strides(const View& view, const ir::AccessPattern& pattern, const Shape& shape,
                    std::span<int64_t> strides) {
  if (!pattern.direct || (pattern.speculative && !covers(view, pattern, shape))) return false;
  if (!pattern.linear) {
    for (size_t d = 0; d < pattern.axes.size(); ++d) {
      if (view.shape[d] > 1) strides[static_cast<size_t>(pattern.axes[d])] += view.strides[d];
    }
  } else if (view.flat.size() == 1) {
    int64_t stride = view.flat[0].stride;
    for (size_t d = strides.size(); d-- > 0; stride = times(stride, shape[d])) strides[d] = stride;
  } else if (view.shape == shape) {
    std::ranges::copy(view.strides, strides.begin());
  } else {
    return false;
  }
  return true;
}

/// Whether the rows are as short as a record, and lie back to back.
bool has_short_rows(const View& view) {
  constexpr int64_t max_record_bytes = 64;
  const size_t last = view.strides.size() - 1;
  const int64_t length = view.shape[last];
  return view.shape.size() > length && length > 1 && length <= max_record_bytes / view.item_size &&
         view.unit == view.item_size && view.strides[last] == 1 && view.strides[last - 1] == length;
}

/// Compiles in a short stride of a large array, so that a CPU moves whole vectors and shuffles them: that of every
/// second element, of one colour of an image, of short rows, or the 0 of a broadcast.
void find_short_stride(const View& view, std::span<const Dimension> dimensions, ir::PatternLayout& pattern) {
  constexpr int64_t min_elements = 1 << 12;
  if (view.shape.size() <= min_elements) return;
  int64_t least = 0;  // only a broadcast along the innermost axis matters
  for (size_t axis = dimensions.size(); axis-- > 0;) {
    const auto [extent, stride] = dimensions[axis];
    if (extent > 1 && stride != 1) {
      if (stride < least || stride > ir::max_shuffled_step) return;
      pattern.known_axis = static_cast<int>(axis);
      pattern.known_stride = static_cast<int>(stride);
      return;
    }
    if (extent > 1) least = 2;
  }
}

void list_axes(const View& view, std::vector<Dimension>& dimensions) {
  dimensions.clear();
  for (size_t d = 0; d < view.strides.size(); ++d) dimensions.push_back({view.shape[d], view.strides[d]});
}

}  // namespace

void Plan::start(const Request& request) {
  shape_args.assign(ir::shape_arg::shape(0), 0);
  shape_args.insert(shape_args.end(), request.shape.begin(), request.shape.end());
  order_.resize(static_cast<size_t>(request.shape.rank()));
  std::iota(order_.begin(), order_.end(), 0);
  layout.axes.clear();
  layout = {.axes = std::move(layout.axes), .patterns = std::move(layout.patterns), .arrays = std::move(layout.arrays)};
  layout.patterns.assign(request.patterns.all.size(), {});
  layout.arrays.assign(request.recording.arrays.size(), {});
  overlaps.find(request.recording.arrays, request.kernel.arrays, request.target.has_addresses);
}

void Plan::specialize(const Request& request) {
  start(request);
  layout.narrow = request.shape.size() * std::max(request.kernel.group_size, 1) <= ir::narrow_limit;
  for (size_t k = 0; k < layout.arrays.size(); ++k) {
    const View& view = *request.recording.arrays[k].view;
    layout.narrow = layout.narrow && is_narrow(view, request.kernel.arrays[k].type);
    layout.arrays[k].aliased = overlaps.aliased(k);
    layout.arrays[k].may_drop_atomics = request.target.drops_host_atomics && view.residence == Residence::host;
    layout.arrays[k].aligned =
        request.target.model == ir::Target::Model::threads && request.address(k) % ir::wide_bytes == 0;
  }
  find_members(request, overlaps, layout.arrays);
  const uint64_t needed_axes = find_affine(request);
  if (is_large(request)) order_axes(request);
  collapse(request, needed_axes);
  for (size_t pattern = 0; pattern < layout.patterns.size(); ++pattern) add_pattern(request, pattern);
  classify_size(request, shape_args, layout);
}

/// Finds the affine patterns and their strides. Returns a bit for each launch axis whose coordinate is needed.
uint64_t Plan::find_affine(const Request& request) {
  const auto rank = static_cast<size_t>(request.shape.rank());
  uint64_t needed_axes = request.patterns.needed_axes;
  affine_strides_.assign(layout.patterns.size() * rank, 0);
  for (size_t k = 0; k < layout.patterns.size(); ++k) {
    const ir::AccessPattern& pattern = request.patterns.all[k];
    layout.patterns[k].is_affine = affine_strides(*request.recording.arrays[pattern.array].view, pattern, request.shape,
                                                  std::span(affine_strides_).subspan(k * rank, rank));
    if (layout.patterns[k].is_affine) continue;
    for (const int axis : pattern.axes) needed_axes |= uint64_t{1} << axis;
  }
  return needed_axes;
}

/// Sorts the launch axes by the strides of the main output. Items are independent, so that is allowed unless the kernel
/// needs their numbers.
void Plan::order_axes(const Request& request) {
  const ir::AccessPatterns& patterns = request.patterns;
  if (patterns.needs_item || patterns.first_stored < 0) return;
  for (size_t k = 0; k < patterns.all.size(); ++k) {
    // Nothing tells which order suits a pattern that is not affine. Any order suits a look-up table.
    const bool is_table = !patterns.all[k].direct && request.kernel.arrays[patterns.all[k].array].rank <= 1;
    if (!layout.patterns[k].is_affine && !is_table) return;
  }
  const size_t main_output = patterns.first_of(static_cast<size_t>(patterns.first_stored));
  const auto strides = affine_strides_.begin() + static_cast<ptrdiff_t>(main_output) * request.shape.rank();
  if (std::ranges::any_of(order_, [&](int axis) { return strides[axis] == 0 && request.shape[axis] > 1; })) return;
  std::ranges::sort(order_, std::greater(), [&](int axis) {
    const auto stride = static_cast<uint64_t>(strides[axis]);
    return std::pair(stride == 0 ? UINT64_MAX : std::min(stride, 0 - stride), -axis);
  });
}

/// Merges neighbouring axes wherever every access pattern steps over both as if they were one.
void Plan::collapse(const Request& request, uint64_t needed_axes) {
  const int rank = request.shape.rank();
  const auto continues = [&](int outer, int inner) {
    for (auto strides = affine_strides_.begin(); strides != affine_strides_.end(); strides += rank) {
      if (strides[outer] != times(strides[inner], request.shape[inner])) return false;
    }
    return true;
  };

  innermost_.clear();
  for (const int axis : order_) {
    const int64_t extent = request.shape[axis];
    const bool needed = (needed_axes >> axis & 1) != 0;
    if (!needed && extent == 1) continue;
    if (!needed && !innermost_.empty() && layout.axes.back() == ir::LayoutKey::merged &&
        continues(innermost_.back(), axis)) {
      shape_args.back() *= extent;
      innermost_.back() = axis;
    } else {
      layout.axes.push_back(needed ? axis : ir::LayoutKey::merged);
      shape_args.push_back(extent);
      innermost_.push_back(axis);
    }
  }
  if (innermost_.empty()) {
    layout.axes.push_back(ir::LayoutKey::merged);
    shape_args.push_back(1);
  }
  shape_args.resize(shape_args.size() + layout.axes.size());  // the tiles along each axis, which dispatch sets
}

void Plan::add_pattern(const Request& request, size_t pattern) {
  const ir::AccessPattern& source = request.patterns.all[pattern];
  const View& view = *request.recording.arrays[source.array].view;
  ir::PatternLayout& result = layout.patterns[pattern];
  if (result.is_affine) {
    const auto strides = affine_strides_.begin() + static_cast<ptrdiff_t>(pattern) * request.shape.rank();
    dimensions_.resize(layout.axes.size());
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      dimensions_[d] = {shape_args[ir::shape_arg::collapsed(request.shape.rank(), d)],
                        innermost_.empty() ? 0 : strides[innermost_[d]]};
    }
  } else if (source.linear) {
    dimensions_ = view.flat;
  } else {
    list_axes(view, dimensions_);
  }

  const int first_member = layout.arrays[source.array].member.first;
  result.aligned = layout.arrays[first_member < 0 ? source.array : static_cast<size_t>(first_member)].aligned;
  if (source.picks_members && first_member < 0 && has_short_rows(view))
    result.record = static_cast<int>(dimensions_.back().extent);
  for (size_t d = 0; d < dimensions_.size(); ++d) {
    const bool last = d + 1 == dimensions_.size();
    if (result.record > 0 && d + 2 == dimensions_.size()) continue;
    auto& [extent, stride] = dimensions_[d];
    if (extent <= 1) stride = last ? 1 : 0;  // it is never used, so give it the most common class
    if (stride == 1) result.unit_axes |= uint64_t{1} << d;
    if (stride == 0 && last) result.is_broadcast = true;
    if (stride != 1 && times(stride, view.unit) % ir::wide_bytes != 0) result.aligned = false;
  }
  const ir::RecordMember& member = layout.arrays[source.array].member;
  if (member.first < 0 || dimensions_.empty()) {
    if (request.target.model == ir::Target::Model::loops) find_short_stride(view, dimensions_, result);
    return add_shape_args(result, view);
  }

  // The members of records share their strides and extents.
  if (dimensions_.back().stride == member.record) {
    result.known_stride = member.record;
    result.known_axis = static_cast<int>(dimensions_.size()) - 1;
  }
  for (size_t k = 0; k < pattern; ++k) {
    const ir::AccessPattern& other = request.patterns.all[k];
    if (layout.arrays[other.array].member.first != member.first || layout.patterns[k].is_affine != result.is_affine ||
        other.linear != source.linear || other.axes != source.axes)
      continue;
    result = layout.patterns[k];
    return;
  }
  add_shape_args(result, view);
}

void Plan::add_shape_args(ir::PatternLayout& pattern, const View& view) {
  pattern.rank = static_cast<uint8_t>(dimensions_.size());
  pattern.first_arg = static_cast<uint32_t>(shape_args.size());
  for (const Dimension& dimension : dimensions_) shape_args.push_back(dimension.stride);
  if (pattern.is_affine) return;
  for (const Dimension& dimension : dimensions_) shape_args.push_back(dimension.extent);
  shape_args.push_back(view.shape.size());
}

void Plan::generalize(const Request& request) {
  start(request);
  collapse(request, ~uint64_t{0});
  for (size_t pattern = 0; pattern < layout.patterns.size(); ++pattern) {
    const View& view = *request.recording.arrays[request.patterns.all[pattern].array].view;
    list_axes(view, dimensions_);
    if (dimensions_.empty() && request.patterns.all[pattern].linear) dimensions_ = view.flat;
    add_shape_args(layout.patterns[pattern], view);
  }
}

}  // namespace isokern::detail
