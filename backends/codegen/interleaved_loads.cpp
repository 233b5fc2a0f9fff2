#include "backends/codegen/interleaved_loads.hpp"

#include <algorithm>
#include <map>

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Value;

/// The affine part of a value: its constant coefficient for each loop counter.
using Steps = std::map<Value, uint64_t>;

Steps steps_of(const ir::Kernel& kernel, Value v, const std::vector<Steps>& known) {
  const ir::Instr& instr = kernel[v];
  Steps steps;
  const auto add = [&](size_t operand, uint64_t factor) {
    for (const auto& [counter, step] : known[instr.args[operand]]) steps[counter] += step * factor;
  };
  if (!ir::is_integer(instr.type)) return steps;
  const bool by_constant = instr.args.size() == 2 && kernel[instr.args[1]].op == Op::constant;
  if (instr.op == Op::range) steps[v] = 1;
  // The C compiler may discover that a variable is an induction variable, with any step.
  if (instr.op == Op::read) steps[v] = 2;
  if (instr.op == Op::add || instr.op == Op::sub || instr.op == Op::bit_or || instr.op == Op::cast) add(0, 1);
  if (instr.op == Op::add || instr.op == Op::bit_or) add(1, 1);
  if (instr.op == Op::sub) add(1, UINT64_MAX);
  if (instr.op == Op::neg) add(0, UINT64_MAX);
  if (instr.op == Op::mul && by_constant) add(0, kernel[instr.args[1]].imm);
  if (instr.op == Op::shl && by_constant) add(0, uint64_t{1} << kernel[instr.args[1]].imm % 64);
  return steps;
}

}  // namespace

/// Returns, for each instruction of a lowered kernel, whether it is a load that only some items make, and whose index
/// has a constant stride of 2 or more in a loop's counter. gcc 12 vectorises neighbouring loads of that kind with the
/// wrong masks.
std::vector<bool> find_conditional_interleaved_loads(const ir::Kernel& kernel) {
  std::vector<bool> found(kernel.size());
  std::vector<Steps> steps(kernel.size());
  std::vector<bool> conditional{false};  // for each open region, whether it is conditional within its loop
  for (Value v = 0; v < kernel.size(); ++v) {
    const ir::Instr& instr = kernel[v];
    steps[v] = steps_of(kernel, v, steps);
    if (ir::opens_region(instr.op)) conditional.push_back(instr.op == Op::if_);
    if (instr.op == Op::end) conditional.pop_back();
    if (instr.op == Op::continue_if || instr.op == Op::return_if)
      std::fill(conditional.begin(), conditional.end(), true);
    if (instr.op != Op::load_if && (instr.op != Op::load || !conditional.back())) continue;
    found[v] = std::ranges::any_of(steps[instr.args[0]], [](const auto& entry) { return entry.second + 1 > 2; });
  }
  return found;
}

}  // namespace isokern::codegen
