// What a variant of a kernel is specialised for, and the numbers that stay arguments.
#pragma once

#include <cstdint>
#include <vector>

namespace isokern::ir {

/// What is compiled in about a host number.
struct ScalarClass {
  enum class Kind : uint8_t { constant, small, any };  // small: in [0, 2^31)

  Kind kind = Kind::any;
  uint64_t value = 0;  // the first one seen
};

struct RouteLayout {
  /// The offset comes straight from the item's position, with a stride for each collapsed axis of the launch.
  /// Otherwise it comes from the subscripts, with a stride for each of the array's axes, collapsed if it is linear.
  bool walks = false;
  bool still = false;    // the last stride is 0
  bool aligned = false;  // every stride but those of 1 is a multiple of wide_bytes
  uint8_t rank = 0;
  uint32_t first_fact = 0;
  uint64_t unit_axes = 0;  // a bit for each stride of 1

  // A route that walks has only strides.
  [[nodiscard]] uint32_t stride_fact(uint32_t axis) const { return first_fact + axis; }
  [[nodiscard]] uint32_t extent_fact(uint32_t axis) const { return first_fact + rank + axis; }
  [[nodiscard]] uint32_t size_fact() const { return first_fact + 2 * rank; }

  bool operator==(const RouteLayout&) const = default;
};

struct ArrayLayout {
  bool aliased = true;
  bool aligned = false;

  bool operator==(const ArrayLayout&) const = default;
};

/// The class of a launch's shapes, strides and addresses. The numbers themselves are its facts.
struct Layout {
  static constexpr int merged = -1;

  /// Every position, index and offset is below `narrow_limit`.
  bool narrow = false;
  /// The collapsed launch shape, at least one axis: for each, the original axis if its coordinate is needed.
  std::vector<int> axes;
  /// A collapsed axis, not the last, along which an array is contiguous; then items go in tiles. Else -1.
  int turned_axis = -1;
  bool writes_turned = false;  // whether such an array is written
  std::vector<RouteLayout> routes;
  std::vector<ArrayLayout> arrays;

  bool operator==(const Layout&) const = default;
};

inline constexpr int64_t narrow_limit = INT32_MAX;

inline constexpr int tile_side = 32;
/// On a GPU. On a CPU a tile counts as one thread.
inline constexpr int tile_threads = 256;

/// Where the facts of a launch stand. Those of the routes follow.
namespace fact {
inline constexpr uint32_t threads = 0;       // in the whole launch; or its groups, here and below
inline constexpr uint32_t row_threads = 1;   // along the last collapsed axis; or the tiles along it
inline constexpr uint32_t first_thread = 2;  // of this part of a split launch
inline constexpr uint32_t zero = 3;          // which no compiler knows to be one
inline constexpr uint32_t tiles_down = 4;    // along the turned axis
constexpr uint32_t shape(int axis) { return 5 + static_cast<uint32_t>(axis); }
constexpr uint32_t collapsed(int rank, size_t axis) { return shape(rank) + static_cast<uint32_t>(axis); }
}  // namespace fact

}  // namespace isokern::ir
