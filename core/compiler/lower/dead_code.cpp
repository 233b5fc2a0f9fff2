#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {

Kernel remove_dead_code(const Kernel& kernel) {
  std::vector<bool> live(kernel.size());
  std::vector<Value> pending;
  const auto keep = [&](Value v) {
    if (!live[v]) pending.push_back(v);
    live[v] = true;
  };

  std::unordered_map<Value, std::vector<Value>> writes;  // they matter only if their variable does
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (instr.op == Op::write) {
      writes[instr.args[0]].push_back(v);
    } else if (has_effect(instr)) {
      keep(v);
    }
  }
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    for (const Value arg : kernel[v].args) keep(arg);
    if (kernel[v].op != Op::variable) continue;
    for (const Value write : writes[v]) keep(write);
  }

  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value old) { return live[old] ? b.append(std::move(instr)) : 0; });
  return b.finish();
}

}  // namespace isokern::ir
