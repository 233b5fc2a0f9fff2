// A boundary condition is often a select between two elements of one array. One load from the selected offset takes
// half the registers of two, so a GPU's compiler can start all of an item's loads before it waits for the first.
#include <algorithm>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {

Kernel merge_selected_loads(const Kernel& kernel) {
  // Fewer loads fit in registers anyway, and a schedule may share them between neighbouring items.
  constexpr int max_unmerged = 32;
  if (std::ranges::count_if(kernel.code, is_load) <= max_unmerged) return kernel;

  std::vector<int> users(kernel.size());
  std::vector<bool> may_need_memory(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    for (const Value arg : instr.args) ++users[arg];
    may_need_memory[v] = (!info(instr.op).pure && instr.op != Op::range) ||
                         std::ranges::any_of(instr.args, [&](Value arg) { return may_need_memory[arg]; });
  }

  // The load moves to the select, so nothing may write its array. A condition that needs memory would delay it.
  const auto merges = [&](const Instr& select) {
    if (select.op != Op::select || may_need_memory[select.args[0]]) return false;
    const Instr& yes = kernel[select.args[1]];
    const Instr& no = kernel[select.args[2]];
    if (!is_load(yes) || !is_load(no) || yes.imm != no.imm || yes.part != no.part) return false;
    const ArrayInfo& array = kernel.arrays[yes.imm];
    return users[select.args[1]] == 1 && users[select.args[2]] == 1 && array.space == Space::device && !array.written &&
           !array.aliased && kernel[yes.args[0]].type == kernel[no.args[0]].type;
  };

  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value old) {
    if (!merges(kernel[old])) return b.append(instr);
    Instr load = b[instr.args[1]];
    std::vector<Value> other = b[instr.args[2]].args;
    if (load.args.size() != other.size()) {
      load.op = Op::load_if;
      (other.size() == 1 ? other : load.args).push_back(b.bits(Type::boolean, 1));
    }
    for (size_t k = 0; k < other.size(); ++k) load.args[k] = b.select(instr.args[0], load.args[k], other[k]);
    return b.append(std::move(load));
  });
  return b.finish();
}

}  // namespace isokern::ir
