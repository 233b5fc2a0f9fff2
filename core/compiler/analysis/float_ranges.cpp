// Rounding is monotonic, so an operation on the bounds, rounded as the device rounds it, gives the result's bounds.
#include "core/compiler/analysis/float_ranges.hpp"

#include <algorithm>
#include <bit>

namespace isokern::ir {
namespace {

constexpr FloatRange any_unsigned{.low = 0.0};

/// The least range that holds `bounds`, after rounding to `type`; or `otherwise`, if one of them is NaN. A sum or a
/// product of floats may be computed in double, which has so many more digits that rounding twice changes nothing.
FloatRange float_hull(Type type, std::initializer_list<double> bounds, FloatRange otherwise = {}) {
  if (std::ranges::any_of(bounds, [](double x) { return std::isnan(x); })) return otherwise;
  const auto rounded = [&](double x) { return type == Type::f32 ? double{static_cast<float>(x)} : x; };
  return {rounded(std::ranges::min(bounds, is_below)), rounded(std::ranges::max(bounds, is_below))};
}

FloatRange negated_range(const FloatRange& x) { return {-x.high, -x.low}; }

FloatRange magnitude_range(const FloatRange& x) {
  if (x.is_unsigned()) return x;
  return std::signbit(x.high) ? negated_range(x) : FloatRange{0.0, std::max(-x.low, x.high)};
}

/// The range of the product of an instruction's first two operands.
FloatRange product_range(const Instr& instr, std::span<const FloatRange> ranges) {
  const bool is_square = instr.args[0] == instr.args[1];
  const FloatRange x = is_square ? magnitude_range(ranges[instr.args[0]]) : ranges[instr.args[0]];
  const FloatRange y = is_square ? x : ranges[instr.args[1]];
  return float_hull(instr.type, {x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high},
                    x.is_unsigned() && y.is_unsigned() ? any_unsigned : FloatRange{});
}

}  // namespace

std::optional<double> constant_number(const Instr& instr) {
  if (instr.op != Op::constant || (instr.type != Type::f32 && instr.type != Type::f64)) return std::nullopt;
  const double value = instr.type == Type::f64 ? std::bit_cast<double>(instr.imm)
                                               : double{std::bit_cast<float>(static_cast<uint32_t>(instr.imm))};
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

FloatRange float_range(const Instr& instr, std::span<const FloatRange> ranges) {
  if (!is_float(instr.type)) return {};
  if (const std::optional<double> value = constant_number(instr)) return {*value, *value};
  const auto x = [&](size_t k) { return ranges[instr.args[k]]; };
  switch (instr.op) {
    case Op::neg: return negated_range(x(0));
    case Op::abs: return magnitude_range(x(0));
    case Op::add: return float_hull(instr.type, {x(0).low + x(1).low, x(0).high + x(1).high});
    case Op::sub: return float_hull(instr.type, {x(0).low - x(1).high, x(0).high - x(1).low});
    case Op::mul: return product_range(instr, ranges);
    case Op::fma: return product_range(instr, ranges).is_unsigned() ? FloatRange{.low = x(2).low} : FloatRange{};
    case Op::min: return {std::min(x(0).low, x(1).low, is_below), std::min(x(0).high, x(1).high, is_below)};
    case Op::max: return {std::max(x(0).low, x(1).low, is_below), std::max(x(0).high, x(1).high, is_below)};
    case Op::select: return float_hull(instr.type, {x(1).low, x(1).high, x(2).low, x(2).high});
    case Op::cast:
      return float_hull(instr.type, {x(0).low, x(0).high});  // an integer's range is unbounded
    // A driver's square root may be inexact, so only its sign is certain.
    case Op::sqrt: return x(0).is_unsigned() ? any_unsigned : FloatRange{.low = -0.0};
    default: return {};
  }
}

}  // namespace isokern::ir
