// Applies the GPU schedules for a launch in which an array is contiguous along another axis than the last. The items go
// in tiles over those two axes, so that reads and writes both coalesce.
#include <algorithm>

#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/schedule.hpp"

namespace isokern::ir {
namespace {

/// An item's coordinates in its tile.
struct InTile {
  Value write;
  Value read;
};

}  // namespace

Kernel apply_thread_transpose(const Kernel& item, const LayoutKey& layout) {
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const size_t write_axis = transpose.write_axis;
  const size_t read_axis = transpose.read_axis;
  const Schedule::Size each = transpose.items;
  const int warp_width = transpose.warp_width;
  const int warp_height = warp_size / warp_width;
  const int warps_across = transpose.threads.write / warp_width;

  Builder b(item, Stage::lowered);
  const Value thread = begin_thread(b, layout);
  TileOrigin own(b, layout, b.op(Op::div, thread, b.like(thread, item.schedule.grid.threads)));
  own = own.moved(write_axis, digit_of(b, thread, 1, warp_width), each.write);
  own = own.moved(read_axis, digit_of(b, thread, warp_width, warp_height), each.read);
  own = own.moved(write_axis, digit_of(b, thread, warp_size, warps_across), warp_width * each.write);
  own = own.moved(read_axis, digit_of(b, thread, warp_size * warps_across, transpose.threads.read / warp_height),
                  warp_height * each.read);
  const auto position_of = [&](Value k) {
    const TileOrigin column = own.moved(write_axis, digit_of(b, k, 1, each.write));
    return column.moved(read_axis, digit_of(b, k, each.write, each.read)).position();
  };
  const ThreadItems items{each.write * each.read, position_of};
  // Guarded accesses could not be merged into vector accesses.
  item.schedule.kind == Schedule::Kind::register_transpose ? jam_if_whole(b, item, layout, items)
                                                           : jam_or_loop(b, item, layout, items);
  b.control(Op::end);
  return b.finish();
}

// A warp fills the buffers along the read axis, and then runs its items along the write axis.
Kernel apply_shared_transpose(const Kernel& item, const LayoutKey& layout) {
  const Schedule::Transpose& transpose = *item.schedule.transpose;
  const std::vector<Value>& loads = transpose.staged_loads;
  const int write_extent = item.schedule.grid.extent(transpose.write_axis);
  const int read_extent = item.schedule.grid.extent(transpose.read_axis);
  constexpr int threads = large_group_size;
  const int items_each = write_extent * read_extent / threads;
  // A spare word in each line of a buffer avoids bank conflicts.
  const auto pitch_of = [&](Type type) { return read_extent + std::max(1, 4 / bytes(type)); };

  Builder b(item, Stage::lowered);
  b.kernel().group_size = threads;
  b.kernel().group = {threads};
  const Value number = own_group(b, layout);
  const TileOrigin tile(b, layout, number);
  const Value thread = b.cast(b.type(number), b.emit({Op::local_item, Type::u32}));

  // The line that holds the thread's item `k`, where neighbouring threads go along lines of `length` items.
  const auto line = [&](Value k, int length) {
    const Value first = digit_of(b, thread, length, threads / length);
    return b.op(Op::add, first, b.op(Op::mul, b.cast(b.type(first), k), b.like(first, threads / length)));
  };
  const auto fetches = [&](Value k) {
    const Value along = digit_of(b, thread, 1, read_extent);
    return InTile{line(k, read_extent), along};
  };
  const auto runs = [&](Value k) {
    const Value along = digit_of(b, thread, 1, write_extent);
    return InTile{along, line(k, write_extent)};
  };
  const auto position_at = [&](const InTile& at) {
    return tile.moved(transpose.write_axis, at.write).moved(transpose.read_axis, at.read).position();
  };
  const auto slot = [&](const InTile& at, Type type) {
    return b.op(Op::add, b.op(Op::mul, at.write, b.like(at.write, pitch_of(type))), at.read);
  };

  std::vector<uint64_t> buffers;
  for (const Value load : loads) {
    const Instr& instr = item[load];
    buffers.push_back(b.add_buffer(Space::shared, instr.type, write_extent * pitch_of(instr.type)));
    std::vector<Value> values(static_cast<size_t>(items_each));
    for (int k = 0; Value & value : values) {
      const ItemPosition position = position_at(fetches(b.like(thread, k++)));
      const Value offset = ItemCopy(b, item, position.row, position.x).compute(instr.args[0]);
      value = b.emit({Op::load_if, instr.type, instr.imm, {offset, position.exists}, 0, instr.part});
    }
    for (int k = 0; const Value value : values)
      b.emit({Op::store, Type::none, buffers.back(), {slot(fetches(b.like(thread, k++)), instr.type), value}});
  }
  b.append({Op::barrier, Type::none, 1});

  const auto provide = [&](ItemCopy& copy, Value k) {
    for (size_t n = 0; n < loads.size(); ++n) {
      const Type type = item[loads[n]].type;
      copy.provide(loads[n], b.emit({Op::load, type, buffers[n], {slot(runs(k), type)}}));
    }
  };
  unroll_and_jam(b, item, layout, {items_each, [&](Value k) { return position_at(runs(k)); }, provide}, Edges::guarded);
  return b.finish();
}

}  // namespace isokern::ir
