// Interval analysis of floats.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// Whether `a` is below `b`, in the order of min and max: -0 is below +0.
inline bool is_below(double a, double b) { return a == b ? std::signbit(a) && !std::signbit(b) : a < b; }

/// Bounds on a float, in the order of is_below. The float may also be NaN, whatever the bounds are.
struct FloatRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  /// Whether the float is never negative and never -0.
  [[nodiscard]] bool is_unsigned() const { return !std::signbit(low); }
};

/// The value of an instruction that is an f32 or f64 constant other than NaN.
std::optional<double> constant_number(const Instr& instr);

/// The range of an instruction's result, given the `ranges` of the instructions before it. Variables and memory are not
/// followed.
FloatRange float_range(const Instr& instr, std::span<const FloatRange> ranges);

}  // namespace isokern::ir
