#include "core/compiler/analysis/analyses.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace isokern::ir {
namespace {

using detail::Int128;

Int128 value_of(Type type, uint64_t bits) {
  return is_signed(type) ? Int128{static_cast<int64_t>(bits)} : Int128{bits};
}

Interval hull(const Interval& a, const Interval& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Int128 magnitude(const Interval& a) { return std::max(-a.low, a.high); }

std::optional<Interval> product(const Interval& a, const Interval& b) {
  if (!hull(a, b).within(Interval::of(Type::i64))) return std::nullopt;  // could overflow even 128 bits
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Interval{low, high};
}

/// The interval of the exact result, before any wrapping.
std::optional<Interval> binary(Op op, const Interval& a, const Interval& b) {
  const bool fixed_count = b.low == b.high && b.low >= 0 && b.low < 63;
  switch (op) {
    case Op::add: return Interval{a.low + b.low, a.high + b.high};
    case Op::sub: return Interval{a.low - b.high, a.high - b.low};
    case Op::mul: return product(a, b);
    case Op::div:
      if (b.low > 0) return Interval{std::min<Int128>(a.low / b.low, 0), std::max<Int128>(a.high / b.low, 0)};
      return b.low == 0 ? hull(a, {}) : Interval{-magnitude(a), magnitude(a)};
    case Op::rem: {
      const Int128 most = std::max<Int128>(magnitude(b) - 1, 0);
      return Interval{std::clamp<Int128>(a.low, -most, 0), std::clamp<Int128>(a.high, 0, most)};
    }
    case Op::min: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Interval{0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
    case Op::bit_or:
    case Op::bit_xor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return Interval{0, (Int128{1} << std::bit_width(static_cast<uint64_t>(std::max(a.high, b.high)))) - 1};
    case Op::shl:
      if (!fixed_count) return std::nullopt;
      return product(a, {Int128{1} << b.low, Int128{1} << b.low});
    case Op::shr: return fixed_count ? Interval{a.low >> b.low, a.high >> b.low} : hull(a, {});
    case Op::lt: return Interval{a.high < b.low ? 1 : 0, a.low < b.high ? 1 : 0};
    case Op::le: return Interval{a.high <= b.low ? 1 : 0, a.low <= b.high ? 1 : 0};
    default: return std::nullopt;
  }
}

std::optional<Interval> exact(const Kernel& kernel, const Instr& instr, const std::vector<Interval>& known,
                              int64_t max_items) {
  if (!instr.args.empty() && is_float(kernel[instr.args[0]].type)) return std::nullopt;
  const auto operand = [&](size_t k) { return known[instr.args[k]]; };
  switch (instr.op) {
    case Op::constant: return Interval{value_of(instr.type, instr.imm), value_of(instr.type, instr.imm)};
    case Op::argument: return kernel.arguments[instr.imm].small ? std::optional(Interval{0, INT32_MAX}) : std::nullopt;
    case Op::item:
    case Op::position: return Interval{0, max_items - 1};
    case Op::local_item: return Interval{0, kernel.group_size - 1};
    case Op::local_position: return Interval{0, kernel.group[instr.imm] - 1};
    case Op::uniform:
    case Op::cast: return operand(0);
    case Op::neg: return Interval{-operand(0).high, -operand(0).low};
    case Op::abs: return Interval{0, magnitude(operand(0))};
    case Op::select: return hull(operand(1), operand(2));
    case Op::range:
      if (operand(2).low > 0) return Interval{operand(0).low, std::max(operand(0).low, operand(1).high - 1)};
      return hull(operand(0), operand(1));
    default: return instr.args.size() == 2 ? binary(instr.op, operand(0), operand(1)) : std::nullopt;
  }
}

}  // namespace

Interval Interval::of(Type type) { return {value_of(type, lowest(type)), value_of(type, highest(type))}; }

std::vector<Interval> find_intervals(const Kernel& kernel, int64_t max_items) {
  std::vector<Interval> intervals(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Type type = kernel[v].type;
    if (type == Type::none || is_float(type)) continue;
    const std::optional<Interval> result = exact(kernel, kernel[v], intervals, max_items);
    intervals[v] = result && result->within(Interval::of(type)) ? *result : Interval::of(type);
  }
  return intervals;
}

}  // namespace isokern::ir
