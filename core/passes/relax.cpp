// This sees only what the user wrote. The definitions of functions depend on each of their roundings.
#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

Value contracted(Builder& b, const Instr& sum) {
  for (const size_t side : {0U, 1U}) {
    if (b[sum.args[side]].op != Op::mul) continue;
    std::vector<Value> operands = b[sum.args[side]].args;
    operands.push_back(sum.args[1 - side]);
    Value& subtracted = side == 0 ? operands[2] : operands[0];
    if (sum.op == Op::sub) subtracted = b.append({Op::neg, sum.type, 0, {subtracted}});
    return b.append({Op::fma, sum.type, 0, operands});
  }
  return b.append(sum);
}

}  // namespace

Kernel relax(const Kernel& kernel, const Target& target) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    const bool fuses = instr.type == Type::f64 || (instr.type == Type::f32 && !target.inexact.fma_f32);
    if (fuses && (instr.op == Op::add || instr.op == Op::sub)) return contracted(b, instr);
    const math::Definition* definition = target.has_fast_functions ? math::fast_functions().find(b, instr) : nullptr;
    return definition != nullptr ? definition->splice(b, instr.args) : b.append(instr);
  });
  return b.finish();
}

}  // namespace isokern::ir
