// Emits the innermost loops of the CPU schedules, with their pre-scans and non-temporal stores.
#pragma once

#include <functional>
#include <optional>

#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/rare_branches.hpp"

namespace isokern::ir {

/// Opens a loop over [0, count) whose iterations are different items. The counter is an i64.
inline Value independent_range(Builder& b, int count) {
  const Value start = b.integer(Type::i64, 0);
  return b.independent_range(start, b.like(start, count));
}

/// What the iterations of a CPU's innermost long loop are: the items of a row, or whole short rows.
struct Iterations {
  int items;  // in each iteration
  std::function<ItemPosition(Value iteration, Value item)> position;

  /// Emits `body(position, item)` for the items of one iteration, in a loop if there are several.
  template <class Body>
  void visit(Builder& b, Value iteration, const Body& body) const {
    const Value zero = b.like(iteration, 0);
    const Value item = items == 1 ? zero : b.range(zero, b.like(iteration, items));
    body(position(iteration, item), item);
    if (items > 1) b.control(Op::end);
  }

  /// Emits a loop over the iterations [start, stop).
  void run(Builder& b, const Kernel& item, Value start, Value stop) const {
    visit(b, b.range(start, stop), [&](const ItemPosition& at, Value) { ItemCopy(b, item, at.row, at.x).emit_all(); });
    b.control(Op::end);
  }
};

/// Emits the iterations [start, stop), with `store` as a non-temporal store in those that fill whole cache lines, and
/// as a plain one at the two ends. A CPU reads each line before it writes it, unless the whole line is written in that
/// way.
void run_nontemporal(Builder& b, const Kernel& item, Value store, const Iterations& iterations, Value start,
                     Value stop);

/// Emits the innermost loops on a CPU, which are left for the C compiler to vectorise.
class InnerLoops {
 public:
  InnerLoops(Builder& b, const Kernel& item, const LayoutKey& layout);

  /// Emits a loop over the items [start, stop) of a row.
  void along(const Row& row, Value start, Value stop) const;
  /// Emits a loop over the whole rows [start, stop), each of Schedule::unrolled_row items. `plane` locates them: it is
  /// the Row that they would form if each were one item.
  void short_rows(const Row& plane, Value start, Value stop) const;

 private:
  void run(const Iterations& iterations, Value start, Value stop) const;

  Builder& b_;
  const Kernel& item_;
  const LayoutKey& layout_;
  std::optional<PreScan> prescan_;
  Kernel common_;  // the item's code for blocks in which the pre-scan finds no rare branch
};

}  // namespace isokern::ir
