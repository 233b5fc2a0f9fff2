// The semantics of docs/semantics.md, written once in terms of operations that mean the same on every target.
#include <cmath>

#include "core/compiler/analysis/float_ranges.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"

namespace isokern::ir {
namespace {

Value zero(Builder& b, Type type) { return b.bits(type, 0); }

Value integer_division(Builder& b, Op op, Value x, Value y) {
  const Value by_zero = b.op(Op::eq, y, b.like(y, 0));
  const Value by_minus_one = is_signed(b.type(y)) ? b.op(Op::eq, y, b.like(y, -1)) : zero(b, Type::boolean);
  const Value result = b.op(op, x, b.select(b.op(Op::bit_or, by_zero, by_minus_one), b.like(y, 1), y));
  if (op == Op::rem) return result;  // x % 1 is the 0 that both cases give
  return b.select(by_zero, b.like(x, 0), b.select(by_minus_one, b.op(Op::neg, x), result));
}

Value shift(Builder& b, Op op, Value x, Value count) {
  const Type type = b.type(x);
  const Value distance = b.cast(unsigned_of(b.type(count)), count);
  const Value in_range = b.op(Op::lt, distance, b.like(distance, bits(type)));
  const Value last = b.integer(type, bits(type) - 1);
  const Value result = b.op(op, x, b.op(Op::bit_and, b.cast(type, count), last));
  return b.select(in_range, result, op == Op::shr && is_signed(type) ? b.op(op, x, last) : zero(b, type));
}

Value absolute(Builder& b, Value x) {
  const Type type = b.type(x);
  if (is_unsigned(type)) return x;
  if (is_signed(type)) return b.select(b.op(Op::lt, x, zero(b, type)), b.op(Op::neg, x), x);
  const Type word = unsigned_of(type);
  return b.bit_cast(type, b.op(Op::bit_and, b.bit_cast(word, x), b.bits(word, highest(word) >> 1)));
}

/// Selects the lesser operand in both orders. The two results differ only for a NaN and for zeros of both signs, and
/// then the OR of their bits is the answer.
Value float_minimum(Builder& b, Value x, Value y) {
  const Type word = unsigned_of(b.type(x));
  const Value one_way = b.bit_cast(word, lesser(b, x, y));
  const Value other_way = b.bit_cast(word, lesser(b, y, x));
  return b.bit_cast(b.type(x), b.op(Op::bit_or, one_way, other_way));
}

/// The min or max of a float and a constant that is not NaN, with one comparison. A tie goes to the constant only if
/// that is the zero which must win it.
Value extreme_with_constant(Builder& b, Op op, Value x, Value limit, double value) {
  const Op test = value == 0 && std::signbit(value) == (op == Op::min) ? Op::le : Op::lt;
  return b.select(op == Op::min ? b.op(test, limit, x) : b.op(test, x, limit), limit, x);
}

/// The min or max of two floats with one select, which suits a GPU: it selects a double in two halves. A tie goes to
/// `y`, and then the sign of `x` settles zeros, since a min is negative if `x` is and a max is positive if `x` is.
Value extreme_by_one_select(Builder& b, Op op, Value x, Value y) {
  const Type word = unsigned_of(b.type(x));
  const Value wins = op == Op::min ? b.op(Op::lt, x, y) : b.op(Op::lt, y, x);
  const Value chosen = b.bit_cast(word, b.select(b.op(Op::bit_or, wins, b.op(Op::ne, x, x)), x, y));
  const Value magnitude = b.bits(word, highest(word) >> 1);
  const Value own = b.bit_cast(word, x);
  if (op == Op::max) return b.bit_cast(b.type(x), b.op(Op::bit_and, chosen, b.op(Op::bit_or, own, magnitude)));
  return b.bit_cast(b.type(x), b.op(Op::bit_or, chosen, b.op(Op::bit_and, own, b.op(Op::bit_not, magnitude))));
}

Value extreme(Builder& b, Op op, Value x, Value y, const Target& target) {
  if (!is_float(b.type(x))) return op == Op::min ? lesser(b, x, y) : greater(b, x, y);
  if (b.type(x) == Type::f32 && target.has_float_min_max) return b.op(op, x, y);
  if (const auto value = constant_number(b[y])) return extreme_with_constant(b, op, x, y, *value);
  if (const auto value = constant_number(b[x])) return extreme_with_constant(b, op, y, x, *value);
  if (target.model == Target::Model::threads) return extreme_by_one_select(b, op, x, y);
  if (op == Op::min) return float_minimum(b, x, y);
  const Value minus_x = b.op(Op::neg, x);
  return b.op(Op::neg, float_minimum(b, minus_x, b.op(Op::neg, y)));
}

Value saturate(Builder& b, Type to, Value x) {
  const Type from = b.type(x);
  const double limit = std::ldexp(1.0, bits(to) - (is_signed(to) ? 1 : 0));
  const Value low = b.real(from, is_signed(to) ? -limit : 0.0);
  const Value high = b.real(from, limit);
  const Value above_low = b.op(Op::lt, low, x);
  const Value inside = b.op(Op::bit_and, above_low, b.op(Op::lt, x, high));
  Value result = b.cast(to, b.select(inside, x, zero(b, from)));
  if (is_signed(to)) {
    const Value too_low = b.op(Op::le, x, low);
    result = b.select(too_low, b.bits(to, lowest(to)), result);
  }
  const Value too_high = b.op(Op::le, high, x);
  return b.select(too_high, b.bits(to, highest(to)), result);
}

Value convert(Builder& b, Type to, Value x) {
  const Type from = b.type(x);
  if (from == to) return x;
  if (to == Type::boolean) return b.op(Op::ne, x, zero(b, from));
  if (from == Type::boolean) return b.select(x, is_float(to) ? b.real(to, 1) : b.integer(to, 1), zero(b, to));
  return is_float(from) && is_integer(to) ? saturate(b, to, x) : b.cast(to, x);
}

/// Opens a range with any step as a loop that counts iterations, since stepping past `stop` could wrap.
Value counted_range(Builder& b, Value start, Value stop, Value step) {
  if (b.known(step) == 1U) return b.range(start, stop);
  const Type type = b.type(start);
  const Type word = unsigned_of(type);
  const Value down = b.op(Op::lt, step, zero(b, type));
  const Value from = b.select(down, stop, start);
  const Value to = b.select(down, start, stop);
  const Value moves = b.op(Op::ne, step, zero(b, type));
  const Value any = b.op(Op::bit_and, moves, b.op(Op::lt, from, to));

  const Value one = b.integer(word, 1);
  const Value last = b.op(Op::sub, b.cast(word, b.op(Op::sub, to, from)), one);
  const Value stride = b.select(moves, b.cast(word, absolute(b, step)), one);
  const Value iterations = b.select(any, b.op(Op::add, b.op(Op::div, last, stride), one), zero(b, word));
  const Value iteration = b.range(zero(b, word), iterations);
  return b.op(Op::add, start, b.op(Op::mul, b.cast(type, iteration), step));
}

/// Declares a local array and clears it in a loop, since drivers take very long over the initialiser of a large array.
/// Compilers unroll a short loop.
Value cleared_local(Builder& b, const Instr& instr) {
  const Value declaration = b.emit(instr);
  ArrayInfo& array = b.kernel().arrays[instr.imm];
  array.written = true;
  const Value first = b.integer(Type::i32, 0);
  const Value offset = b.range(first, b.integer(Type::i32, array.local_size()));
  for (int part = 0; part < array.parts; ++part) {
    b.emit({Op::store, Type::none, instr.imm, {offset, zero(b, array.type)}, 0, static_cast<uint8_t>(part)});
  }
  b.control(Op::end);
  return declaration;
}

Value legal_form(Builder& b, const Instr& instr, const Target& target) {
  const std::vector<Value>& x = instr.args;
  switch (instr.op) {
    case Op::div:
    case Op::rem: return is_float(instr.type) ? b.emit(instr) : integer_division(b, instr.op, x[0], x[1]);
    case Op::shl:
    case Op::shr:
      // The shift of a division by multiplication is in range by construction.
      if (b[x[1]].op == Op::argument && b.kernel().arguments[b[x[1]].imm].transform == Argument::Transform::shift) {
        return b.emit(instr);
      }
      return shift(b, instr.op, x[0], x[1]);
    case Op::abs: return is_float(instr.type) && target.has_float_abs ? b.emit(instr) : absolute(b, x[0]);
    case Op::bit_cast:
      // A device's own abs need not clear the sign of a NaN, and code that reads the bits may rely on that.
      return b[x[0]].op == Op::abs ? b.bit_cast(instr.type, absolute(b, b[x[0]].args[0])) : b.emit(instr);
    case Op::min:
    case Op::max: return extreme(b, instr.op, x[0], x[1], target);
    case Op::eq:
    case Op::ne:
    case Op::lt:
    case Op::le: {
      if (b.type(x[0]) != Type::boolean) return b.emit(instr);
      const Value left = convert(b, Type::i32, x[0]);
      return b.op(instr.op, left, convert(b, Type::i32, x[1]));
    }
    case Op::cast: return convert(b, instr.type, x[0]);
    case Op::local: return cleared_local(b, instr);
    case Op::range: return counted_range(b, x[0], x[1], x[2]);
    default: return b.emit(instr);
  }
}

}  // namespace

Kernel spell_out_half_conversions(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  const std::function<Value(const Instr&)> spelled = [&](const Instr& step) {
    const math::Definition* const definition = math::functions().find(b, step);
    return definition != nullptr ? definition->splice(step.args, spelled) : legal_form(b, step, {});
  };
  const auto apply = [&](Op op, Type type, Value x) {
    return math::half_functions(Type::f16).find(b, {op, type, 0, {x}})->splice({x}, spelled);
  };
  rewrite(kernel, [&](const Instr& instr, Value) {
    if (instr.op == Op::from_half) return apply(Op::bit_cast, Type::f32, instr.args[0]);
    if (instr.op == Op::to_half) return apply(Op::bit_cast, Type::u16, apply(Op::cast, Type::f32, instr.args[0]));
    return b.append(instr);
  });
  return b.finish();
}

Kernel legalize(const Kernel& kernel, const Target& target) {
  Builder b(kernel, Stage::addressed);
  rewrite(kernel, [&](const Instr& instr, Value) { return legal_form(b, instr, target); });
  return b.finish();
}

}  // namespace isokern::ir
