// Emits the code by which a thread or a loop iteration finds its items' positions in the collapsed launch shape.
#pragma once

#include <vector>

#include "core/ir/builder.hpp"
#include "core/ir/layout_key.hpp"

namespace isokern::ir {

/// The extent of an axis of the collapsed launch shape.
Argument collapsed_extent(const Kernel& kernel, size_t axis);

/// A line of items along the last collapsed axis.
struct Row {
  std::vector<Value> coordinates;  // along the other axes
  Value first_item;
};

struct ItemPosition {
  Row row;
  Value x;
  /// Whether there is an item at the position, which may be past the launch's edge. Only TileOrigin::position sets it.
  Value exists = 0;
};

/// Locates row number `row`, a u32 or a u64, among the rows along axis `last`. The results have the type of `row`.
Row locate_row(Builder& b, size_t last, Value row);

/// The position of item `number`, a u32 or a u64.
ItemPosition locate(Builder& b, const LayoutKey& layout, Value number);

/// The number of the group that a block of threads runs, a u32 or a u64.
Value own_group(Builder& b, const LayoutKey& layout);

/// The position of the group that a block of threads runs.
ItemPosition locate_block(Builder& b, const LayoutKey& layout);

/// The value of an `item` or a `position` instruction for the item at `x` in `row`.
Value own_index(Builder& b, const Instr& instr, const Row& row, Value x);

/// An item's i64 coordinate along an axis of its group, from the u32 `local_item`.
Value local_position(Builder& b, Value local_item, size_t axis);

/// Opens a branch, which the caller ends, for the threads that the launch needs. Gives the thread's number, a u32 or a
/// u64.
Value begin_thread(Builder& b, const LayoutKey& layout);

/// `number` as a signed integer of the same width.
Value as_signed(Builder& b, Value number);

/// `number / unit % count`, as a signed integer.
Value digit_of(Builder& b, Value number, int unit, int count);

/// The coordinates of the first item of a tile, under the GridMapping of the kernel that is being built.
class TileOrigin {
 public:
  /// The origin of tile `number`, which is unsigned. All coordinates are signed integers of its width.
  TileOrigin(Builder& b, const LayoutKey& layout, Value number);

  /// The origin that lies `steps` times `scale` items further along the axis.
  [[nodiscard]] TileOrigin moved(size_t axis, Value steps, int scale = 1) const;
  /// The origin that lies `items` earlier along the last axis.
  [[nodiscard]] TileOrigin moved_back(Value items) const;

  [[nodiscard]] Value first(size_t axis) const { return first_[axis]; }
  /// The extent of the whole launch along the axis.
  [[nodiscard]] Value extent(size_t axis) const;
  /// The same, times those of the axes that are fused with it.
  [[nodiscard]] Value fused_extent(size_t axis) const;
  /// The origin with its own coordinate along each fused axis. A later move is not carried into the outer axis, so it
  /// takes no division, but only suits the arrays whose lines follow each other.
  [[nodiscard]] TileOrigin unfused() const;
  [[nodiscard]] ItemPosition position() const;

 private:
  Builder* b_;
  std::vector<Value> first_;
  bool is_unfused_ = false;
};

}  // namespace isokern::ir
