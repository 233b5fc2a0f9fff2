// What a variant of a kernel is specialised for. A launch's shapes, strides and addresses are split in two: the layout
// key, which is compiled in and so selects the variant, and the shape arguments, which are passed at run time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/ir/types.hpp"

namespace isokern::ir {

/// What is compiled in about a host number.
struct ScalarClass {
  enum class Kind : uint8_t { constant, small, any };  // small: in [0, 2^31)

  Kind kind = Kind::any;
  uint64_t value = 0;  // the first value that the host number was seen to have
};

/// What is compiled in about the strides of one AccessPattern.
struct PatternLayout {
  /// The offset is an affine function of the item's position, with a stride for each collapsed axis of the launch.
  /// Otherwise it comes from the subscripts, with a stride for each of the array's axes, collapsed if it is linear.
  bool is_affine = false;
  bool is_broadcast = false;  // the last stride is 0
  bool aligned = false;       // every stride but those of 1 is a multiple of wide_bytes
  uint8_t rank = 0;
  int known_axis = -1;  // unless it is -1, an axis whose stride is compiled in
  int known_stride = 0;
  int record = 0;          // if not 0, rows have this many elements, and that is the compiled-in stride before the last
  uint32_t first_arg = 0;  // the position of its first shape argument
  uint64_t unit_axes = 0;  // a bit for each stride of 1

  // The positions of the pattern's shape arguments. An affine pattern has only strides.
  [[nodiscard]] uint32_t stride_arg(uint32_t axis) const { return first_arg + axis; }
  [[nodiscard]] uint32_t extent_arg(uint32_t axis) const { return first_arg + rank + axis; }
  [[nodiscard]] uint32_t size_arg() const { return first_arg + 2 * rank; }

  bool operator==(const PatternLayout&) const = default;
};

/// Says that an array holds one member of some records, whose other members the kernel uses too. Its elements are then
/// reached through the array of the first member, so that all share their address arithmetic.
struct RecordMember {
  int first = -1;          // that array; -1 if this one is no such member
  int offset = 0;          // in elements, from that array's
  int record = 0;          // the elements from one record to the next
  bool is_padded = false;  // all of the last record's memory may be read

  bool operator==(const RecordMember&) const = default;
};

struct ArrayLayout {
  bool aliased = true;
  bool aligned = false;
  /// The array is misaligned by the same amount as the main output, so one peel aligns both.
  bool is_aligned_alike = false;
  /// The array is contiguous along the read axis of a transpose, and not along its write axis.
  bool is_transposed = false;
  /// The array may be in the host's memory, where the target drops some atomics: see Target::drops_host_atomics.
  bool may_drop_atomics = true;
  RecordMember member = {};
  /// If its atomics are privatised, a power of two that is at least its size; else 0. See privatization.cpp.
  int private_slots = 0;

  bool operator==(const ArrayLayout&) const = default;
};

/// Collapsed axes that follow each other in an array's memory, from the innermost outward. A transpose tiles them as
/// one.
struct AxisRun {
  static constexpr size_t max_axes = 4;

  std::array<uint8_t, max_axes> axes = {};
  size_t count = 0;

  [[nodiscard]] std::span<const uint8_t> all() const { return {axes.data(), count}; }

  bool operator==(const AxisRun&) const = default;
};

/// Coarse measurements of a launch, which the choice of a schedule consults. All but `short_row` and those of
/// privatisation are at their defaults unless the launch is large.
struct SizeClass {
  bool large = false;  // the launch has no groups, and enough items to be worth a longer schedule
  /// A collapsed axis, not the last, along which an array is contiguous; else -1.
  int transposed_axis = -1;
  bool writes_transposed = false;  // such an array is written
  int skinny_extent = 0;           // the extent of the transposed axis, if that is only a few items; else 0
  /// On a GPU: a third axis, along which the output continues in memory from the end of the write axis; else -1.
  int continuing_axis = -1;
  /// The runs that start at the write axis and at the read axis. A GPU has them only if one of those is short.
  AxisRun write_run = {};
  AxisRun read_run = {};
  int read_lanes = 0;  // a power of two, up to 64, that the items of `read_run` are at least
  /// The array of the first store, if its misalignment is passed as a shape argument; else -1.
  int main_output = -1;
  uint64_t long_axes = 0;       // on a GPU: a bit for each collapsed axis that is at least as long as a warp
  int short_row = 0;            // on a CPU: the extent of the last of several axes, if that is only a few items; else 0
  bool exceeds_caches = false;  // on a CPU: the main output is larger than the caches, and has long contiguous runs

  // If atomics are privatised: the items that a GPU's thread runs, and the PrivateCopy::replicas. Else 0.
  int private_items = 0;
  int private_replicas = 0;

  [[nodiscard]] bool is_long(size_t axis) const { return (long_axes >> axis & 1) != 0; }

  bool operator==(const SizeClass&) const = default;
};

struct LayoutKey {
  static constexpr int merged = -1;

  /// Every position, index and offset is below `narrow_limit`.
  bool narrow = false;
  /// The collapsed launch shape, at least one axis: for each, the original axis if the kernel needs its coordinate, and
  /// else `merged`. The axes keep their order if the kernel needs the item's number.
  std::vector<int> axes = {};
  std::vector<PatternLayout> patterns = {};
  std::vector<ArrayLayout> arrays = {};
  SizeClass size = {};

  /// A key whose code runs the same launches at any size, with the same shape arguments.
  [[nodiscard]] LayoutKey as_small() const {
    LayoutKey small = *this;
    small.size = {};
    for (ArrayLayout& array : small.arrays) array.private_slots = 0;
    return small;
  }
  /// The type in which threads and tiles are numbered.
  [[nodiscard]] Type number_type() const { return narrow ? Type::u32 : Type::u64; }
  [[nodiscard]] size_t last() const { return axes.size() - 1; }
  // The two axes of a transpose, for a key that has a transposed axis.
  [[nodiscard]] size_t write_axis() const {
    return size.writes_transposed ? static_cast<size_t>(size.transposed_axis) : last();
  }
  [[nodiscard]] size_t read_axis() const {
    return size.writes_transposed ? last() : static_cast<size_t>(size.transposed_axis);
  }

  bool operator==(const LayoutKey&) const = default;
};

inline constexpr int64_t narrow_limit = INT32_MAX;

/// The size of a CPU's cache line. No schedule aligns to more.
inline constexpr int line_bytes = 64;

/// The positions of a launch's shape arguments. Those of the access patterns follow.
namespace shape_arg {
inline constexpr uint32_t threads = 0;       // in the whole launch; with groups, this and first_thread count groups
inline constexpr uint32_t tiles = 1;         // in the whole launch
inline constexpr uint32_t first_thread = 2;  // of this part of a split launch
inline constexpr uint32_t zero = 3;          // a zero that no compiler can fold
inline constexpr uint32_t misalignment = 4;  // the main output's address, in elements, modulo line_bytes
constexpr uint32_t shape(int axis) { return 5 + static_cast<uint32_t>(axis); }
constexpr uint32_t collapsed(int rank, size_t axis) { return shape(rank) + static_cast<uint32_t>(axis); }
constexpr uint32_t tiles_along(int rank, size_t axes, size_t axis) { return collapsed(rank, axes + axis); }
}  // namespace shape_arg

}  // namespace isokern::ir
