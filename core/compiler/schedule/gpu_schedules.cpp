// Applies the GPU schedules that are not transposes. The grid is always one-dimensional, so no shape meets a device's
// limit along y or z.
#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/schedule.hpp"

namespace isokern::ir {
namespace {

/// The `vector_width` neighbouring items that start at the origin of `tile`.
ThreadItems neighbours(Builder& b, const LayoutKey& layout, const TileOrigin& tile) {
  return {b.kernel().schedule.vector_width,
          [&b, &layout, tile](Value k) { return tile.moved(layout.last(), as_signed(b, k)).position(); }};
}

}  // namespace

Kernel apply_one_item(const Kernel& item, const LayoutKey& layout) {
  Builder b(item, Stage::lowered);
  const ItemPosition position = TileOrigin(b, layout, begin_thread(b, layout)).position();
  ItemCopy(b, item, position.row, position.x).emit_all();
  b.control(Op::end);
  return b.finish();
}

Kernel apply_vectorized(const Kernel& item, const LayoutKey& layout) {
  const std::vector<bool>& accesses = item.schedule.vector_accesses;
  Builder b(item, Stage::lowered);
  const ThreadItems items = neighbours(b, layout, TileOrigin(b, layout, begin_thread(b, layout)));
  items.count == 1 ? unroll_and_jam(b, item, layout, items, Edges::none, accesses)
                   : jam_if_whole(b, item, layout, items, accesses);
  b.control(Op::end);
  return b.finish();
}

Kernel apply_peeled(const Kernel& item, const LayoutKey& layout) {
  const Schedule& schedule = item.schedule;
  Builder b(item, Stage::lowered);
  const TileOrigin tile(b, layout, begin_thread(b, layout));
  const ThreadItems items =
      neighbours(b, layout, align_tile(b, tile, item, *schedule.aligned_store, schedule.vector_width));
  b.control(Op::if_, {is_whole(b, layout, items)});
  unroll_and_jam(b, item, layout, items, Edges::none, schedule.vector_accesses);
  b.control(Op::else_);  // guards and not a serial loop: most warps hold an end of a row, and would wait for it
  unroll_and_jam(b, item, layout, items, Edges::guarded);
  b.control(Op::end);
  b.control(Op::end);
  return b.finish();
}

Kernel apply_register_tiled(const Kernel& item, const LayoutKey& layout) {
  const Schedule& schedule = item.schedule;
  const std::vector<size_t>& axes = schedule.register_axes;
  const int threads = schedule.grid.threads;
  const int side = schedule.grid.extent(axes.front());
  const int count = axes.size() == 1 ? side : side * side;
  Builder b(item, Stage::lowered);
  const Value thread = begin_thread(b, layout);
  TileOrigin tile(b, layout, b.op(Op::div, thread, b.like(thread, threads)));
  if (schedule.aligned_store) {
    tile = align_tile(b, tile, item, *schedule.aligned_store, threads);
    tile = tile.moved(layout.last(), digit_of(b, thread, 1, threads));
  }
  const auto position_of = [&](Value k) {
    const TileOrigin row = tile.moved(axes.front(), digit_of(b, k, 1, side));
    return row.moved(axes.back(), digit_of(b, k, side, count / side)).position();
  };
  jam_if_whole(b, item, layout, {count, position_of});
  b.control(Op::end);
  return b.finish();
}

Kernel apply_coarsened(const Kernel& item, const LayoutKey& layout) {
  const int threads = item.schedule.grid.threads;
  const int count = item.schedule.grid.tiles / threads;
  Builder b(item, Stage::lowered);
  const Value thread = begin_thread(b, layout);
  const Value in_block = b.op(Op::rem, thread, b.like(thread, threads));
  const Value before = b.op(Op::sub, thread, in_block);
  const Value first = b.op(Op::add, b.op(Op::mul, before, b.like(thread, count)), in_block);
  const Value tiles = b.argument({.type = b.type(thread), .index = shape_arg::tiles, .name = "tiles"});
  const auto position_of = [&](Value k) {
    const Value number = b.op(Op::add, first, b.op(Op::mul, k, b.like(k, threads)));
    ItemPosition position = TileOrigin(b, layout, number).position();
    position.exists = b.op(Op::lt, number, tiles);
    return position;
  };
  jam_if_whole(b, item, layout, {count, position_of});
  b.control(Op::end);
  return b.finish();
}

Kernel apply_thread_groups(const Kernel& item, const LayoutKey& layout) {
  Builder b(item, Stage::lowered);
  const ItemPosition group = locate_block(b, layout);
  const Value thread = b.emit({Op::local_item, Type::u32});
  const auto lower_instruction = [&](const Instr& instr, Value) {
    switch (instr.op) {
      case Op::item:
      case Op::position: return own_index(b, instr, group.row, group.x);
      case Op::local_item: return b.cast(Type::i64, thread);
      case Op::local_position: return local_position(b, thread, instr.imm);
      case Op::uniform: return instr.args[0];
      default: return b.emit(instr);
    }
  };
  as_item(b, item, [&] { rewrite(item, lower_instruction); });
  return b.finish();
}

}  // namespace isokern::ir
