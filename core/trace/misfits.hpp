// Host numbers that lie outside the normal range of the float type that they meet, as 100000 does for half.
#pragma once

#include <isokern/detail/trace.hpp>

namespace isokern::detail {

class Tape;

/// What becomes of a host number when it is rounded to a float type.
enum class Fit : uint8_t {
  normal,        // it keeps the type's precision, or is exact
  loses_digits,  // it becomes a subnormal
  vanishes,      // it becomes 0
  too_large      // it becomes an infinity
};

/// A host number that does not fit, and the node that holds its rounded value.
struct Misfit {
  uint32_t node;
  Number number;
  Fit fit;
};

/// The slow part of fit_of.
Fit fit_of_extreme(const Number& number, uint32_t float_bits);

/// How `number` fits `type`, in which it has the canonical `bits`.
inline Fit fit_of(const Number& number, Type type, uint64_t bits) {
  if ((type != Type::f32 && type != Type::f16 && type != Type::bf16) || number.bits == 0) return Fit::normal;
  const auto word = static_cast<uint32_t>(bits);  // 16-bit floats are held as floats
  const uint32_t field = word >> 23 & 0xff;
  return field >= (type == Type::f16 ? 127 - 14 : 1) && field < 0xff ? Fit::normal : fit_of_extreme(number, word);
}

[[noreturn]] void refuse_misfit(const Tape& tape, const Misfit& misfit, Type type);

/// Records `op` on operands of which some are the tape's misfits, and clears those. The result is what the numbers
/// themselves would give, within a rounding. Throws KernelError where that has no cheap form.
Handle apply_to_misfits(Tape& tape, Op op, Type result, std::span<const Handle> operands);

}  // namespace isokern::detail
