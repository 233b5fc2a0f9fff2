// Applies the CPU schedules for a launch without groups: the outer loops over the chunk of tiles that a call is given.
#include <algorithm>

#include "core/compiler/emit/division.hpp"
#include "core/compiler/emit/shuffles.hpp"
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
  if (item.schedule.register_axes.empty()) {
    run_along(b, item, row, b.like(y, 0), length);
  } else {
    for (int x = 0; x < item.schedule.unrolled_row; ++x) ItemCopy(b, item, row, b.like(y, x)).emit_all();
  }
  b.control(Op::end);
}

/// The numbers [start, stop), as i64.
struct Span {
  Value start;
  Value stop;
};

/// The lines along an axis that hold the numbers, of which there is at least one.
Span lines_over(Builder& b, const Span& numbers, size_t axis) {
  const auto line_of = [&](Value number) {
    return b.cast(Type::i64, divide(b, b.cast(Type::u64, number), collapsed_extent(b.kernel(), axis)).quotient);
  };
  const Value one = b.like(numbers.stop, 1);
  const Value first = line_of(numbers.start);
  return {first, b.op(Op::add, line_of(b.op(Op::sub, numbers.stop, one)), one)};
}

/// The coordinates of those of the numbers that lie in the line which starts at `first`.
Span part_in_line(Builder& b, const Span& numbers, Value first, size_t axis) {
  const Value skipped = b.op(Op::sub, numbers.start, first);
  const Value start = greater(b, skipped, b.like(first, 0));
  const Value left = b.op(Op::sub, numbers.stop, first);
  return {start, lesser(b, left, b.argument(collapsed_extent(b.kernel(), axis)))};
}

/// Emits the items of a tile along an axis.
Value length_of(Builder& b, const TileOrigin& tile, size_t axis) {
  const Value left = b.op(Op::sub, tile.fused_extent(axis), tile.first(axis));
  return lesser(b, left, b.like(left, b.kernel().schedule.grid.extent(axis)));
}

/// Copies what a load gives for the `lines` by `length` items of a tile to a new buffer, whose rows run along the write
/// axis. The innermost loop takes the neighbours of a few lines, and its stores become a transpose in registers. Past
/// the edges it repeats items, and so needs no mask.
uint64_t stage(Builder& b, const Kernel& item, Value load, const TileOrigin& tile, Value lines, Value length) {
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const Instr& instr = item[load];
  const int pitch = item.schedule.grid.extent(transpose.write_axis);
  const int lanes = transpose.read_lanes;
  const int width = std::max(count_transposed(instr.type, lanes), 4);  // so that several misses overlap
  const uint64_t buffer =
      b.add_buffer(Space::local, instr.type, item.schedule.grid.extent(transpose.read_axis) * pitch);
  const auto steps_over = [&](Value count, int step) {
    const Value steps = b.op(Op::div, b.op(Op::add, count, b.like(count, step - 1)), b.like(count, step));
    return b.op(Op::mul, b.range(b.like(count, 0), steps), b.like(count, step));
  };

  const Value first = steps_over(length, width);
  std::vector<TileOrigin> columns;
  for (int k = 0; k < width; ++k) {
    const Value own = lesser(b, b.op(Op::add, first, b.like(first, k)), b.op(Op::sub, length, b.like(length, 1)));
    columns.push_back(tile.moved(transpose.write_axis, own).unfused());
  }
  const Value block = lesser(b, steps_over(lines, lanes), b.op(Op::sub, lines, b.like(lines, lanes)));
  const Value line = b.op(Op::add, block, independent_range(b, lanes));
  const Value slot = b.op(Op::add, b.op(Op::mul, line, b.like(line, pitch)), first);
  for (int k = 0; k < width; ++k) {
    const ItemPosition at = columns[static_cast<size_t>(k)].moved(transpose.read_axis, line).position();
    const Value offset = ItemCopy(b, item, at.row, at.x).compute(instr.args[0]);
    const Value value = b.emit({Op::load, instr.type, instr.imm, {offset}, 0, instr.part});
    b.emit({Op::store, Type::none, buffer, {b.op(Op::add, slot, b.like(slot, k)), value}});
  }
  for (int loop = 0; loop < 3; ++loop) b.control(Op::end);
  return buffer;
}

