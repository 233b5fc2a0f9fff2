// What the schedules share: finding an item's place in the collapsed launch shape, and copying its code there.
#pragma once

#include <vector>

#include "core/ir/builder.hpp"
#include "core/passes/layout.hpp"

namespace isokern::ir {

/// The extent of an axis of the collapsed launch shape.
Argument collapsed_extent(const Kernel& kernel, size_t axis);

/// A line of items along the last collapsed axis.
struct Row {
  std::vector<Value> coordinates;  // along the other axes
  Value first_item;
};

/// Row number `row`, a u32 or a u64. The results have the same type.
Row locate_row(Builder& b, const Layout& layout, Value row);

struct Place {
  Row row;
  Value x;
};

/// Of item `number`, a u32 or a u64.
Place locate(Builder& b, const Layout& layout, Value number);
/// Of the group that a block of threads runs.
Place locate_block(Builder& b, const Layout& layout);

/// The value of an `item` or a `position` for the item at `x` in `row`.
Value own_index(Builder& b, const Instr& instr, const Row& row, Value x);

/// An i64 coordinate in the group, from the u32 `local_item`.
Value local_position(Builder& b, Value local_item, size_t axis);

/// One copy of an addressed kernel's code, for the item at `x` in `row`.
class ItemCopy {
 public:
  ItemCopy(Builder& b, const Kernel& source, const Row& row, Value x)
      : b_(&b), source_(&source), row_(&row), x_(x), values_(source.size()) {}

  /// Emits the instructions [first, end).
  void emit(Value first, Value end);
  /// Emits them all, in a block if the item can end early.
  void emit_all();

  /// What stands for an instruction of the source in this copy.
  Value& operator[](Value old) { return values_[old]; }

 private:
  Builder* b_;
  const Kernel* source_;
  const Row* row_;
  Value x_;
  std::vector<Value> values_;
};

}  // namespace isokern::ir
