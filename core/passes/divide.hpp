// Division by an argument, as a multiplication and a shift (Granlund and Montgomery, 1994).
#pragma once

#include "core/ir/builder.hpp"

namespace isokern::ir {

struct Quotient {
  Value quotient;
  Value remainder;
};

/// `argument` as another type, under a name of its own.
Argument retyped(Argument argument, Type type);

/// Divides a u32 or a u64. Both it and the divisor must be below half the type's range; a divisor of 0 acts as 1 in the
/// quotient.
Quotient divide(Builder& b, Value dividend, const Argument& divisor);

/// What the host passes for `argument`, whose source has `value`.
uint64_t argument_word(const Argument& argument, uint64_t value);

}  // namespace isokern::ir