/// Runs a tile whose staged loads are first transposed into buffers.
void run_buffered(Builder& b, const Kernel& item, const TileOrigin& tile) {
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const std::vector<Value>& loads = transpose.staged_loads;
  const Value length = length_of(b, tile, transpose.write_axis);
  const Value own_lines = length_of(b, tile, transpose.read_axis);
  // A tile with less than a vector of lines also stages some of the tile before it.
  const Value lines = greater(b, own_lines, b.like(own_lines, transpose.read_lanes));
  const Value borrowed = b.op(Op::sub, lines, own_lines);
  const TileOrigin staged = tile.moved(transpose.read_axis, borrowed, -1);
  std::vector<uint64_t> buffers;
  buffers.reserve(loads.size());
  for (const Value load : loads) buffers.push_back(stage(b, item, load, staged, lines, length));

  const Value line = b.range(borrowed, lines);
  const TileOrigin start = staged.moved(transpose.read_axis, line).unfused();
  const Value row = b.op(Op::mul, line, b.like(line, item.schedule.grid.extent(transpose.write_axis)));
  const Value k = b.independent_range(b.like(length, 0), length);
  const ItemPosition at = start.moved(transpose.write_axis, k).position();
  ItemCopy copy(b, item, at.row, at.x);
  for (size_t n = 0; n < loads.size(); ++n)
    copy.provide(loads[n], b.emit({Op::load, item[loads[n]].type, buffers[n], {b.op(Op::add, row, k)}}));
  copy.emit_all();
  for (int loop = 0; loop < 2; ++loop) b.control(Op::end);
}

}  // namespace

// The divisions that find an item's coordinates happen once a plane, which leaves a plain loop over its rows, and a
// plain innermost one to vectorise.
Kernel apply_row_loops(const Kernel& item, const LayoutKey& layout) {
  const int unrolled_row = item.schedule.unrolled_row;
  Builder b(item, Stage::lowered);
  if (item.schedule.nontemporal) b.kernel().arrays[static_cast<size_t>(layout.size.main_output)].nontemporal = true;
  // An unrolled row is treated as one item, and the axis before it as the last axis.
  const size_t last = layout.last() - (unrolled_row > 0 ? 1 : 0);
  b.kernel().cost *= std::max(unrolled_row, 1);

  const Span chunk{b.emit({Op::chunk_begin, Type::i64}), b.emit({Op::chunk_end, Type::i64})};
  Row row{{}, b.like(chunk.start, 0)};
  Span items = chunk;
  if (last > 0) {
    Span rows = lines_over(b, chunk, last);
    if (last > 1) {
      const Span planes = lines_over(b, rows, last - 1);
      row = locate_row(b, last - 1, b.cast(Type::u64, b.range(planes.start, planes.stop)));
      rows = part_in_line(b, rows, b.cast(Type::i64, row.first_item), last - 1);
    }
    const Value y = b.range(rows.start, rows.stop);
    row.coordinates.push_back(y);
    const Value number = b.op(Op::add, b.cast(Type::i64, row.first_item), y);
    row.first_item = b.op(Op::mul, number, b.argument(collapsed_extent(item, last)));
    items = part_in_line(b, chunk, row.first_item, last);
  }
  unrolled_row > 0 ? run_short_rows(b, item, row, items.start, items.stop)
                   : run_along(b, item, row, items.start, items.stop);
  for (size_t loop = 0; loop < std::min<size_t>(last, 2); ++loop) b.control(Op::end);
  return b.finish();
}

Kernel apply_tile_loops(const Kernel& item, const LayoutKey& layout) {
  const GridMapping& grid = item.schedule.grid;
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  Builder b(item, Stage::lowered);
  b.kernel().cost *= int64_t{grid.extent(transpose.read_axis)} * grid.extent(transpose.write_axis);

  const Value begin = b.emit({Op::chunk_begin, Type::i64});
  const TileOrigin tile(b, layout, b.cast(Type::u64, b.range(begin, b.emit({Op::chunk_end, Type::i64}))));
  if (transpose.staged_loads.empty()) {
    const Value right = b.op(Op::add, tile.first(layout.last()), length_of(b, tile, layout.last()));
    const Value line = b.range(b.like(begin, 0), length_of(b, tile, *grid.second_axis));
    const ItemPosition start = tile.moved(*grid.second_axis, line).position();
    run_along(b, item, start.row, start.x, right);
    b.control(Op::end);
  } else {
    run_buffered(b, item, tile);
  }
  b.control(Op::end);
  return b.finish();
}

}  // namespace isokern::ir
