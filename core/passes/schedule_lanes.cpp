// A thread runs enough neighbouring items to move 16 bytes at once, but only where every store becomes wide: scattered
// narrow stores would cost more than the loads gain.
#include <algorithm>
#include <bit>

#include "core/passes/lead_store.hpp"
#include "core/passes/patterns.hpp"
#include "core/passes/rare_branches.hpp"
#include "core/passes/several_items.hpp"
#include "core/passes/thread_schedules.hpp"

namespace isokern::ir {
namespace {

constexpr int max_log_lanes = std::countr_zero(unsigned{wide_bytes});

/// By instruction, the accesses outside branches for which `merges` holds. Empty unless they make `lanes` worthwhile.
template <class Merges>
std::vector<bool> find_wide(const Kernel& item, int lanes, const Merges& merges) {
  std::vector<bool> wide(item.size());
  int depth = 0;
  for (Value v = 0; v < item.size(); ++v) {
    const Instr& instr = item[v];
    depth += depth_change(instr.op);
    if (instr.op != Op::load && instr.op != Op::store) continue;
    const ArrayInfo& array = item.arrays[instr.imm];
    if (array.internal) continue;  // the log
    wide[v] = depth == 0 && array.pitch == array.parts && merges(instr);
    const bool suits = wide[v] ? bytes(array.type) * array.parts * lanes <= wide_bytes : instr.op == Op::load;
    if (!suits && lanes > 1) return {};
  }
  return std::ranges::count(wide, true) > 0 ? wide : std::vector<bool>();
}

Builder start(const Kernel& item, const Layout& layout, int lanes, int slack) {
  Builder b(item, Stage::lowered);
  b.kernel().lanes = lanes;
  b.kernel().cells = {.extents = box(layout, {{layout.last(), lanes}}), .slack = slack};
  return b;
}

Items lanes_of(Builder& b, const Layout& layout, const Cell& cell) {
  const int count = b.kernel().lanes;
  return {count, [&b, &layout, cell](Value k) { return cell.moved(layout.last(), as_signed(b, k)).spot(); }};
}

}  // namespace

std::optional<Kernel> schedule_aligned_lanes(const Kernel& item, const Layout& layout) {
  const auto hinders = [](Op op) { return is_loop(op) || op == Op::return_if; };
  if (uses_on_common_path(item, hinders) || !uses(item, Op::store)) return std::nullopt;
  for (int log_lanes = max_log_lanes; log_lanes >= 0; --log_lanes) {
    const int lanes = 1 << log_lanes;
    if (lanes > 1 && !is_short(item, lanes)) continue;
    const std::vector<Pattern> patterns = find_patterns(item, layout, log_lanes);
    const std::vector<bool> wide = find_wide(item, lanes, [&](const Instr& access) {
      const ArrayInfo& array = item.arrays[access.imm];
      const Pattern& offset = patterns[access.args[0]];
      if (lanes == 1) return array.aligned && array.parts > 1;  // one complex number
      return array.aligned && offset.step == Pattern::Step::one && offset.zeros >= log_lanes;
    });
    if (wide.empty()) continue;

    Builder b = start(item, layout, lanes, 0);
    const Items items = lanes_of(b, layout, Cell(b, layout, begin_thread(b, layout)));
    lanes == 1 ? run_side_by_side(b, item, layout, items, Edges::none, wide)
               : run_whole_or_in_turn(b, item, layout, items, wide);
    b.control(Op::end);
    return b.finish();
  }
  return std::nullopt;
}

std::optional<Kernel> schedule_shifted_lanes(const Kernel& item, const Layout& layout) {
  const std::optional<Value> lead = find_lead_store(item, layout);
  for (int lanes = wide_bytes; lead && lanes > 1; lanes /= 2) {
    const std::vector<bool> wide = find_wide(item, lanes, [&](const Instr& access) {
      return access.imm < layout.arrays.size() && layout.arrays[access.imm].in_step;
    });
    if (wide.empty() || !can_interleave(item, 2 * lanes)) continue;

    Builder b = start(item, layout, lanes, lanes - 1);
    const Items items = lanes_of(b, layout, Cell(b, layout, begin_thread(b, layout)).aligned(item, *lead, lanes));
    b.control(Op::if_, {is_whole(b, layout, items)});
    run_side_by_side(b, item, layout, items, Edges::none, wide);
    b.control(Op::else_);  // most warps have an end of a row, and would wait for a loop
    run_side_by_side(b, item, layout, items, Edges::guarded);
    b.control(Op::end);
    b.control(Op::end);
    return b.finish();
  }
  return std::nullopt;
}

}  // namespace isokern::ir
