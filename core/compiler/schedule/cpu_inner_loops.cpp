#include "core/compiler/schedule/cpu_inner_loops.hpp"

#include <algorithm>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/schedule/item_copies.hpp"

namespace isokern::ir {
namespace {

/// Emits the fewest iterations from `first` on that surely fill whole cache lines. They store to a buffer, which is
/// then written with non-temporal stores. A longer buffer is slower, since loads and stores then no longer overlap.
void write_lines(Builder& b, const Kernel& item, Value store, const Iterations& iterations, Value first) {
  const Instr& instr = item[store];
  const Type type = item.arrays[instr.imm].type;
  const int count = line_bytes / bytes(type);
  const int width = wide_bytes / bytes(type);
  b.kernel().arrays[instr.imm].nontemporal = true;
  b.kernel().arrays[instr.imm].width = width;
  const uint64_t buffer = b.add_buffer(Space::local, type, count * iterations.items);
  b.kernel().arrays[buffer].width = width;

  const Value k = independent_range(b, count);
  iterations.visit(b, b.op(Op::add, first, k), [&](const ItemPosition& at, Value within) {
    ItemCopy copy(b, item, at.row, at.x);
    copy.emit(0, store);
    const Value slot = b.op(Op::add, b.op(Op::mul, k, b.like(k, iterations.items)), within);
    b.emit({Op::store, Type::none, buffer, {slot, copy[instr.args[1]]}});
    copy.emit(store + 1, item.size());
  });
  b.control(Op::end);

  const ItemPosition at = iterations.position(first, b.like(first, 0));
  const Value offset = ItemCopy(b, item, at.row, at.x).compute(instr.args[0]);
  for (int piece = 0; piece < count * iterations.items; piece += width) {
    const Value vector = b.emit({Op::load_wide, type, buffer, {b.like(first, piece)}});
    Instr vector_store{Op::store_wide, Type::none, instr.imm, {b.op(Op::add, offset, b.like(offset, piece))}};
    for (int lane = 0; lane < width; ++lane)
      vector_store.args.push_back(b.emit({Op::lane, type, static_cast<uint64_t>(lane), {vector}}));
    b.emit(std::move(vector_store));
  }
}

/// The iterations of one pre-scan: few enough that what it reads is still in the L1 cache afterwards.
constexpr int64_t block_iterations = 512;

}  // namespace

void run_nontemporal(Builder& b, const Kernel& item, Value store, const Iterations& iterations, Value start,
                     Value stop) {
  const int count = line_bytes / bytes(item.arrays[item[store].imm].type);
  const Value zero = b.like(start, 0);
  const Value length = b.like(start, count);
  const ItemPosition at = iterations.position(start, zero);
  // Short rows get non-temporal stores only in an aligned, contiguous array, so every `count` of them start aligned
  // too. Rows of one item are then no different from one long row.
  const Value past = iterations.items == 1 ? past_boundary(b, item, store, at.row, at.x, count)
                                           : b.op(Op::div, at.row.first_item, b.like(start, iterations.items));
  const Value head = b.op(Op::bit_and, b.op(Op::sub, length, past), b.like(start, count - 1));
  const Value first = lesser(b, b.op(Op::add, start, head), stop);
  const Value lines = b.op(Op::div, b.op(Op::sub, stop, first), length);
  const Value end = b.op(Op::add, first, b.op(Op::mul, lines, length));

  write_lines(b, item, store, iterations, b.op(Op::add, first, b.op(Op::mul, b.range(zero, lines), length)));
  b.control(Op::end);

  // One loop for both ends, so that the item is compiled once for them.
  const Value is_head = b.op(Op::eq, independent_range(b, 2), zero);
  const Value from = b.select(is_head, start, end);
  iterations.run(b, item, from, b.select(is_head, first, stop));
  b.control(Op::end);
}

InnerLoops::InnerLoops(Builder& b, const Kernel& item, const LayoutKey& layout)
    : b_(b),
      item_(item),
      layout_(layout),
      prescan_(item.schedule.prescans ? std::optional(make_prescan(item)) : std::nullopt),
      common_(prescan_ ? without_rare_branches(item) : item) {}

void InnerLoops::along(const Row& row, Value start, Value stop) const {
  run({1, [&](Value x, Value /*item*/) { return ItemPosition{row, x}; }}, start, stop);
}

void InnerLoops::short_rows(const Row& plane, Value start, Value stop) const {
  const auto position = [&](Value y, Value x) {
    const Value number = b_.op(Op::add, b_.cast(Type::i64, plane.first_item), y);
    Row row{plane.coordinates, b_.op(Op::mul, number, b_.like(y, item_.schedule.unrolled_row))};
    row.coordinates.push_back(y);
    return ItemPosition{row, x};
  };
  run({item_.schedule.unrolled_row, position}, start, stop);
}

/// A branch keeps a loop from vectorising. So each block of items is pre-scanned for one that takes a rare branch, and
/// if there is none, the block runs in a version of the loop without rare branches.
void InnerLoops::run(const Iterations& iterations, Value start, Value stop) const {
  const auto common = [&](Value first, Value end) {
    if (!item_.schedule.nontemporal) return iterations.run(b_, common_, first, end);
    run_nontemporal(b_, common_, find_main_store(common_, layout_).value(), iterations, first, end);
  };
  if (!prescan_) return common(start, stop);
  const PreScan& prescan = *prescan_;
  Builder& b = b_;
  const Value length = b.like(start, block_iterations);
  const Value span = b.op(Op::sub, stop, start);
  const Value rounded_up = b.op(Op::add, span, b.like(start, block_iterations - 1));
  const Value zero = b.like(start, 0);
  const Value first = b.op(Op::add, start, b.op(Op::mul, b.range(zero, b.op(Op::div, rounded_up, length)), length));
  const Value end = lesser(b, b.op(Op::add, first, length), stop);

  const Value none = b.integer(Type::i32, 0);
  const Value flag = b.variable(none);
  iterations.visit(b, b.range(first, end), [&](const ItemPosition& at, Value) {
    ItemCopy item(b, prescan.kernel, at.row, at.x);
    item.provide(prescan.flag, flag);
    item.emit_all();
  });
  b.control(Op::end);

  b.control(Op::if_, {b.op(Op::eq, b.read(flag), none)});
  common(first, end);
  b.control(Op::else_);
  iterations.run(b, item_, first, end);
  b.control(Op::end);
  b.control(Op::end);
}

}  // namespace isokern::ir
