#include "core/compiler/emit/division.hpp"

#include <fmt/format.h>

#include <bit>

#include "core/support/integers.hpp"

namespace isokern::ir {

using Transform = Argument::Transform;

Argument retyped(Argument argument, Type type) {
  if (argument.type != type) argument.name += fmt::format("_{}", name(type));
  argument.type = type;
  return argument;
}

Quotient divide(Builder& b, Value dividend, const Argument& divisor) {
  const Argument plain = retyped(divisor, b.type(dividend));
  const auto derived = [&](Transform transform, const char* suffix) {
    return b.argument({plain.type, plain.source, plain.index, plain.name + suffix, false, 1, transform});
  };
  // The true multiplier has one bit more than the type, and that bit is the added dividend. The sum cannot wrap.
  const Value high = b.op(Op::mul_hi, dividend, derived(Transform::multiplier, "_mul"));
  const Value sum = b.op(Op::add, high, dividend);
  const Value quotient = b.op(Op::shr, sum, derived(Transform::shift, "_shift"));
  return {quotient, b.op(Op::sub, dividend, b.op(Op::mul, quotient, b.argument(plain)))};
}

uint64_t argument_word(const Argument& argument, uint64_t value) {
  if (argument.transform == Transform::none) return value;
  const uint64_t divisor = value == 0 ? 1 : value;
  const auto shift = static_cast<uint64_t>(std::bit_width(divisor - 1));
  if (argument.transform == Transform::shift) return shift;
  const uint64_t excess = (uint64_t{1} << shift) - divisor;
  if (argument.type == Type::u32) return (excess << 32) / divisor + 1;
  return static_cast<uint64_t>((detail::UInt128{excess} << 64) / divisor) + 1;
}

}  // namespace isokern::ir
