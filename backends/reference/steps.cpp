#include "backends/reference/steps.hpp"

#include <set>

#include "core/compiler/analysis/analyses.hpp"

namespace isokern::reference {
namespace {

using ir::Op;
using ir::Value;
using When = Use::When;

/// Merges two uses of a value into the innermost side of a select that contains both.
Use either(const std::vector<Step>& steps, Use a, Use b) {
  if (a.when == When::never) return b;
  while (a != b) {
    if (a.when == When::always || b.when == When::always) return {When::always};
    Use& inner = a.select < b.select ? a : b;
    inner = steps[inner.select].use;
  }
  return a;
}

void find_uses(const ir::Kernel& kernel, std::vector<Step>& steps) {
  const std::vector<bool> live = ir::find_live(kernel);
  for (Value at = kernel.size(); at-- > 0;) {
    const ir::Instr& instr = kernel[at];
    if (!live[at] && !ir::is_collective(instr.op)) continue;  // as the unused members of a struct are
    if (!ir::info(instr.op).pure && !ir::is_element_load(instr.op)) steps[at].use = {When::always};
    if (steps[at].use.when == When::never) continue;
    for (size_t k = 0; k < instr.args.size(); ++k) {
      const Use use =
          instr.op == Op::select && k > 0 ? Use{k == 1 ? When::if_true : When::if_false, at} : steps[at].use;
      steps[instr.args[k]].use = either(steps, steps[instr.args[k]].use, use);
    }
  }
}

void find_guesses(const ir::Kernel& kernel, const ir::Instr& cas, std::vector<Step>& steps) {
  std::set<Value> seen;
  for (std::vector<Value> pending{cas.args[cas.args.size() - 2]}; !pending.empty();) {
    const Value at = pending.back();
    pending.pop_back();
    const ir::Instr& instr = kernel[at];
    if (!seen.insert(at).second) continue;
    if (ir::is_element_load(instr.op)) {
      steps[at].is_guess |= instr.imm == cas.imm;
    } else if (instr.op == Op::read || instr.op == Op::variable || instr.op == Op::select || instr.op == Op::cast ||
               instr.op == Op::bit_cast) {
      pending.insert(pending.end(), instr.args.begin() + (instr.op == Op::select ? 1 : 0), instr.args.end());
    }
    for (Value later = at; instr.op == Op::variable && later < kernel.size(); ++later) {
      if (kernel[later].op == Op::write && kernel[later].args[0] == at) pending.push_back(kernel[later].args[1]);
    }
  }
}

Function combining(const ir::Kernel& kernel, Value atomic) {
  constexpr std::array ops{Op::add, Op::min, Op::max, Op::bit_and, Op::bit_or, Op::bit_xor};
  const auto k = static_cast<size_t>(kernel[atomic].atomic) - static_cast<size_t>(ir::Atomic::add);
  return k < ops.size() ? arithmetic(kernel, {ops[k], kernel[atomic].type, 0, {atomic, atomic}}) : nullptr;
}

}  // namespace

std::vector<Step> find_steps(const ir::Kernel& kernel) {
  const std::vector<Value> match = ir::match_regions(kernel);
  const std::vector<bool> demanded = ir::find_demanded_values(kernel);
  std::vector<Step> steps(kernel.size());
  std::vector<Value> loop_ends;
  for (Value at = 0; at < kernel.size(); ++at) {
    const ir::Instr& instr = kernel[at];
    if (ir::is_loop(instr.op)) loop_ends.push_back(match[at]);
    if (!loop_ends.empty() && loop_ends.back() == at) loop_ends.pop_back();

    Step& step = steps[at];
    step.function = ir::is_atomic(instr.op) ? combining(kernel, at) : arithmetic(kernel, instr);
    step.is_arithmetic = step.function != nullptr && !ir::is_atomic(instr.op);
    step.is_demanded = demanded[at];
    step.match = instr.op == Op::break_if || instr.op == Op::continue_if ? loop_ends.back() : match[at];
    for (size_t k = 0; step.is_arithmetic && k < step.operands.size(); ++k) {
      step.operands[k] = instr.args[k < instr.args.size() ? k : 0];
    }
    if (instr.atomic == ir::Atomic::cas && !loop_ends.empty()) find_guesses(kernel, instr, steps);
  }
  find_uses(kernel, steps);
  return steps;
}

}  // namespace isokern::reference
