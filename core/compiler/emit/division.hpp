// Division by an argument, as a multiplication and a shift (Granlund and Montgomery, 1994).
#pragma once

#include <span>

#include "core/ir/builder.hpp"

namespace isokern::ir {

struct Quotient {
  Value quotient;
  Value remainder;
};

/// `argument` as another type, under a name of its own.
Argument retyped(Argument argument, Type type);

/// Emits the division of a u32 or a u64 by an argument. Both the dividend and the divisor must be below half the type's
/// range. A divisor of 0 acts as 1 in the quotient.
Quotient divide(Builder& b, Value dividend, const Argument& divisor);

/// What the host passes for `argument`, whose source has `value`.
uint64_t argument_word(const Argument& argument, uint64_t value);

/// Emits the coordinate along `axis` of a row-major index in a shape with these extents. An index outside the shape has
/// its first coordinate out of range, and the others in range.
inline Value coordinate_of(Builder& b, Value index, std::span<const Value> extents, size_t axis) {
  const auto floor_divide = [&](Value x, Value positive) {
    const Value borrow = b.cast(Type::i64, b.op(Op::lt, b.op(Op::rem, x, positive), b.like(x, 0)));
    return b.op(Op::sub, b.op(Op::div, x, positive), borrow);
  };
  Value block = b.like(index, 1);
  for (size_t d = extents.size() - 1; d > axis; --d) block = b.op(Op::mul, block, extents[d]);
  const Value blocks = floor_divide(index, block);
  if (axis == 0) return blocks;
  return b.op(Op::sub, blocks, b.op(Op::mul, floor_divide(blocks, extents[axis]), extents[axis]));
}

}  // namespace isokern::ir
