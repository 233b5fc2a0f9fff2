#include "core/device/view.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>

#include "core/device/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {
namespace {

using Steps = std::map<int64_t, int64_t, std::greater<>>;  // by length: how many steps have it

/// Whether some of the steps add up to `distance`; also true once the `tries` are spent.
bool may_add_up(Steps::const_iterator step, Steps::const_iterator end, int64_t distance, int& tries) {
  if (step == end) return distance == 0;
  const auto [length, most] = *step++;
  Int128 rest = 0;
  for (auto later = step; later != end; ++later) rest += Int128{later->first} * later->second;
  for (int64_t count = std::min(most, distance / length); count >= 0 && distance - count * length <= rest; --count) {
    if (--tries < 0 || may_add_up(step, end, distance - count * length, tries)) return true;
  }
  return false;
}

}  // namespace

View::View(Geometry geometry) : Geometry(std::move(geometry)), low(offset), high(offset) {
  static std::atomic<uint64_t> made = 0;
  serial = made.fetch_add(1, std::memory_order_relaxed);
  hash = mix(reinterpret_cast<uintptr_t>(memory.get()), 0);
  hash = mix(hash, static_cast<uint64_t>(offset));
  if (shape.size() > 0) high += item_size;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dimension next{shape[axis], strides[static_cast<size_t>(axis)]};
    hash = mix(mix(hash, static_cast<uint64_t>(next.extent)), static_cast<uint64_t>(next.stride));
    if (shape.size() == 0 || next.extent == 1) continue;

    (next.stride < 0 ? low : high) += (next.extent - 1) * next.stride * unit;
    if (!flat.empty() && flat.back().stride == Int128{next.stride} * next.extent) {
      flat.back() = {flat.back().extent * next.extent, next.stride};
    } else {
      flat.push_back(next);
    }
  }
  if (flat.empty()) flat.push_back({shape.size(), 1});
}

int64_t count_distinct(const View& view) {
  int64_t count = 1;
  for (const auto [extent, stride] : view.flat) count *= stride != 0 ? extent : 1;
  return count;
}

bool same_elements(const View& a, const View& b) {
  return a.memory.get() == b.memory.get() && a.offset == b.offset && a.shape == b.shape && a.strides == b.strides &&
         a.unit == b.unit && a.read_only == b.read_only && a.reissue == b.reissue;
}

bool may_overlap(const View& a, const View& b) {
  if (a.shape.size() == 0 || b.shape.size() == 0 || a.device != b.device) return false;
  const auto base = [](const View& view) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(view.memory.get()));
  };
  if (!a.device->target().has_addresses && base(a) != base(b)) return false;
  if (base(a) + a.high <= base(b) + b.low || base(b) + b.high <= base(a) + a.low) return false;
  if ((a.contiguous() && b.contiguous()) || base(a) + a.offset == base(b) + b.offset) return true;

  // Views that interleave, such as two columns, start at different offsets within a common stride.
  int64_t period = 0;
  for (const View* const view : {&a, &b}) {
    for (const Dimension& dimension : view->flat)
      period = std::gcd(period, dimension.extent > 1 ? dimension.stride * view->unit : 0);
  }
  if (period == 0) return true;
  const int64_t apart = ((base(b) + b.offset - base(a) - a.offset) % period + period) % period;
  if (apart >= a.item_size && period - apart >= b.item_size) return false;

  // The views overlap if steps up from the lowest byte of one, and down from the highest byte of the other, can close
  // the gap.
  Steps steps{{1, a.item_size + b.item_size - 2}};
  for (const View* const view : {&a, &b}) {
    for (const Dimension& dimension : view->flat) {
      if (dimension.stride != 0) steps[std::abs(dimension.stride) * view->unit] += dimension.extent - 1;
    }
  }
  int tries = 1000;
  return may_add_up(steps.begin(), steps.end(), base(b) + b.high - 1 - base(a) - a.low, tries);
}

std::vector<int64_t> row_major_strides(const Shape& shape) {
  std::vector<int64_t> strides(static_cast<size_t>(shape.rank()));
  int64_t stride = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

int64_t checked_bytes(const char* operation, const Shape& shape, int item_size, Location where) {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(shape.size(), item_size, &bytes)) {
    fail<ShapeError>(where, "{}: {} is too large: with elements of {} bytes it needs 2^63 bytes or more", operation,
                     to_string(shape), item_size);
  }
  return bytes;
}

void fail_unbound(Location where) {
  fail<Error>(where, "this Array refers to nothing: it was default-constructed or moved from; assign an array to it");
}

const Shape& shape_of(const View& view) { return view.shape; }
const std::vector<int64_t>& strides_of(const View& view, Location where) {
  if (view.unit != view.item_size) {
    fail<ShapeError>(
        where, "strides: the elements of this field, of {} bytes, are no whole number of elements apart; take a copy()",
        view.item_size);
  }
  return view.strides;
}
Device device_of(const View& view) { return Device(*view.device); }
Location origin_of(const View& view) { return view.origin; }
bool is_writable(const View& view) { return view.read_only == nullptr; }

}  // namespace isokern::detail
