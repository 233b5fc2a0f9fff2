#include "core/ir/builder.hpp"

#include <utility>

namespace isokern::ir {
namespace {

using Folded = std::optional<Value>;

bool less(Type type, uint64_t x, uint64_t y) {
  return is_signed(type) ? static_cast<int64_t>(x) < static_cast<int64_t>(y) : x < y;
}

uint64_t quotient(Type type, uint64_t x, uint64_t y) {
  if (y == 0) return 0;
  if (!is_signed(type)) return x / y;
  return y == ~uint64_t{0} ? 0 - x : static_cast<uint64_t>(static_cast<int64_t>(x) / static_cast<int64_t>(y));
}

// A negative count is a huge unsigned one here, and so shifts all bits out, as it should.
uint64_t shifted_right(Type type, uint64_t x, uint64_t count) {
  const bool too_far = count >= static_cast<uint64_t>(bits(type));
  if (is_signed(type)) return static_cast<uint64_t>(static_cast<int64_t>(x) >> (too_far ? 63 : count));
  return too_far ? 0 : x >> count;
}

bool commutes(Op op) {
  return op == Op::add || op == Op::mul || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
}

Folded fold_constant_right(Builder& b, const Instr& instr, uint64_t y) {
  const Value left = instr.args[0];
  const Value right = instr.args[1];
  const bool all_ones = y == canonical(instr.type, ~uint64_t{0});
  switch (instr.op) {
    case Op::add:
      if (y == 0) return left;
      if (const Instr inner = b[left]; inner.op == Op::add && b.known(inner.args[1])) {
        return b.op(Op::add, inner.args[0], b.op(Op::add, inner.args[1], right));
      }
      return std::nullopt;
    case Op::sub:
      if (is_signed(instr.type)) return b.op(Op::add, left, b.bits(instr.type, 0 - y));
      return y == 0 ? Folded(left) : std::nullopt;
    case Op::mul:
    case Op::div: return y == 0 ? Folded(right) : y == 1 ? Folded(left) : std::nullopt;
    case Op::rem: return y <= 1 ? Folded(b.like(left, 0)) : std::nullopt;
    case Op::bit_and: return y == 0 ? Folded(right) : all_ones ? Folded(left) : std::nullopt;
    case Op::bit_or: return y == 0 ? Folded(left) : all_ones ? Folded(right) : std::nullopt;
    case Op::bit_xor:
    case Op::shl:
    case Op::shr: return y == 0 ? Folded(left) : std::nullopt;
    default: return std::nullopt;
  }
}

Folded fold_binary(Builder& b, Instr& instr) {
  const Type type = b.type(instr.args[0]);
  if (is_float(type)) return std::nullopt;
  if (commutes(instr.op) && b.known(instr.args[0])) std::swap(instr.args[0], instr.args[1]);
  const auto x = b.known(instr.args[0]);
  const auto y = b.known(instr.args[1]);
  if (!y) return std::nullopt;
  if (!x) return fold_constant_right(b, instr, *y);
  const auto result = evaluate(instr.op, type, *x, *y);
  return result ? Folded(b.bits(instr.type, *result)) : std::nullopt;
}

Folded fold_unary(Builder& b, const Instr& instr) {
  const auto x = b.known(instr.args[0]);
  if (x && instr.op == Op::neg) return b.bits(instr.type, 0 - *x);
  if (x && instr.op == Op::bit_not) return b.bits(instr.type, ~*x);
  const Instr& inner = b[instr.args[0]];
  if (instr.op == Op::bit_not && inner.op == Op::bit_not) return inner.args[0];
  return std::nullopt;
}

Folded fold_select(Builder& b, const Instr& instr) {
  const Value condition = instr.args[0];
  const Value yes = instr.args[1];
  const Value no = instr.args[2];
  if (const auto holds = b.known(condition)) return *holds != 0 ? yes : no;
  if (yes == no) return yes;
  if (instr.type != Type::boolean) return std::nullopt;
  if (b.known(no) == 0U) return b.op(Op::bit_and, condition, yes);
  if (b.known(yes) == 1U) return b.op(Op::bit_or, condition, no);
  return std::nullopt;
}

Folded fold_conversion(Builder& b, const Instr& instr) {
  const Value operand = instr.args[0];
  const Instr inner = b[operand];
  if (inner.type == instr.type) return operand;
  if (instr.op == Op::bit_cast) {
    if (inner.op == Op::constant) return b.bits(instr.type, inner.imm);
    if (inner.op == Op::bit_cast) return b.bit_cast(instr.type, inner.args[0]);
    return is_integer(inner.type) && is_integer(instr.type) ? Folded(b.cast(instr.type, operand)) : std::nullopt;
  }
  if (is_float(instr.type)) return std::nullopt;
  if (const auto x = b.known(operand)) return b.bits(instr.type, instr.type == Type::boolean ? *x != 0 : *x);
  // The bits that a detour through a wider integer adds are cut off again.
  if (inner.op == Op::cast && is_integer(b.type(inner.args[0])) && is_integer(inner.type) && is_integer(instr.type) &&
      bits(instr.type) <= bits(inner.type)) {
    return b.cast(instr.type, inner.args[0]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> evaluate(Op op, Type type, uint64_t x, uint64_t y) {
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return quotient(type, x, y);
    case Op::rem: return y == 0 ? 0 : x - quotient(type, x, y) * y;
    case Op::min: return less(type, x, y) ? x : y;
    case Op::max: return less(type, x, y) ? y : x;
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::shl: return y >= static_cast<uint64_t>(bits(type)) ? 0 : x << y;
    case Op::shr: return shifted_right(type, x, y);
    case Op::eq: return x == y;
    case Op::ne: return x != y;
    case Op::lt: return less(type, x, y);
    case Op::le: return !less(type, y, x);
    default: return std::nullopt;
  }
}

std::optional<Value> fold(Builder& b, Instr& instr) {
  if (instr.op == Op::load_if && b.known(instr.args[1]) == 1U) {
    instr.op = Op::load;
    instr.args.pop_back();
  }
  if ((instr.op == Op::any || instr.op == Op::extract) && b[instr.args[0]].lanes == 1) return instr.args[0];
  if (instr.op == Op::to_half && b[instr.args[0]].op == Op::from_half) return b[instr.args[0]].args[0];
  if (instr.op == Op::to_half || instr.op == Op::from_half) return std::nullopt;
  if (!info(instr.op).pure) return std::nullopt;
  switch (info(instr.op).form) {
    case OperandForm::unary: return fold_unary(b, instr);
    case OperandForm::binary:
    case OperandForm::shift:
    case OperandForm::compare: return fold_binary(b, instr);
    case OperandForm::choice: return fold_select(b, instr);
    case OperandForm::conversion: return fold_conversion(b, instr);
    default: return std::nullopt;
  }
}

}  // namespace isokern::ir
