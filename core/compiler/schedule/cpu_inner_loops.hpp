#pragma once

#include <functional>
#include <optional>

#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/rare_branches.hpp"

namespace isokern::ir {

/// Opens a loop over [0, count) whose rounds are different items. The counter is an i64.
inline Value independent_range(Builder& b, int count) {
  const Value start = b.integer(Type::i64, 0);
  return b.independent_range(start, b.like(start, count));
}

/// What the rounds of a CPU's innermost long loop are: the items of a row, or whole short rows.
struct Iterations {
  int items;  // in each
  std::function<ItemPosition(Value iteration, Value item)> place;

  /// Adds what `body(place, item)` adds, for each item of the round.
  template <class Body>
  void visit(Builder& b, Value iteration, const Body& body) const {
    const Value zero = b.like(iteration, 0);
    const Value item = items == 1 ? zero : b.range(zero, b.like(iteration, items));
    body(place(iteration, item), item);
    if (items > 1) b.control(Op::end);
  }

  /// Runs the rounds [start, stop).
  void run(Builder& b, const Kernel& item, Value start, Value stop) const {
    visit(b, b.range(start, stop), [&](const ItemPosition& at, Value) { ItemCopy(b, item, at.row, at.x).emit_all(); });
    b.control(Op::end);
  }
};

// A CPU reads each cache line before it writes it, unless the whole line is stored past the caches. That pays for an
// array that they could not hold anyway.

/// Runs the rounds [start, stop): those that fill whole lines through a buffer, and those at the ends plainly.
void run_nontemporal(Builder& b, const Kernel& item, Value store, const Iterations& iterations, Value start,
                     Value stop);

// The innermost loops on a CPU, which are left for the C compiler to vectorise.

class InnerLoops {
 public:
  InnerLoops(Builder& b, const Kernel& item, const LayoutKey& layout);

  /// The items [start, stop) of a row.
  void along(const Row& row, Value start, Value stop) const;
  /// The whole rows [start, stop), of Schedule::unrolled_row items. `plane` is the row that they would be as items.
  void short_rows(const Row& plane, Value start, Value stop) const;

 private:
  void run(const Iterations& iterations, Value start, Value stop) const;

  Builder& b_;
  const Kernel& item_;
  const LayoutKey& layout_;
  std::optional<PreScan> prescan_;
  Kernel common_;  // what runs unless the probe finds a rare branch
};

}  // namespace isokern::ir
