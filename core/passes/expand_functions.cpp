#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

Value expand(Builder& b, const Instr& instr) {
  if (info(instr.op).last >= Stage::expanded) return b.append(instr);

  const math::Definition& definition = math::definition(instr.op, instr.type);
  Value result = 0;
  rewrite(definition.body, [&](const Instr& step, Value old) {
    const Value value = step.op == Op::scalar ? instr.args[step.imm] : expand(b, step);
    if (old == definition.result) result = value;
    return value;
  });
  return result;
}

}  // namespace

Kernel expand_functions(const Kernel& kernel) {
  Builder b(kernel, Stage::expanded);
  rewrite(kernel, [&](const Instr& instr, Value) { return expand(b, instr); });
  return b.finish();
}

}  // namespace isokern::ir
