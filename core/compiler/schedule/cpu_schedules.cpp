// Applies the CPU schedules for a launch without groups: the outer loops over the chunk of tiles that a call is given.
#include <algorithm>

#include "core/compiler/emit/division.hpp"
#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/schedule.hpp"

namespace isokern::ir {
namespace {

/// Opens a loop over [0, count) whose iterations are different items. The counter is an i64.
Value independent_range(Builder& b, int count) {
  const Value start = b.integer(Type::i64, 0);
  return b.independent_range(start, b.like(start, count));
}

/// Emits a loop over the items [start, stop) of a row.
void run_along(Builder& b, const Kernel& item, const Row& row, Value start, Value stop) {
  ItemCopy(b, item, row, b.independent_range(start, stop)).emit_all();
  b.control(Op::end);
}

/// Emits a loop over the whole rows [start, stop), each of Schedule::unrolled_row items. `plane` locates them: it is
/// the Row that they would form if each were one item.
void run_short_rows(Builder& b, const Kernel& item, const Row& plane, Value start, Value stop) {
  const Value y = b.independent_range(start, stop);
  const Value length = b.like(y, item.schedule.unrolled_row);
  Row row{plane.coordinates, b.op(Op::mul, b.op(Op::add, b.cast(Type::i64, plane.first_item), y), length)};
  row.coordinates.push_back(y);
  run_along(b, item, row, b.like(y, 0), length);
  b.control(Op::end);
}

/// The items along the write axis that one iteration of the transposing loop moves.
int strip_width(const Kernel& item, const std::vector<Value>& loads) {
  return std::ranges::all_of(loads, [&](Value v) { return bytes(item[v].type) >= 4; }) ? 4 : 8;
}

/// Runs a tile whose staged loads are first transposed into buffers, by a loop whose stores become
/// shuffles. A buffer is indexed by (strip, line, item): lines run along the write axis, and are cut into `strips`.
void run_buffered(Builder& b, const Kernel& item, const TileOrigin& tile, Value strips) {
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const std::vector<Value>& loads = transpose.staged_loads;
  const int lines = item.schedule.grid.extent(transpose.read_axis);
  const int width = strip_width(item, loads);
  const Value zero = b.like(strips, 0);
  const auto position = [&](Value strip, Value line, Value k) {
    const size_t along = transpose.write_axis;
    return tile.moved(along, strip, width).moved(along, k).moved(transpose.read_axis, line).position();
  };
  const auto slot = [&](Value strip, Value line, Value k) {
    const Value row = b.op(Op::add, b.op(Op::mul, strip, b.like(k, lines)), line);
    return b.op(Op::add, b.op(Op::mul, row, b.like(k, width)), k);
  };

  std::vector<uint64_t> buffers;
  for (const Value load : loads) {
    const Instr& instr = item[load];
    const uint64_t buffer = buffers.emplace_back(
        b.add_buffer(Space::local, instr.type, lines * item.schedule.grid.extent(transpose.write_axis)));
    const Value strip = b.range(zero, strips);
    const Value line = independent_range(b, lines);
    for (int k = 0; k < width; ++k) {
      const ItemPosition at = position(strip, line, b.like(line, k));
      const Value offset = ItemCopy(b, item, at.row, at.x).compute(instr.args[0]);
      const Value value = b.emit({Op::load, instr.type, instr.imm, {offset}, 0, instr.part});
      b.emit({Op::store, Type::none, buffer, {slot(strip, line, b.like(line, k)), value}});
    }
    b.control(Op::end);
    b.control(Op::end);
  }

  const Value line = independent_range(b, lines);
  const Value strip = b.range(zero, strips);
  const Value k = independent_range(b, width);
  const ItemPosition at = position(strip, line, k);
  ItemCopy copy(b, item, at.row, at.x);
  for (size_t n = 0; n < loads.size(); ++n)
    copy.provide(loads[n], b.emit({Op::load, item[loads[n]].type, buffers[n], {slot(strip, line, k)}}));
  copy.emit_all();
  for (int loop = 0; loop < 3; ++loop) b.control(Op::end);
}

}  // namespace

// The divisions that find an item's coordinates happen once a row, which leaves a plain innermost loop to vectorise.
Kernel apply_row_loops(const Kernel& item, const LayoutKey& layout) {
  const int unrolled_row = item.schedule.unrolled_row;
  Builder b(item, Stage::lowered);
  if (item.schedule.nontemporal) b.kernel().arrays[static_cast<size_t>(layout.size.main_output)].nontemporal = true;
  // An unrolled row is treated as one item, and the axis before it as the last axis.
  const size_t last = layout.last() - (unrolled_row > 0 ? 1 : 0);
  b.kernel().cost *= std::max(unrolled_row, 1);
  const auto run = [&](Value number, Value start, Value stop) {
    const Row row = locate_row(b, last, b.cast(Type::u64, number));
    unrolled_row > 0 ? run_short_rows(b, item, row, start, stop) : run_along(b, item, row, start, stop);
  };

  const Value begin = b.emit({Op::chunk_begin, Type::i64});
  const Value end = b.emit({Op::chunk_end, Type::i64});
  const Value zero = b.like(begin, 0);
  if (last == 0) {
    run(zero, begin, end);
    return b.finish();
  }
  const Argument length = collapsed_extent(item, last);
  const auto row_of = [&](Value number) {
    return b.cast(Type::i64, divide(b, b.cast(Type::u64, number), length).quotient);
  };
  const Value first_row = row_of(begin);
  const Value last_row = row_of(b.op(Op::sub, end, b.like(end, 1)));
  const Value row = b.range(first_row, b.op(Op::add, last_row, b.like(end, 1)));
  const Value whole = b.argument(length);
  const Value first_item = b.op(Op::mul, row, whole);
  const Value skipped = b.op(Op::sub, begin, first_item);
  const Value left = b.op(Op::sub, end, first_item);
  const Value start = greater(b, skipped, zero);
  run(row, start, lesser(b, left, whole));
  b.control(Op::end);
  return b.finish();
}

Kernel apply_tile_loops(const Kernel& item, const LayoutKey& layout) {
  const GridMapping& grid = item.schedule.grid;
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const bool is_buffered = !transpose.staged_loads.empty();
  Builder b(item, Stage::lowered);
  b.kernel().cost *= int64_t{grid.extent(transpose.read_axis)} * grid.extent(transpose.write_axis);

  const Value begin = b.emit({Op::chunk_begin, Type::i64});
  const TileOrigin tile(b, layout, b.cast(Type::u64, b.range(begin, b.emit({Op::chunk_end, Type::i64}))));
  const Value zero = b.like(begin, 0);
  const auto length = [&](size_t axis) {
    const Value left = b.op(Op::sub, tile.extent(axis), tile.first(axis));
    return lesser(b, left, b.like(left, grid.extent(axis)));
  };
  if (is_buffered) {
    const Value strip = b.like(zero, strip_width(item, transpose.staged_loads));
    const Value has_whole_strips = b.op(Op::eq, b.op(Op::rem, length(transpose.write_axis), strip), zero);
    const Value has_all_lines =
        b.op(Op::eq, length(transpose.read_axis), b.like(zero, grid.extent(transpose.read_axis)));
    b.control(Op::if_, {b.op(Op::bit_and, has_whole_strips, has_all_lines)});
    run_buffered(b, item, tile, b.op(Op::div, length(transpose.write_axis), strip));
    b.control(Op::else_);
  }
  const Value right = b.op(Op::add, tile.first(layout.last()), length(layout.last()));
  const ItemPosition start = tile.moved(*grid.second_axis, b.range(zero, length(*grid.second_axis))).position();
  run_along(b, item, start.row, start.x, right);
  b.control(Op::end);
  if (is_buffered) b.control(Op::end);
  b.control(Op::end);
  return b.finish();
}

}  // namespace isokern::ir
