#include "core/runtime/plan.hpp"

#include <algorithm>
#include <bit>

namespace isokern::detail {
namespace {

// A launch may be larger than an array that it walks, and then a stride that is never used can wrap.
int64_t times(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

bool is_narrow(const View& view, Type type) {
  return view.shape.size() <= ir::narrow_limit && view.high - view.low <= ir::narrow_limit * ir::bytes(type) &&
         (view.shape.size() > 0 || std::ranges::all_of(view.shape, [](int64_t n) { return n <= ir::narrow_limit; }));
}

/// Whether every item's own element exists.
bool covers(const View& view, const ir::Route& route, const Shape& shape) {
  if (route.linear) return view.shape.size() >= shape.size();
  for (size_t d = 0; d < route.axes.size(); ++d) {
    if (view.shape[d] < shape[route.axes[d]]) return false;
  }
  return true;
}

/// Sets the route's stride along each launch axis, if its offset is linear in the item's coordinates.
bool walk(const View& view, const ir::Route& route, const Shape& shape, std::span<int64_t> strides) {
  if (!route.direct || (route.speculative && !covers(view, route, shape))) return false;
  if (!route.linear) {
    for (size_t d = 0; d < route.axes.size(); ++d) {
      if (view.shape[d] > 1) strides[static_cast<size_t>(route.axes[d])] += view.strides[d];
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

void list_axes(const View& view, std::vector<Dimension>& dimensions) {
  dimensions.clear();
  for (size_t d = 0; d < view.strides.size(); ++d) dimensions.push_back({view.shape[d], view.strides[d]});
}

}  // namespace

void Plan::start(const Request& request) {
  facts.assign(ir::fact::shape(0), 0);
  facts.insert(facts.end(), request.shape.begin(), request.shape.end());
  layout.axes.clear();
  layout.turned_axis = -1;
  layout.writes_turned = false;
  layout.routes.assign(request.routes.all.size(), {});
  layout.arrays.assign(request.recording.arrays.size(), {});
  overlaps.find(request.recording.arrays, request.kernel.arrays, request.target.has_addresses);
}

void Plan::specialize(const Request& request) {
  start(request);
  layout.narrow = request.shape.size() * std::max(request.kernel.group_size, 1) <= ir::narrow_limit;
  for (size_t k = 0; k < layout.arrays.size(); ++k) {
    const View& view = *request.recording.arrays[k].view;
    const uintptr_t base = request.target.has_addresses ? reinterpret_cast<uintptr_t>(view.memory.get()) : 0;
    layout.narrow = layout.narrow && is_narrow(view, request.kernel.arrays[k].type);
    layout.arrays[k].aliased = overlaps.aliased(k);
    layout.arrays[k].aligned = request.target.model == ir::Target::Model::threads &&
                               (base + static_cast<uintptr_t>(view.offset)) % ir::wide_bytes == 0;
  }
  collapse(request, find_walks(request));
  for (size_t route = 0; route < layout.routes.size(); ++route) add_route(request, route);
  find_turn(request);
}

/// An array that is written has the first say. Half a tile along each axis keeps threads no more than items.
void Plan::find_turn(const Request& request) {
  constexpr int64_t fits_in_cache = 1 << 12;
  const size_t last = layout.axes.size() - 1;
  const auto is_long = [&](size_t axis) {
    return facts[ir::fact::collapsed(request.shape.rank(), axis)] >= ir::tile_side / 2;
  };
  if (last == 0 || request.kernel.group_size > 0 || request.shape.size() <= fits_in_cache || !is_long(last)) return;
  for (size_t k = 0; k < layout.routes.size() && !layout.writes_turned; ++k) {
    const ir::RouteLayout& route = layout.routes[k];
    const auto axis = static_cast<size_t>(std::bit_width(route.unit_axes)) - 1;
    if (!route.walks || route.still || axis >= last || !is_long(axis)) continue;
    layout.writes_turned = request.kernel.arrays[request.routes.all[k].array].written;
    if (layout.turned_axis < 0 || layout.writes_turned) layout.turned_axis = static_cast<int>(axis);
  }
}

/// Returns the launch axes whose coordinates are needed.
uint64_t Plan::find_walks(const Request& request) {
  const auto rank = static_cast<size_t>(request.shape.rank());
  uint64_t needed_axes = request.routes.needed_axes;
  walks_.assign(layout.routes.size() * rank, 0);
  for (size_t k = 0; k < layout.routes.size(); ++k) {
    const ir::Route& route = request.routes.all[k];
    layout.routes[k].walks = walk(*request.recording.arrays[route.array].view, route, request.shape,
                                  std::span(walks_).subspan(k * rank, rank));
    if (layout.routes[k].walks) continue;
    for (const int axis : route.axes) needed_axes |= uint64_t{1} << axis;
  }
  return needed_axes;
}

/// Merges neighbouring axes wherever every route steps over both as if they were one. Items keep their order.
void Plan::collapse(const Request& request, uint64_t needed_axes) {
  const int rank = request.shape.rank();
  const auto continues = [&](int outer, int inner) {
    for (auto strides = walks_.begin(); strides != walks_.end(); strides += rank) {
      if (strides[outer] != times(strides[inner], request.shape[inner])) return false;
    }
    return true;
  };

  innermost_.clear();
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t extent = request.shape[axis];
    const bool needed = (needed_axes >> axis & 1) != 0;
    if (!needed && extent == 1) continue;
    if (!needed && !innermost_.empty() && layout.axes.back() == ir::Layout::merged &&
        continues(innermost_.back(), axis)) {
      facts.back() *= extent;
      innermost_.back() = axis;
    } else {
      layout.axes.push_back(needed ? axis : ir::Layout::merged);
      facts.push_back(extent);
      innermost_.push_back(axis);
    }
  }
  if (innermost_.empty()) {
    layout.axes.push_back(ir::Layout::merged);
    facts.push_back(1);
  }
}

void Plan::add_route(const Request& request, size_t route) {
  const ir::Route& source = request.routes.all[route];
  const View& view = *request.recording.arrays[source.array].view;
  ir::RouteLayout& result = layout.routes[route];
  if (result.walks) {
    const auto strides = walks_.begin() + static_cast<ptrdiff_t>(route) * request.shape.rank();
    dimensions_.resize(layout.axes.size());
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      dimensions_[d] = {facts[ir::fact::collapsed(request.shape.rank(), d)],
                        innermost_.empty() ? 0 : strides[innermost_[d]]};
    }
  } else if (source.linear) {
    dimensions_ = view.flat;
  } else {
    list_axes(view, dimensions_);
  }

  result.aligned = layout.arrays[source.array].aligned;
  for (size_t d = 0; d < dimensions_.size(); ++d) {
    const bool last = d + 1 == dimensions_.size();
    auto& [extent, stride] = dimensions_[d];
    if (extent <= 1) stride = last ? 1 : 0;  // it is never used, so give it the most common class
    if (stride == 1) result.unit_axes |= uint64_t{1} << d;
    if (stride == 0 && last) result.still = true;
    if (stride != 1 && times(stride, view.unit) % ir::wide_bytes != 0) result.aligned = false;
  }
  add_facts(result, view);
}

void Plan::add_facts(ir::RouteLayout& route, const View& view) {
  route.rank = static_cast<uint8_t>(dimensions_.size());
  route.first_fact = static_cast<uint32_t>(facts.size());
  for (const Dimension& dimension : dimensions_) facts.push_back(dimension.stride);
  if (route.walks) return;
  for (const Dimension& dimension : dimensions_) facts.push_back(dimension.extent);
  facts.push_back(view.shape.size());
}

void Plan::generalize(const Request& request) {
  start(request);
  layout.narrow = false;
  collapse(request, ~uint64_t{0});
  for (size_t route = 0; route < layout.routes.size(); ++route) {
    const View& view = *request.recording.arrays[request.routes.all[route].array].view;
    list_axes(view, dimensions_);
    if (dimensions_.empty() && request.routes.all[route].linear) dimensions_ = view.flat;
    add_facts(layout.routes[route], view);
  }
}

}  // namespace isokern::detail
