#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {

Kernel remove_dead_code(const Kernel& kernel) {
  const std::vector<bool> live = find_live(kernel);
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value old) { return live[old] ? b.append(std::move(instr)) : 0; });
  return b.finish();
}

}  // namespace isokern::ir
