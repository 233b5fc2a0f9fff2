// In `range(g.local(), n, g.size())` items differ only in their last round. Run one after the other, each would stride
// through all of memory; run together, they read it in order and vectorise.
#include <algorithm>

#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/uniformity.hpp"

namespace isokern::ir {
namespace {

/// `legalize` has made a loop with a step count its rounds, unsigned and from 0.
bool is_strided(const Kernel& kernel, const Uniformity& uniformity, Value v, Value end) {
  const Instr& instr = kernel[v];
  return instr.op == Op::range && is_unsigned(instr.type) && !uniformity.divider[v] &&
         !uniformity.varying[instr.args[0]] && uniformity.varying[instr.args[1]] &&
         std::none_of(&kernel[v], &kernel[end],
                      [](const Instr& inner) { return inner.op == Op::break_if || inner.op == Op::return_if; });
}

Value least_in_group(Builder& b, Value value) {
  const Type type = b.type(value);
  const uint64_t cell =
      b.add_array({.type = type, .space = Space::shared, .written = true, .aliased = false, .internal = true});
  const Value first = b.integer(Type::i64, 0);
  b.append({Op::store, Type::none, cell, {first, b.bits(type, highest(type))}});
  b.append({.op = Op::atomic, .type = type, .imm = cell, .args = {first, value}, .atomic = Atomic::min});
  return b.append({Op::load, type, cell, {first}});
}

}  // namespace

Kernel align_rounds(const Kernel& kernel) {
  const Uniformity uniformity = find_uniformity(kernel);
  const std::vector<Value> match = match_regions(kernel);
  Builder b(kernel, kernel.stage);
  std::vector<Value> values(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr instr = with_operands(kernel[v], values);
    if (!is_strided(kernel, uniformity, v, match[v])) {
      values[v] = b.append(instr);
      continue;
    }
    const Value common = least_in_group(b, instr.args[1]);
    for (const auto& [start, stop] : {std::pair(instr.args[0], common), std::pair(common, instr.args[1])}) {
      values[v] = b.range(start, stop);
      for (Value inner = v + 1; inner <= match[v]; ++inner)
        values[inner] = b.append(with_operands(kernel[inner], values));
    }
    v = match[v];
  }
  return b.finish();
}

}  // namespace isokern::ir
