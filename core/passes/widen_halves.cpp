#include <algorithm>

#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

/// Whether the result is a 16-bit float already if the operands are.
bool needs_no_rounding(Op op) {
  constexpr std::array ops{Op::constant, Op::scalar, Op::variable, Op::read,      Op::select, Op::neg,  Op::abs,
                           Op::min,      Op::max,    Op::floor,    Op::ceil,      Op::trunc,  Op::rint, Op::round,
                           Op::copysign, Op::fmod,   Op::fraction, Op::remainder, Op::uniform};
  return std::ranges::find(ops, op) != ops.end();
}

class Widener {
 public:
  explicit Widener(const Kernel& source) : source_(source), b_(source, source.stage) {
    for (ArrayInfo& array : b_.kernel().arrays) {
      if (is_half(array.type)) array.type = Type::u16;
    }
  }

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) { return widened(instr, source_[old]); });
    return b_.finish();
  }

 private:
  /// Applies one of the definitions of core/math/halves.cpp.
  Value apply(Type half, Op op, Type result, const std::vector<Value>& operands) {
    return math::half_functions(half).find(b_, {op, result, 0, operands})->splice(b_, operands);
  }

  Value unary(Op op, Type type, Value x) { return b_.append({op, type, 0, {x}}); }
  Value decode(Type half, Value bits) { return apply(half, Op::bit_cast, Type::f32, {bits}); }
  Value encode(Type half, Value x) { return apply(half, Op::bit_cast, Type::u16, {x}); }

  Value rounded(Type half, Value x) {
    const Type from = b_.type(x);
    if (is_complex(from)) return rounded(half, unary(Op::real, part_of(from), x));
    if (bytes(from) < 4) return rounded(half, unary(Op::cast, Type::f32, x));
    return apply(half, Op::cast, Type::f32, {x});
  }

  Value widened(Instr instr, const Instr& was) {
    const Type half = instr.type;
    if (is_element_store(instr.op) && is_half(source_.arrays[instr.imm].type)) {
      instr.args.back() = encode(source_.arrays[instr.imm].type, instr.args.back());
    } else if (instr.op == Op::bit_cast) {
      const Type from = source_[was.args[0]].type;
      if (is_half(from)) instr.args[0] = encode(from, instr.args[0]);
      if (is_half(half)) return decode(half, unary(Op::bit_cast, Type::u16, instr.args[0]));
    }
    if (!is_half(half)) return b_.append(std::move(instr));

    if (instr.op == Op::cast) return rounded(half, instr.args[0]);
    if (instr.op == Op::fma || instr.op == Op::nextafter) return apply(half, instr.op, Type::f32, instr.args);
    const Op op = instr.op;
    instr.type = is_element_load(op) ? Type::u16 : Type::f32;
    const Value result = b_.append(std::move(instr));
    // A float has over twice the digits, so for + - * / and sqrt two roundings give what one would.
    return is_element_load(op) ? decode(half, result) : needs_no_rounding(op) ? result : rounded(half, result);
  }

  const Kernel& source_;
  Builder b_;
};

}  // namespace

Kernel widen_halves(const Kernel& kernel) { return Widener(kernel).run(); }

}  // namespace isokern::ir
