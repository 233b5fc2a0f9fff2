// The building blocks of schedules: copying an item's code to a given position, aligning a tile to a store, and running
// several items in one thread.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/compiler/schedule/positions.hpp"
#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"

namespace isokern::ir {

/// Whether `test` holds for an operation outside the rare branches.
bool uses_on_common_path(const Kernel& kernel, const std::function<bool(Op)>& test);

/// Whether a value is computed only from the item's position and from arguments.
bool follows_from_position(const Kernel& item, Value value);

/// Emits `body()`. If the item can end early, that goes in a block which `return_if` leaves.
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
  /// Emits all instructions, in a block if the item can end early.
  void emit_all();
  /// Emits one value, and only the instructions that it needs. follows_from_position must hold for it.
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

/// The store to which a schedule aligns its items: the first one to SizeClass::main_output, if its offset follows from
/// the item's position alone.
std::optional<Value> find_main_store(const Kernel& item, const LayoutKey& layout);

/// Emits how far the element that `store` writes lies past a multiple of `unit` elements in memory, for the item at `x`
/// in `row`.
Value past_boundary(Builder& b, const Kernel& item, Value store, const Row& row, Value x, int unit);

/// `tile` moved back along the last axis by less than `unit` items, so that the element which `store` writes at its
/// origin has an address that is a multiple of `unit` elements. `store` must write the main output's rows in order.
TileOrigin align_tile(Builder& b, const TileOrigin& tile, const Kernel& item, Value store, int unit);

/// The loads that a tile may stage in a buffer before its items run: those that every item makes, from an array that is
/// contiguous along the read axis and that the launch cannot change. Together they take no more than `room` bytes an
/// item. The item must have no early exit.
std::vector<Value> find_transposed_loads(const Kernel& item, const LayoutKey& layout, int room);

// The rest of this file runs several items in one thread. Each item keeps its own order, and items are independent, so
// each of these functions is correct however the arrays overlap.

/// The items that one thread runs.
struct ThreadItems {
  int count;
  /// Emits the position of item `k`, which has the type LayoutKey::number_type. If the first and the last item exist,
  /// all do.
  std::function<ItemPosition(Value k)> position;
  /// Called by unroll_and_jam for each item, before its code is emitted. It may provide some of the copy's values.
  std::function<void(ItemCopy& copy, Value k)> prepare = [](ItemCopy&, Value) {};
};

int64_t count_loads(const Kernel& kernel);

/// Whether the item is short enough for `count` copies of it to be worth making. A long item is bound by arithmetic,
/// and copies of it only slow the compiler down.
bool is_short(const Kernel& item, int count);

/// Whether `count` items can be unrolled and jammed: the item is short, and outside its rare branches it has no loop,
/// atomic, early exit or local array.
bool can_jam(const Kernel& item, int count);

/// Whether items may lie past the edge of the launch, and so need guards.
enum class Edges : uint8_t { none, guarded };

/// Emits each statement for all items before the next, so that all their loads are in flight at once, and those that
/// they share are made once. Each access that is marked in `vector_accesses`, which is indexed by instruction, becomes
/// one vector access for all items.
void unroll_and_jam(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items, Edges edges,
                    const std::vector<bool>& vector_accesses = {});

/// Unrolls and jams the items with guards if can_jam allows it, and else runs them in a serial loop.
void jam_or_loop(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items);

/// Emits the test for whether all of the thread's items exist.
Value is_whole(Builder& b, const LayoutKey& layout, const ThreadItems& items);

/// Emits a branch that runs the items unrolled and jammed if they all exist, and else in a serial loop.
void jam_if_whole(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items,
                  const std::vector<bool>& vector_accesses = {});

}  // namespace isokern::ir
