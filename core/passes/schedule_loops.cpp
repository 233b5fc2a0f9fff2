// The divisions that find an item's coordinates happen once a row, which leaves a plain innermost loop to vectorise.
#include "core/passes/divide.hpp"
#include "core/passes/item.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/rare_branches.hpp"
#include "core/passes/tiles.hpp"

namespace isokern::ir {
namespace {

/// Short enough that what the probe reads is still in the first cache afterwards.
constexpr int64_t block_items = 512;

void emit_loop(Builder& b, const Kernel& kernel, const Row& row, Value start, Value stop) {
  ItemCopy(b, kernel, row, b.range(start, stop)).emit_all();
  b.control(Op::end);
}

/// A branch keeps a loop from vectorising. So each block of items is asked first whether any takes a rare one, and if
/// none does, it runs without them.
void emit_blocks(Builder& b, const Kernel& kernel, const RareProbe& probe, const Row& row, Value start, Value stop) {
  const Value length = b.like(start, block_items);
  const Value rounded_up = b.op(Op::add, b.op(Op::sub, stop, start), b.like(start, block_items - 1));
  const Value zero = b.like(start, 0);
  const Value first = b.op(Op::add, start, b.op(Op::mul, b.range(zero, b.op(Op::div, rounded_up, length)), length));
  const Value whole = b.op(Op::add, first, length);
  const Value end = b.select(b.op(Op::lt, whole, stop), whole, stop);

  const Value none = b.integer(Type::i32, 0);
  const Value flag = b.emit({Op::variable, Type::i32, 0, {none}});
  ItemCopy item(b, probe.kernel, row, b.range(first, end));
  item[probe.flag] = flag;
  item.emit(0, probe.flag);
  item.emit(probe.flag + 1, probe.kernel.size());
  b.control(Op::end);

  b.control(Op::if_, {b.op(Op::eq, b.emit({Op::read, Type::i32, 0, {flag}}), none)});
  emit_loop(b, without_rare_branches(kernel), row, first, end);
  b.control(Op::else_);
  emit_loop(b, kernel, row, first, end);
  b.control(Op::end);
  b.control(Op::end);
}

}  // namespace

Kernel schedule_loops(const Kernel& kernel, const Layout& layout) {
  Builder b(kernel, Stage::lowered);
  const std::optional<RareProbe> probe = probe_rare_branches(kernel);
  const auto run_row = [&](const Row& row, Value start, Value stop) {
    probe ? emit_blocks(b, kernel, *probe, row, start, stop) : emit_loop(b, kernel, row, start, stop);
  };
  const auto run_items = [&](Value row, Value start, Value stop) {
    run_row(locate_row(b, layout, b.cast(Type::u64, row)), start, stop);
  };

  const Value begin = b.emit({Op::chunk_begin, Type::i64});
  const Value end = b.emit({Op::chunk_end, Type::i64});
  const Value zero = b.like(begin, 0);
  if (layout.axes.size() == 1) {
    run_items(zero, begin, end);
    return b.finish();
  }

  if (layout.turned_axis >= 0) {
    const Tile tile(b, layout, b.cast(Type::u64, b.range(begin, end)));
    const auto end_from = [&](Value first, Value extent) {
      const Value whole = b.op(Op::add, first, b.like(first, tile_side));
      return b.cast(Type::i64, b.select(b.op(Op::lt, whole, extent), whole, extent));
    };
    const Value right = end_from(tile.left, tile.width);
    const Value bottom = end_from(tile.top, tile.height);
    const Row row = tile.row(b.cast(Type::u64, b.range(b.cast(Type::i64, tile.top), bottom)));
    run_row(row, b.cast(Type::i64, tile.left), right);
    b.control(Op::end);
    b.control(Op::end);
    b.kernel().cost *= int64_t{tile_side} * tile_side;
    return b.finish();
  }

  const Argument length = collapsed_extent(kernel, layout.axes.size() - 1);
  const auto row_of = [&](Value item) {
    return b.cast(Type::i64, divide(b, b.cast(Type::u64, item), length).quotient);
  };
  const Value first_row = row_of(begin);
  const Value last_row = row_of(b.op(Op::sub, end, b.like(end, 1)));
  const Value row = b.range(first_row, b.op(Op::add, last_row, b.like(end, 1)));

  const Value whole = b.argument(length);
  const Value first_item = b.op(Op::mul, row, whole);
  const Value skipped = b.op(Op::sub, begin, first_item);
  const Value left = b.op(Op::sub, end, first_item);
  const Value start = b.select(b.op(Op::lt, zero, skipped), skipped, zero);
  run_items(row, start, b.select(b.op(Op::lt, left, whole), left, whole));
  b.control(Op::end);
  return b.finish();
}

}  // namespace isokern::ir
