#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

Value on_words(Builder& b, Instr instr, Atomic kind, const std::vector<Value>& operands) {
  instr.type = unsigned_of(instr.type);
  instr.atomic = kind;
  instr.args.resize(1);
  for (const Value operand : operands) instr.args.push_back(b.bit_cast(instr.type, operand));
  return b.append(std::move(instr));
}

/// It compares bits, so it ends on a NaN too.
Value by_compare_and_swap(Builder& b, const Instr& instr) {
  const Op op = instr.atomic == Atomic::add ? Op::add : instr.atomic == Atomic::min ? Op::min : Op::max;
  const Value seen = b.variable(on_words(b, instr, Atomic::load, {}));
  b.control(Op::loop);
  const Value expected = b.read(seen);
  const Value desired = b.bit_cast(b.type(seen), b.op(op, b.bit_cast(instr.type, expected), instr.args[1]));
  b.control(Op::break_if, {b.op(Op::eq, desired, expected)});
  const Value found = on_words(b, instr, Atomic::cas, {expected, desired});
  b.write(seen, found);
  b.control(Op::break_if, {b.op(Op::eq, found, expected)});
  b.control(Op::end);
  return b.read(seen);
}

Value lowered(Builder& b, const Instr& instr, const Target& target) {
  ArrayInfo& array = b.kernel().arrays[instr.imm];
  const bool on_cpu = target.model == Target::Model::loops;
  const bool serial = on_cpu && array.space == Space::shared;
  const bool extreme = instr.atomic == Atomic::min || instr.atomic == Atomic::max;
  const bool native = is_float(instr.type) ? instr.atomic == Atomic::add && (serial || target.has_float_atomic_add)
                                           : !extreme || serial || !on_cpu;
  if (array.space == Space::device) array.aliased = true;  // it is reached as other types too
  if (native) return b.append(instr);
  const Value old = extreme || instr.atomic == Atomic::add
                        ? by_compare_and_swap(b, instr)
                        : on_words(b, instr, instr.atomic, {instr.args.begin() + 1, instr.args.end()});
  return b.bit_cast(instr.type, old);
}

}  // namespace

Kernel lower_atomics(const Kernel& kernel, const Target& target) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    return instr.op == Op::atomic ? lowered(b, instr, target) : b.append(instr);
  });
  return b.finish();
}

}  // namespace isokern::ir
