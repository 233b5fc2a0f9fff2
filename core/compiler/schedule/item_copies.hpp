// Copying an item's code to the place that a schedule gives it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/compiler/schedule/positions.hpp"
#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"

namespace isokern::ir {

/// Whether only the item's place and arguments go into a value.
bool follows_from_position(const Kernel& item, Value value);

/// Adds what `body()` adds, in a block for `return_if` to leave if the item can end early.
template <class Body>
void as_item(Builder& b, const Kernel& item, const Body& body) {
  const bool ends_early = uses(item, Op::return_if);
  if (ends_early) b.control(Op::block);
  body();
  if (ends_early) b.control(Op::end);
}

/// One copy of an addressed kernel's code, for the item at `x` in `row`.
class ItemCopy {
 public:
  ItemCopy(Builder& b, const Kernel& source, const Row& row, Value x)
      : b_(&b), source_(&source), row_(&row), x_(x), values_(source.size()), provided_(source.size()) {}

  /// Makes `value` stand for an instruction, which is then not emitted.
  void provide(Value old, Value value) {
    values_[old] = value;
    provided_[old] = true;
  }
  [[nodiscard]] bool is_provided(Value old) const { return provided_[old]; }

  /// Emits the instructions [first, end).
  void emit(Value first, Value end);
  /// Emits them all, in a block if the item can end early.
  void emit_all();
  /// Emits one value, and only what it needs. It must follow from the item's place alone.
  Value compute(Value old);

  /// What stands for an instruction of the source in this copy.
  Value& operator[](Value old) { return values_[old]; }

 private:
  Builder* b_;
  const Kernel* source_;
  const Row* row_;
  Value x_;
  std::vector<Value> values_;
  std::vector<bool> provided_;
};

// The store to which a schedule aligns its items.

/// The first store to `layout.lead`, if its offset follows from the item's place alone.
std::optional<Value> find_main_store(const Kernel& item, const LayoutKey& layout);

/// How far the element of that store lies past a multiple of `unit` elements in memory, for the item at `x` in `row`.
Value past_boundary(Builder& b, const Kernel& item, Value store, const Row& row, Value x, int unit);

/// `tile` moved back along the last axis by less than `unit` items, so that the element which `store` writes at its
/// origin has an address that is a multiple of `unit` elements. `store` must write the main output's rows in order.
TileOrigin align_tile(Builder& b, const TileOrigin& tile, const Kernel& item, Value store, int unit);

/// The loads that a tile may make ahead of its items: those that every item makes, along `layout.crossing_axis()`, of
/// what the launch cannot change. Together they take no more than `room` bytes an item. The item has no early exit.
std::vector<Value> find_transposed_loads(const Kernel& item, const LayoutKey& layout, int room);

// Running several items in one thread. Each item keeps its own order, and items are independent, so every way here is
// right however the arrays overlap.

struct ThreadItems {
  int count;
  /// Of item `k`, a u32 or a u64 as the threads' numbers are. If the first and the last exist, all do.
  std::function<ItemPosition(Value k)> position;
  /// May provide some of its values, if the items go side by side.
  std::function<void(ItemCopy& copy, Value k)> prepare = [](ItemCopy&, Value) {};
};

int64_t count_loads(const Kernel& kernel);

/// Whether `count` copies are worth making. A long item is bound by arithmetic, and copies only slow the compiler down.
bool is_short(const Kernel& item, int count);

/// Whether it is short, and straight but for branches.
bool can_jam(const Kernel& item, int count);

enum class Edges : uint8_t { none, guarded };

/// A statement at a time for all items, so that all their loads are under way at once, and those that they share are
/// made once. The accesses in `wide`, which is by instruction, become one for all.
void unroll_and_jam(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items, Edges edges,
                    const std::vector<bool>& wide = {});

/// Side by side with guards if it can be, and else in a loop.
void jam_or_loop(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items);

/// Whether all of them exist.
Value is_whole(Builder& b, const LayoutKey& layout, const ThreadItems& items);

/// Side by side where they all exist, and else in a loop.
void jam_if_whole(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items,
                  const std::vector<bool>& wide = {});

}  // namespace isokern::ir
