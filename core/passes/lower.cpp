#include <algorithm>

#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

/// A loop whose bounds are not constants counts as long: sharing a short launch among threads wastes microseconds,
/// while running a long one on a single thread wastes far more.
int64_t estimate_cost(const Kernel& kernel) {
  constexpr double unknown_rounds = 4096;
  constexpr double most = 1e9;
  std::vector<double> weights{1};
  double cost = 1;
  for (const Instr& instr : kernel.code) {
    if (instr.op != Op::constant && instr.op != Op::argument) cost += weights.back();
    if (instr.op == Op::end) weights.pop_back();
    if (!opens_region(instr.op)) continue;
    double rounds = is_loop(instr.op) ? unknown_rounds : is_rare(instr) ? 0 : 1;
    if (instr.op == Op::range && kernel[instr.args[0]].op == Op::constant && kernel[instr.args[1]].op == Op::constant) {
      rounds = static_cast<double>(kernel[instr.args[1]].imm - kernel[instr.args[0]].imm);
    }
    weights.push_back(std::min(weights.back() * rounds, most));
  }
  return static_cast<int64_t>(std::min(cost, most));
}

Kernel schedule(const Kernel& item, const Layout& layout, const Target& target) {
  if (target.model == Target::Model::threads) {
    return item.group_size > 0 ? schedule_groups(item, layout) : schedule_threads(item, layout);
  }
  if (item.group_size == 0) return schedule_loops(item, layout);
  Kernel group = serialize_atomics(schedule_phases(repeat_exits(align_rounds(item)), layout));
  group.cost *= item.group_size;
  return group;
}

}  // namespace

Kernel lower(const Kernel& kernel, const Routes& routes, const Layout& layout, std::span<const ScalarClass> scalars,
             const Target& target) {
  Kernel item = remove_dead_code(resolve_addresses(kernel, routes, layout, scalars));
  item = remove_dead_code(narrow_integers(item, layout, target));
  item = remove_dead_code(legalize(lower_atomics(item, target)));
  if (target.cannot_select_bytes) item = mask_byte_selects(item);
  verify(item);
  item.cost = estimate_cost(item);

  Kernel lowered = remove_dead_code(address_parts(schedule(item, layout, target)));
  assign_parameters(lowered, target);
  verify(lowered);
  return lowered;
}

}  // namespace isokern::ir
