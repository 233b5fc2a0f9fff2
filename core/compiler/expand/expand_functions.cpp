// The passes that replace an operation with one of the definitions in core/math.
#include "core/compiler/expand/expand.hpp"
#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"

namespace isokern::ir {
namespace {

/// Emits an add or a sub as an fma if one of its operands is a product.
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

Value expanded(Builder& b, const Instr& instr, const Target& target) {
  const bool refines = target.refines_sqrt_and_reciprocal && instr.op == Op::reciprocal && instr.type == Type::f32;
  const math::Definition* definition = (refines ? math::refinements() : math::functions()).find(b, instr);
  if (definition == nullptr) return b.append(instr);
  return definition->splice(instr.args, [&](const Instr& step) { return expanded(b, step, target); });
}

bool is_inexact(const Instr& instr, const Inexact& inexact) {
  if (instr.type == Type::f64) return instr.op == Op::sqrt && inexact.sqrt_f64;
  return (instr.op == Op::sqrt && inexact.sqrt_f32) || (instr.op == Op::div && inexact.divide_f32) ||
         (instr.op == Op::fma && inexact.fma_f32) || (instr.op == Op::cast && inexact.i64_to_f32);
}

/// Emits an instruction, with a correction if the target rounds it wrongly. A correction can use the target's other
/// inexact operations as they are, but needs a true fma.
Value corrected(Builder& b, const Instr& instr, const Inexact& inexact) {
  const math::Definition* definition = is_inexact(instr, inexact) ? math::corrections().find(b, instr) : nullptr;
  if (definition == nullptr) return b.append(instr);
  return definition->splice(instr.args,
                            [&](const Instr& step) { return corrected(b, step, {.fma_f32 = inexact.fma_f32}); });
}

}  // namespace

// This pass runs before expand_functions, since the definitions in core/math depend on each of their own roundings.
Kernel rewrite_fast_math(const Kernel& kernel, const Target& target) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    const bool fuses = instr.type == Type::f64 || (instr.type == Type::f32 && !target.inexact.fma_f32);
    if (fuses && (instr.op == Op::add || instr.op == Op::sub)) return contracted(b, instr);
    const math::Definition* definition = target.has_fast_functions ? math::fast_functions().find(b, instr) : nullptr;
    return definition != nullptr ? definition->splice(b, instr.args) : b.append(instr);
  });
  return b.finish();
}

Kernel expand_functions(const Kernel& kernel, const Target& target) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) { return expanded(b, instr, target); });
  return b.finish();
}

Kernel correct_rounding(const Kernel& kernel, const Inexact& inexact) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) { return corrected(b, instr, inexact); });
  return b.finish();
}

}  // namespace isokern::ir
