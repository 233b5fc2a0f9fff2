#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

/// Adds the definition's body, each instruction through `add`.
template <class Add>
Value splice(const math::Definition& definition, const std::vector<Value>& operands, Add&& add) {
  Value result = 0;
  rewrite(definition.body, [&](const Instr& step, Value old) {
    const Value value = step.op == Op::scalar ? operands[step.imm] : add(step);
    if (old == definition.result) result = value;
    return value;
  });
  return result;
}

Value expand(Builder& b, const Instr& instr) {
  if (info(instr.op).last >= Stage::expanded) return b.append(instr);
  return splice(math::definition(instr.op, instr.type), instr.args, [&](const Instr& step) { return expand(b, step); });
}

bool is_inexact(const Builder& b, const Instr& instr, const Inexact& inexact) {
  if (instr.op == Op::cast) return instr.type == Type::f32 && b.type(instr.args[0]) == Type::i64 && inexact.i64_to_f32;
  if (instr.op == Op::sqrt) return instr.type == Type::f32 ? inexact.sqrt_f32 : inexact.sqrt_f64;
  return instr.op == Op::div && instr.type == Type::f32 && inexact.divide_f32;
}

}  // namespace

Kernel expand_functions(const Kernel& kernel, const Target& target) {
  Builder defined(kernel, Stage::expanded);
  rewrite(kernel, [&](const Instr& instr, Value) { return expand(defined, instr); });

  Builder b(kernel, Stage::expanded);
  const auto append = [&](const Instr& instr) { return b.append(instr); };
  rewrite(defined.finish(), [&](const Instr& instr, Value) {
    return is_inexact(b, instr, target.inexact) ? splice(math::correction(instr.op, instr.type), instr.args, append)
                                                : append(instr);
  });
  return b.finish();
}

}  // namespace isokern::ir
