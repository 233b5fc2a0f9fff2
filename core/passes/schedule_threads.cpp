// Memory runs at its full rate only if each thread has about 16 bytes under way, so a thread gets several items where
// it can. The grid is always one-dimensional, so no shape meets a limit along y or z.
#include <algorithm>

#include "core/passes/passes.hpp"
#include "core/passes/several_items.hpp"
#include "core/passes/thread_schedules.hpp"

namespace isokern::ir {
namespace {

Kernel schedule_single(const Kernel& item, const Layout& layout) {
  Builder b(item, Stage::lowered);
  const Spot spot = Cell(b, layout, begin_thread(b, layout)).spot();
  ItemCopy(b, item, spot.row, spot.x).emit_all();
  b.control(Op::end);
  return merge_accesses(b.finish());
}

/// A thread's items lie a block apart in row-major order, so a warp's accesses coalesce whatever the extents are.
std::optional<Kernel> schedule_spread(const Kernel& item, const Layout& layout) {
  constexpr int team = 256;
  constexpr int count = 4;
  constexpr int max_accesses = 8;  // an item with more has enough under way
  const auto accesses = std::ranges::count_if(
      item.code, [&](const Instr& instr) { return is_access(instr.op) && !item.arrays[instr.imm].internal; });
  if (accesses > max_accesses || !can_interleave(item, count)) return std::nullopt;

  Builder b(item, Stage::lowered);
  b.kernel().cells = {.team = team, .per_team = team * count};
  const Value thread = begin_thread(b, layout);
  const Value member = b.op(Op::rem, thread, b.like(thread, team));
  const Value before = b.op(Op::sub, thread, member);
  const Value first = b.op(Op::add, b.op(Op::mul, before, b.like(thread, count)), member);
  const Value cells = b.argument({.type = b.type(thread), .index = fact::cells, .name = "cells"});
  const auto spot_of = [&](Value k) {
    const Value number = b.op(Op::add, first, b.op(Op::mul, k, b.like(k, team)));
    Spot spot = Cell(b, layout, number).spot();
    spot.exists = b.op(Op::lt, number, cells);
    return spot;
  };
  run_whole_or_in_turn(b, item, layout, {count, spot_of});
  b.control(Op::end);
  return b.finish();
}

}  // namespace

Kernel schedule_threads(const Kernel& kernel, const Layout& layout, const Target& target) {
  if (layout.turned_axis >= 0) return schedule_tiles(kernel, layout, target);
  if (std::optional<Kernel> lanes = schedule_aligned_lanes(kernel, layout)) return *std::move(lanes);
  Kernel single = schedule_single(kernel, layout);
  if (!layout.large || uses(single, Op::load_wide) || uses(single, Op::store_wide)) return single;
  for (const auto schedule : {schedule_patches, schedule_shifted_lanes, schedule_spread}) {
    if (std::optional<Kernel> scheduled = schedule(kernel, layout)) return *std::move(scheduled);
  }
  return single;
}

}  // namespace isokern::ir
