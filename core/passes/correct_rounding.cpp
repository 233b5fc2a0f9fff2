#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

bool is_inexact(const Instr& instr, const Inexact& inexact) {
  if (instr.type == Type::f64) return instr.op == Op::sqrt && inexact.sqrt_f64;
  return (instr.op == Op::sqrt && inexact.sqrt_f32) || (instr.op == Op::div && inexact.divide_f32) ||
         (instr.op == Op::fma && inexact.fma_f32) || (instr.op == Op::cast && inexact.i64_to_f32);
}

/// A correction makes do with the driver's other operations, but needs a true fma.
Value corrected(Builder& b, const Instr& instr, const Inexact& inexact) {
  const math::Definition* definition = is_inexact(instr, inexact) ? math::corrections().find(b, instr) : nullptr;
  if (definition == nullptr) return b.append(instr);
  return definition->splice(instr.args,
                            [&](const Instr& step) { return corrected(b, step, {.fma_f32 = inexact.fma_f32}); });
}

}  // namespace

Kernel correct_rounding(const Kernel& kernel, const Inexact& inexact) {
  Builder b(kernel, Stage::expanded);
  rewrite(kernel, [&](const Instr& instr, Value) { return corrected(b, instr, inexact); });
  return b.finish();
}

}  // namespace isokern::ir
