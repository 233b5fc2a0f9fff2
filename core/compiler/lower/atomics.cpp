// The passes that rewrite atomics for targets that lack them, or do not need them.
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

Value on_words(Builder& b, Instr instr, Atomic kind, const std::vector<Value>& operands) {
  instr.type = unsigned_of(instr.type);
  instr.atomic = kind;
  instr.args.resize(1);
  for (const Value operand : operands) instr.args.push_back(b.bit_cast(instr.type, operand));
  return b.append(std::move(instr));
}

/// Emits an atomic that applies `op` as a compare-and-swap loop. The loop compares bits, so it ends on a NaN too.
Value by_compare_and_swap(Builder& b, const Instr& instr, Op op) {
  const Value seen = b.variable(on_words(b, instr, Atomic::load, {}));
  b.append({Op::loop, Type::none, 1});
  const Value expected = b.read(seen);
  const Value desired = b.bit_cast(b.type(seen), b.op(op, b.bit_cast(instr.type, expected), instr.args[1]));
  b.control(Op::break_if, {b.op(Op::eq, desired, expected)});
  const Value found = on_words(b, instr, Atomic::cas, {expected, desired});
  b.write(seen, found);
  b.control(Op::break_if, {b.op(Op::eq, found, expected)});
  b.control(Op::end);
  return b.read(seen);
}

bool is_native(const Instr& instr, Space space, const LayoutKey& layout, const Target& target) {
  const bool on_cpu = target.model == Target::Model::loops;
  const bool serial = on_cpu && space == Space::shared;
  if (target.drops_host_atomics && space == Space::device && layout.arrays[instr.imm].may_drop_atomics)
    return is_integer(instr.type) && (instr.atomic == Atomic::add || !operation_of(instr.atomic));
  if (is_float(instr.type)) return instr.atomic == Atomic::add && (serial || target.has_float_atomic_add);
  return serial || !on_cpu || (instr.atomic != Atomic::min && instr.atomic != Atomic::max);
}

/// Emits an add_digit as plain atomic additions. A carry has the sign of the digit, also if it causes another.
Value with_carries(Builder& b, Instr instr) {
  instr.atomic = Atomic::add;
  const auto wraps = [&](Value old, Value x) {
    const Value sum = b.op(Op::add, old, x);
    return b.op(Op::lt, b.op(Op::bit_and, b.op(Op::bit_xor, old, sum), b.op(Op::bit_xor, x, sum)), b.like(x, 0));
  };
  const Value digit = instr.args[1];
  const Value old = b.append(instr);
  b.when(wraps(old, digit), [&] {
    constexpr int64_t unit = int64_t{1} << (64 - digit_bits);
    const Value carry = b.select(b.op(Op::lt, digit, b.like(digit, 0)), b.like(digit, -unit), b.like(digit, unit));
    const Value offset = b.variable(instr.args[0]);
    b.append({Op::loop, Type::none, 1});
    instr.args = {b.op(Op::add, b.read(offset), b.like(offset, digit_stride)), carry};
    b.write(offset, instr.args[0]);
    b.control(Op::break_if, {b.op(Op::bit_not, wraps(b.append(instr), carry))});
    b.control(Op::end);
  });
  return old;
}

Value lowered(Builder& b, const Instr& instr, const LayoutKey& layout, const Target& target) {
  ArrayInfo& array = b.kernel().arrays[instr.imm];
  if (array.space == Space::device) array.aliased = true;  // the array is accessed through pointers of other types too
  if (instr.atomic == Atomic::add_digit) return with_carries(b, instr);
  if (is_native(instr, array.space, layout, target)) return b.append(instr);
  const std::optional<Op> op = operation_of(instr.atomic);
  return b.bit_cast(instr.type, op ? by_compare_and_swap(b, instr, *op)
                                   : on_words(b, instr, instr.atomic, {instr.args.begin() + 1, instr.args.end()}));
}

Value updated(Builder& b, const Instr& instr, Value old) {
  const Value x = instr.args[1];
  switch (instr.atomic) {
    case Atomic::add: return b.op(Op::add, old, x);
    case Atomic::min: return lesser(b, x, old);
    case Atomic::max: return greater(b, x, old);
    case Atomic::bit_and: return b.op(Op::bit_and, old, x);
    case Atomic::bit_or: return b.op(Op::bit_or, old, x);
    case Atomic::bit_xor: return b.op(Op::bit_xor, old, x);
    case Atomic::cas: return b.select(b.op(Op::eq, old, x), instr.args[2], old);
    default: return x;
  }
}

}  // namespace

Kernel lower_atomics(const Kernel& kernel, const LayoutKey& layout, const Target& target) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    return instr.op == Op::atomic ? lowered(b, instr, layout, target) : b.append(instr);
  });
  return b.finish();
}

Kernel serialize_atomics(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    if (instr.op != Op::atomic || kernel.arrays[instr.imm].space != Space::shared) return b.append(instr);
    const Type stored = kernel.arrays[instr.imm].type;
    const Value old = b.bit_cast(instr.type, b.append({Op::load, stored, instr.imm, {instr.args[0]}}));
    if (instr.atomic != Atomic::load) {
      b.append({Op::store, Type::none, instr.imm, {instr.args[0], b.bit_cast(stored, updated(b, instr, old))}});
    }
    return old;
  });
  return b.finish();
}

}  // namespace isokern::ir
