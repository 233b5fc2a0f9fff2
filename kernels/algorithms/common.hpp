// Helpers that the array algorithms share: dispatch on element types, and arithmetic on shapes and group
// sizes.
#pragma once

#include <algorithm>
#include <bit>
#include <isokern/atomic.hpp>
#include <isokern/detail/algorithms.hpp>
#include <isokern/group.hpp>

#include "core/device/memory_pool.hpp"
#include "core/expr/array_call.hpp"
#include "core/runtime/launch_list.hpp"
#include "core/runtime/queues/command_graph.hpp"

namespace isokern::detail {

/// Returns `work(T{})` for the C++ type T that `type` stands for.
template <class Work>
ViewPtr for_type(Type type, Work&& work) {
  ViewPtr result;
  const auto attempt = [&]<class... T>(std::tuple<T...>*) { ((type == type_of<T> && (result = work(T{}))) || ...); };
  attempt(static_cast<std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, half,
                                 bfloat16, float, double, std::complex<float>, std::complex<double>>*>(nullptr));
  return result;
}

template <class T>
ViewPtr view_of(const Array<T>& array) {
  return Access::view(array, Location::here());
}

inline int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

/// The least power of `base` that is at least `count`, but no more than `most`.
inline int power_for(int64_t count, int base, int most) {
  int power = 1;
  while (power < count && power < most) power *= base;
  return std::min(power, most);
}

inline bool is_gpu(const Device& device) { return tiling_limits(device).is_gpu; }

/// Whether the device is `cpu`, whose vectoriser is isokern's own.
inline bool is_cpu_backend(const Device& device) { return device.info().backend == "cpu"; }

/// Returns the largest group size that the algorithms use on `device`: a power of two, and at most `most`.
inline int items_for(const Device& device, int most = 256) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(most, tiling_limits(device).max_group_size))));
}

/// The product of the extents of the axes [first, end).
inline int64_t extent_of(const Shape& shape, int first, int end) {
  int64_t product = 1;
  for (int axis = first; axis < end; ++axis) product *= shape[axis];
  return product;
}

inline Shape with_extent(const Shape& shape, int axis, int64_t extent, Location where) {
  std::vector<int64_t> extents(shape.begin(), shape.end());
  extents[static_cast<size_t>(axis)] = extent;
  return {extents, where};
}

/// Collapses `shape` to three axes: those before `axis`, `axis` itself, and those after it.
inline Shape around(const Shape& shape, int axis) {
  return {extent_of(shape, 0, axis), shape[axis], extent_of(shape, axis + 1, shape.rank())};
}

/// While it lives, the thread's work runs at once, in memory of its own, although a graph or a call is being recorded.
/// That is for what is kept for later calls.
class Unrecorded final : AllocationScope {
 public:
  Unrecorded() { RepeatableCall::spoil(); }
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded() override { CommandGraph::recording = graph_; }

 private:
  ViewPtr provide(const Geometry& wanted) override { return allocate_from_pool(wanted); }

  CommandGraph* graph_ = std::exchange(CommandGraph::recording, nullptr);
};

/// Records a search for the last k below `count` for which `holds(k)`, which is true up to some k; 0 if there is none.
/// It has no branch, and its number of steps depends on `count` alone.
template <class Test>
Int bisect(int64_t count, const Test& holds) {
  Int last;
  for (const Int step : range(param(static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)))))) {
    const Int middle = min(last + (((param(count - 1) >> step) + constant(1)) >> constant(1)), param(count - 1));
    last = select(holds(middle), middle, last);
  }
  return last;
}

/// Returns the vector of `make(0)` to `make(count - 1)`, which are called in that order.
template <class Make>
auto several(int count, Make&& make) {
  std::vector<std::remove_cvref_t<decltype(make(0))>> values;
  values.reserve(static_cast<size_t>(count));
  for (int k = 0; k < count; ++k) values.push_back(make(k));
  return values;
}

}  // namespace isokern::detail
