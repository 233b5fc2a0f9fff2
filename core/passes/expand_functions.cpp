#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

Value expanded(Builder& b, const Instr& instr) {
  const math::Definition* definition = math::functions().find(b, instr);
  if (definition == nullptr) return b.append(instr);
  return definition->splice(instr.args, [&](const Instr& step) { return expanded(b, step); });
}

}  // namespace

Kernel expand_functions(const Kernel& kernel) {
  Builder b(kernel, Stage::expanded);
  rewrite(kernel, [&](const Instr& instr, Value) { return expanded(b, instr); });
  return b.finish();
}

}  // namespace isokern::ir
