#include "core/compiler/schedule/item_copies.hpp"

#include <algorithm>
#include <utility>

#include "core/ir/kernel.hpp"

namespace isokern::ir {
namespace {

/// The backward slice of `value`: itself and all that it is computed from, in the order of the code.
std::vector<Value> slice_of(const Kernel& kernel, Value value) {
  std::vector<bool> needed(value + 1);
  needed[value] = true;
  std::vector<Value> slice;
  for (Value v = value + 1; v-- > 0;) {
    if (!needed[v]) continue;
    slice.push_back(v);
    for (const Value arg : kernel[v].args) needed[arg] = true;
  }
  std::ranges::reverse(slice);
  return slice;
}

constexpr size_t max_copied_instructions = 2048;

Value number(Builder& b, const LayoutKey& layout, int k) { return b.integer(layout.number_type(), k); }

void emit_vector_access(Builder& b, const Kernel& item, Value old, std::vector<ItemCopy>& copies) {
  const Instr& access = item[old];
  const auto parts = static_cast<size_t>(item.arrays[access.imm].parts);
  const Value offset = copies[0][access.args[0]];
  if (access.op == Op::load) {
    const Value vector =
        b.emit({.op = Op::load_wide, .type = access.type, .imm = access.imm, .args = {offset}, .line = access.line});
    for (size_t lane = 0; lane < copies.size(); ++lane) {
      copies[lane][old] = b.emit({Op::lane, access.type, lane * parts + access.part, {vector}});
    }
  } else if (access.part + 1U == parts) {
    // The stores of a complex number's parts are adjacent in the code, and the vector store is emitted at the last.
    Instr store{.op = Op::store_wide, .imm = access.imm, .args = {offset}, .line = access.line};
    for (ItemCopy& copy : copies) {
      for (Value part = old - access.part; part <= old; ++part) store.args.push_back(copy[item[part].args[1]]);
    }
    b.emit(std::move(store));
  }
}

/// Emits the statement [first, last] under the guard `exists`. An item that does not exist reads zeros, and has no
/// effect.
void emit_guarded(Builder& b, const Kernel& item, Value first, Value last, Value exists, ItemCopy& copy) {
  const Instr& instr = item[first];
  if (copy.is_provided(first)) return;
  if (is_load(instr)) {
    const Value guard = instr.op == Op::load ? exists : b.op(Op::bit_and, exists, copy[instr.args[1]]);
    copy[first] = b.emit({Op::load_if, instr.type, instr.imm, {copy[instr.args[0]], guard}, 0, instr.part});
  } else if (has_effect(instr)) {
    b.when(exists, [&] { copy.emit(first, last + 1); });
  } else {
    copy.emit(first, last + 1);
  }
}

void run_in_loop(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items) {
  const Value first = number(b, layout, 0);
  const Value k = b.range(first, number(b, layout, items.count));
  const ItemPosition position = items.position(k);
  b.when(position.exists, [&] { ItemCopy(b, item, position.row, position.x).emit_all(); });
  b.control(Op::end);
}

}  // namespace

bool uses_on_common_path(const Kernel& kernel, const std::function<bool(Op)>& test) {
  const std::vector<Value> match = match_regions(kernel);
  for (Value v = 0; v < kernel.size(); ++v) {
    if (is_rare(kernel[v])) {
      v = match[v];
    } else if (test(kernel[v].op)) {
      return true;
    }
  }
  return false;
}

bool follows_from_position(const Kernel& item, Value value) {
  return std::ranges::all_of(slice_of(item, value), [&](Value v) { return info(item[v].op).pure; });
}

Value ItemCopy::compute(Value old) {
  for (const Value v : slice_of(*source_, old)) emit(v, v + 1);
  return values_[old];
}

void ItemCopy::emit(Value first, Value end) {
  for (Value old = first; old < end; ++old) {
    if (provided_[old]) continue;
    const Instr& instr = (*source_)[old];
    const bool is_index = instr.op == Op::item || instr.op == Op::position;
    values_[old] = is_index ? own_index(*b_, instr, *row_, x_) : b_->emit(with_operands(instr, values_));
  }
}

void ItemCopy::emit_all() {
  as_item(*b_, *source_, [&] { emit(0, source_->size()); });
}

std::optional<Value> find_main_store(const Kernel& item, const LayoutKey& layout) {
  const auto store = std::ranges::find_if(item.code, [&](const Instr& instr) {
    return instr.op == Op::store && std::cmp_equal(instr.imm, layout.size.main_output);
  });
  if (store == item.code.end() || !follows_from_position(item, store->args[0])) return std::nullopt;
  return static_cast<Value>(store - item.code.begin());
}

Value past_boundary(Builder& b, const Kernel& item, Value store, const Row& row, Value x, int unit) {
  const Value offset = b.cast(b.type(x), ItemCopy(b, item, row, x).compute(item[store].args[0]));
  const Value misalignment = b.argument({.type = b.type(x), .index = shape_arg::misalignment, .name = "misalignment"});
  const Value address = b.op(Op::add, offset, misalignment);
  return b.op(Op::bit_and, address, b.like(x, unit - 1));
}

TileOrigin align_tile(Builder& b, const TileOrigin& tile, const Kernel& item, Value store, int unit) {
  // The misalignment is taken at the row's start, so that all tiles of the row move alike, however the offset depends
  // on the column.
  const ItemPosition origin = tile.position();
  return tile.moved_back(past_boundary(b, item, store, origin.row, b.like(origin.x, 0), unit));
}

std::vector<Value> find_transposed_loads(const Kernel& item, const LayoutKey& layout, int room) {
  std::vector<Value> loads;
  int depth = 0;
  for (const Value v : canonical_order(item)) {  // canonical, since the order of the list shapes the code
    const Instr& instr = item[v];
    depth += depth_change(instr.op);
    if (depth > 0 || instr.op != Op::load || bytes(instr.type) > room || instr.imm >= layout.arrays.size()) continue;
    const ArrayInfo& array = item.arrays[instr.imm];
    const bool suits = layout.arrays[instr.imm].is_transposed && !array.written && !array.aliased;
    if (!suits || !follows_from_position(item, instr.args[0])) continue;
    room -= bytes(instr.type);
    loads.push_back(v);
  }
  return loads;
}

int64_t count_loads(const Kernel& kernel) { return std::ranges::count_if(kernel.code, is_load); }

bool is_short(const Kernel& item, int count) {
  return size_t{item.size()} * static_cast<size_t>(count) <= max_copied_instructions;
}

bool can_jam(const Kernel& item, int count) {
  const auto hinders = [](Op op) { return is_loop(op) || is_atomic(op) || op == Op::return_if || op == Op::local; };
  return is_short(item, count) && !uses_on_common_path(item, hinders);
}

void unroll_and_jam(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items, Edges edges,
                    const std::vector<bool>& vector_accesses) {
  std::vector<ItemPosition> positions(static_cast<size_t>(items.count));
  std::vector<ItemCopy> copies;
  copies.reserve(positions.size());
  for (ItemPosition& position : positions) {
    const Value k = number(b, layout, static_cast<int>(copies.size()));
    position = items.position(k);
    items.prepare(copies.emplace_back(b, item, position.row, position.x), k);
  }
  const std::vector<Value> match = match_regions(item);
  for (Value first = 0; first < item.size(); first = end_of(item, match, first) + 1) {
    const Value last = end_of(item, match, first);
    if (!vector_accesses.empty() && vector_accesses[first]) {
      emit_vector_access(b, item, first, copies);
    } else if (edges == Edges::guarded) {
      for (size_t k = 0; k < copies.size(); ++k) emit_guarded(b, item, first, last, positions[k].exists, copies[k]);
    } else {
      for (ItemCopy& copy : copies) copy.emit(first, last + 1);
    }
  }
}

void jam_or_loop(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items) {
  can_jam(item, items.count) ? unroll_and_jam(b, item, layout, items, Edges::guarded)
                             : run_in_loop(b, item, layout, items);
}

Value is_whole(Builder& b, const LayoutKey& layout, const ThreadItems& items) {
  const Value last = items.position(number(b, layout, items.count - 1)).exists;
  return b.kernel().schedule.grid.peel == 0 ? last
                                            : b.op(Op::bit_and, last, items.position(number(b, layout, 0)).exists);
}

void jam_if_whole(Builder& b, const Kernel& item, const LayoutKey& layout, const ThreadItems& items,
                  const std::vector<bool>& vector_accesses) {
  b.control(Op::if_, {is_whole(b, layout, items)});
  unroll_and_jam(b, item, layout, items, Edges::none, vector_accesses);
  b.control(Op::else_);
  run_in_loop(b, item, layout, items);
  b.control(Op::end);
}

}  // namespace isokern::ir
