// The passes that give the offsets of a scheduled kernel their final form.
#include <utility>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// An integer as the sum of a value and a constant, with wrap-around.
struct Split {
  Value base;
  uint64_t constant = 0;
};

}  // namespace

Kernel address_parts(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value) {
    if (is_access(instr.op) && kernel.arrays[instr.imm].parts > 1) {
      const Value offset = instr.args[0];
      const Value first = b.op(Op::mul, offset, b.like(offset, kernel.arrays[instr.imm].pitch));
      instr.args[0] = b.op(Op::add, first, b.like(offset, instr.part));
      instr.part = 0;
    }
    return b.append(std::move(instr));
  });
  return b.finish();
}

// An access can add a constant to its address at no cost. But a compiler that widens a 32-bit sum cannot take the
// constant out of it, since the sum might wrap, and then it spends an instruction and a register on each address. On a
// CPU, the constants also show the vectoriser which accesses are neighbours.
Kernel split_offsets(const Kernel& kernel, const Target& target) {
  const Type type = target.model == Target::Model::threads ? Type::i32 : Type::i64;
  Builder b(kernel, kernel.stage);
  std::vector<Split> splits(kernel.size());
  const auto split = [&](const Instr& instr, Value value) -> Split {
    const auto operand = [&](size_t k) { return splits[instr.args[k]]; };
    if (instr.op == Op::constant) return {b.like(value, 0), instr.imm};
    if (instr.op == Op::add)
      return {b.op(Op::add, operand(0).base, operand(1).base), operand(0).constant + operand(1).constant};
    if (instr.op != Op::mul || kernel[instr.args[1]].op != Op::constant) return {value};
    const uint64_t factor = operand(1).constant;
    return {b.op(Op::mul, operand(0).base, b.bits(type, factor)), operand(0).constant * factor};
  };

  rewrite(kernel, [&](Instr instr, Value old) {
    if (is_access(instr.op) && b.type(instr.args[0]) == type) {
      const auto [base, whole_constant] = splits[kernel[old].args[0]];
      const uint64_t constant = type == Type::i64 ? whole_constant : static_cast<uint32_t>(whole_constant);
      const ArrayInfo& array = kernel.arrays[instr.imm];
      // An offset that is used is in the array, so if the constant is too, their difference has not wrapped.
      if (type == Type::i64 ||
          (array.space == Space::shared && std::cmp_less(constant, array.local_size() * array.parts)))
        instr.args[0] = b.op(Op::add, b.cast(Type::i64, base), b.bits(Type::i64, constant));
    }
    const bool is_arithmetic = instr.type == type && (instr.op == Op::add || instr.op == Op::mul);
    const Value value = is_arithmetic ? b.emit(std::move(instr)) : b.append(std::move(instr));
    if (kernel[old].type == type) splits[old] = split(kernel[old], value);
    return value;
  });
  return b.finish();
}

}  // namespace isokern::ir
