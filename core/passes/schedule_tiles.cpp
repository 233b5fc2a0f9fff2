// A block of threads runs a tile. A warp takes 16 items along the axis that is written by 2 along the other, so each of
// its accesses touches few cache lines, and the cache joins the rest. That needs no shared memory and no barrier.
#include <algorithm>

#include "core/passes/passes.hpp"
#include "core/passes/tiles.hpp"

namespace isokern::ir {
namespace {

constexpr int warp = 32;
constexpr int warp_width = 16;
constexpr int warp_height = warp / warp_width;
constexpr int items_each = tile_side * tile_side / tile_threads;
constexpr size_t max_copied_instructions = 512;

struct Spot {
  Row row;
  Value x;
  Value exists;
};

/// Of the thread's item `k`.
Spot spot_of(Builder& b, const Layout& layout, const Tile& tile, Value thread, Value k) {
  const auto part = [&](int unit, int count, int scale) {
    const Value digit = b.op(Op::rem, b.op(Op::div, thread, b.like(thread, unit)), b.like(thread, count));
    return b.op(Op::mul, digit, b.like(thread, scale));
  };
  const Value along = b.op(Op::add, part(1, warp_width, 1), part(warp, tile_side / warp_width, warp_width));
  const int band = warp * tile_side / warp_width;  // the threads that span the tile
  const Value first =
      b.op(Op::add, part(warp_width, warp_height, 1), part(band, tile_threads / band, warp_height * items_each));
  const Value other = b.op(Op::add, first, b.op(Op::mul, k, b.like(k, warp_height)));
  const Value y = b.op(Op::add, tile.top, layout.writes_turned ? along : other);
  const Value x = b.op(Op::add, tile.left, layout.writes_turned ? other : along);
  return {tile.row(y), x, b.op(Op::bit_and, b.op(Op::lt, y, tile.height), b.op(Op::lt, x, tile.width))};
}

bool can_interleave(const Kernel& kernel) {
  return kernel.size() <= max_copied_instructions && std::ranges::none_of(kernel.code, [](const Instr& instr) {
           return is_loop(instr.op) || is_atomic(instr.op) || instr.op == Op::return_if || instr.op == Op::local;
         });
}

/// A statement at a time for all items, so that all their loads are under way at once. One past the edge reads zeros.
void interleave(Builder& b, const Kernel& kernel, const std::vector<Spot>& spots) {
  std::vector<ItemCopy> items;
  items.reserve(spots.size());
  for (const Spot& spot : spots) items.emplace_back(b, kernel, spot.row, spot.x);
  const std::vector<Value> match = match_regions(kernel);
  for (Value first = 0; first < kernel.size(); first = end_of(kernel, match, first) + 1) {
    const Instr& instr = kernel[first];
    for (size_t k = 0; k < items.size(); ++k) {
      const auto copy = [&] { items[k].emit(first, end_of(kernel, match, first) + 1); };
      if (instr.op == Op::load || instr.op == Op::load_if) {
        const Value guard =
            instr.op == Op::load ? spots[k].exists : b.op(Op::bit_and, spots[k].exists, items[k][instr.args[1]]);
        items[k][first] = b.emit({Op::load_if, instr.type, instr.imm, {items[k][instr.args[0]], guard}, 0, instr.part});
      } else if (has_effect(instr)) {
        b.when(spots[k].exists, copy);
      } else {
        copy();
      }
    }
  }
}

}  // namespace

Kernel schedule_tiles(const Kernel& kernel, const Layout& layout) {
  Builder b(kernel, Stage::lowered);
  const Type type = layout.narrow ? Type::u32 : Type::u64;
  const Value first = b.argument({.type = type, .index = fact::first_thread, .name = "first_thread"});
  const Value thread = b.op(Op::add, first, b.emit({Op::thread, type}));
  // The threads are whole tiles, so no group of them reaches past the last.
  const Tile tile(b, layout, b.op(Op::div, thread, b.like(thread, tile_threads)));
  if (can_interleave(kernel)) {
    std::vector<Spot> spots;
    spots.reserve(items_each);
    for (int k = 0; k < items_each; ++k) spots.push_back(spot_of(b, layout, tile, thread, b.like(thread, k)));
    interleave(b, kernel, spots);
  } else {
    const Value zero = b.like(thread, 0);
    const Spot spot = spot_of(b, layout, tile, thread, b.range(zero, b.like(thread, items_each)));
    b.when(spot.exists, [&] { ItemCopy(b, kernel, spot.row, spot.x).emit_all(); });
    b.control(Op::end);
  }
  return b.finish();
}

}  // namespace isokern::ir
