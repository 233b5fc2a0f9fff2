#include "conformance/guard_zones.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/runtime/capture/capture.hpp"
#include "core/runtime/queues/submission.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t guard_bytes = 1024;  // a multiple of every alignment, so the array keeps its own
constexpr size_t piece_bytes = size_t{1} << 24;

}  // namespace

using detail::poison_byte;
using detail::ViewPtr;

ViewPtr GuardZones::provide(const detail::Geometry& wanted) {
  if (wanted.device != &device_ || wanted.shape.size() == 0) return allocate_outside(wanted);
  detail::Geometry array = wanted;
  array.strides = detail::row_major_strides(array.shape);
  const auto bytes = static_cast<size_t>(array.shape.size() * array.item_size + 2 * guard_bytes);
  const ViewPtr whole = allocate_bytes(bytes, device_);
  // The poison is written by copies, which cannot share a fault with the kernel under test.
  const std::vector<uint8_t> poison(std::min(bytes, piece_bytes), poison_byte);
  for (size_t at = 0; at < bytes; at += piece_bytes)
    write_now(whole, static_cast<int64_t>(at), poison.data(), std::min(piece_bytes, bytes - at));
  array.memory = whole->memory;
  array.history = whole->history;
  array.offset = guard_bytes;
  arrays_.push_back({whole, array.shape});
  return make_view(std::move(array));
}

std::optional<std::string> GuardZones::breach() const {
  for (const Guarded& array : arrays_) {
    for (const bool after : {true, false}) {
      std::array<uint8_t, guard_bytes> zone{};
      read_now(array.whole, after ? array.whole->high - guard_bytes : 0, zone.data(), zone.size());
      const auto changed = guard_bytes - std::ranges::count(zone, poison_byte);
      if (changed == 0) continue;
      return fmt::format("{} bytes were written {} an array of shape {}", changed, after ? "past the end of" : "before",
                         to_string(array.shape));
    }
  }
  return std::nullopt;
}

}  // namespace isokern::conformance
