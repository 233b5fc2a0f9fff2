// The part of Symbolic that gives each operation's result. Where that is not linear, it is a new symbol with bounds.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/proof/symbolic.hpp"

namespace isokern::proof {
namespace {

using MaybeLinear = std::optional<Linear>;

bool is_power_of_two(Int128 x) { return x > 0 && x <= INT64_MAX && std::has_single_bit(static_cast<uint64_t>(x)); }

/// The least power of two that is greater than x, which is not negative.
Int128 power_above(Int128 x) { return Int128{1} << std::bit_width(static_cast<uint64_t>(x)); }

}  // namespace

Linear Symbolic::any_in(const Interval& range) {
  if (range.low >= range.high) return range.low;
  // A value has 64 bits, even where the bounds of its expression are wider.
  const Interval limited{std::max<Int128>(range.low, INT64_MIN), std::min<Int128>(range.high, UINT64_MAX)};
  return limited.low > limited.high ? 0 : Linear::of(constraints.add_symbol(limited));
}

Linear Symbolic::any_of(ir::Type type) { return any_in(Interval::of(type)); }

/// `exact` if it provably fits `type`; else, since it may wrap, a new symbol for any value of the type.
Linear Symbolic::fitted(const MaybeLinear& exact, ir::Type type) {
  return exact && constraints.within(*exact, Interval::of(type)) ? *exact : any_of(type);
}

MaybeLinear Symbolic::evaluate(Value v) {
  const ir::Instr& instr = outline_->kernel[v];
  const auto is_followed = [&](Value arg) { return outline_->step_of[arg] != Outline::never; };
  if (ir::is_access(instr.op) || !std::ranges::all_of(instr.args, is_followed)) return std::nullopt;
  const auto x = [&](size_t k) -> const Linear& { return expr_of(instr.args[k]); };
  switch (instr.op) {
    case Op::constant: return ir::number_of(instr.type, instr.imm);
    case Op::scalar: return ir::number_of(instr.type, scalars_[instr.imm]);
    case Op::extent: return (*shape_)[instr.imm];
    case Op::item: return item_;
    case Op::local_item: return local_item_;
    case Op::local_position: return local_positions_[instr.imm];
    case Op::coordinate: return coordinate(instr);
    case Op::range: return counter(v);
    case Op::variable:
    case Op::read:
    case Op::cast:
    case Op::bit_cast: return x(0);
    case Op::uniform: return any_in(constraints.bounds(x(0)));  // if the promise is false, it may be another item's
    case Op::neg: return -x(0);
    case Op::abs: return extreme(Op::max, extreme(Op::max, x(0), -x(0)), 0);
    case Op::bit_not: return -x(0) + (ir::is_signed(instr.type) ? -1 : Interval::of(instr.type).high);
    case Op::popcount:
    case Op::clz: return any_in({0, ir::bits(instr.type)});
    case Op::select: {
      const Side yes = side_where(instr.args[0], true, x(1));
      return merged(yes, side_where(instr.args[0], false, x(2)));
    }
    default: return ir::info(instr.op).pure && instr.args.size() == 2 ? binary(instr, x(0), x(1)) : std::nullopt;
  }
}

MaybeLinear Symbolic::binary(const ir::Instr& instr, const Linear& x, const Linear& y) {
  const bool is_short_count = y.known() && y.constant >= 0 && y.constant < std::min(ir::bits(instr.type), 56);
  switch (instr.op) {
    case Op::add: return combine(x, 1, y, 1);
    case Op::sub: return combine(x, 1, y, -1);
    case Op::mul: return product(x, y);
    case Op::div:
    case Op::rem: return division(instr.op, x, y);
    case Op::min:
    case Op::max: return extreme(instr.op, x, y);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return x.known() ? bitwise(instr.op, y, x) : bitwise(instr.op, x, y);
    case Op::shl: return is_short_count ? product(x, Int128{1} << y.constant) : std::nullopt;
    case Op::shr: {
      if (is_short_count) return quotient(x, Int128{1} << y.constant);
      const Interval bounds = constraints.bounds(x);
      return any_in({std::min<Int128>(bounds.low, 0), std::max<Int128>(bounds.high, 0)});
    }
    case Op::eq:
    case Op::ne:
    case Op::lt:
    case Op::le: return comparison(instr.op, x, y);
    default: return std::nullopt;
  }
}

MaybeLinear Symbolic::comparison(Op op, const Linear& x, const Linear& y) const {
  const MaybeLinear difference = combine(x, 1, y, -1);
  if (!difference) return std::nullopt;
  const auto [low, high] = constraints.bounds(*difference + (op == Op::lt ? 1 : 0));
  if (op == Op::lt || op == Op::le) return high <= 0 ? 1 : low > 0 ? 0 : MaybeLinear();
  if (low > 0 || high < 0) return op == Op::ne ? 1 : 0;
  return low == high ? MaybeLinear(op == Op::eq ? 1 : 0) : std::nullopt;
}

/// The result of a bitwise operation. If only one operand is a known constant, that must be `y`.
MaybeLinear Symbolic::bitwise(Op op, const Linear& x, const Linear& y) {
  if (x.known() && y.known()) {
    return op == Op::bit_and  ? x.constant & y.constant
           : op == Op::bit_or ? x.constant | y.constant
                              : x.constant ^ y.constant;
  }
  if (y.known() == 0) return op == Op::bit_and ? 0 : x;
  if (op == Op::bit_and && y.known()) {
    if (is_power_of_two(y.constant + 1)) return modulo(x, y.constant + 1);
    if (is_power_of_two(-y.constant)) return product(quotient(x, -y.constant), -y.constant);
  }
  const Interval a = constraints.bounds(x);
  const Interval b = constraints.bounds(y);
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0))
    return any_in({0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)});
  if (a.low < 0 || b.low < 0 || std::max(a.high, b.high) > UINT64_MAX) return std::nullopt;
  return any_in({0, std::min(power_above(std::max(a.high, b.high)) - 1, a.high + b.high)});
}

MaybeLinear Symbolic::product(const Linear& x, const Linear& y) {
  if (x.known() || y.known()) return x.known() ? combine(y, x.constant, 0, 0) : combine(x, y.constant, 0, 0);
  const Interval a = constraints.bounds(x);
  const Interval b = constraints.bounds(y);
  const Interval signed_range = Interval::of(ir::Type::i64);
  if (!a.within(signed_range) || !b.within(signed_range)) return std::nullopt;
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Interval{low, high}.within(signed_range) ? MaybeLinear(any_in({low, high})) : std::nullopt;
}

/// The result of Op::div or Op::rem, which truncate, and give 0 for a divisor of 0.
MaybeLinear Symbolic::division(Op op, const Linear& x, const Linear& y) {
  if (y.known() == 0) return 0;
  const Interval a = constraints.bounds(x);
  const Interval b = constraints.bounds(y);
  if (b.low < 0) return std::nullopt;
  if (y.known() && a.low >= 0) return op == Op::div ? quotient(x, y.constant) : modulo(x, y.constant);
  if (op == Op::div) {
    const Int128 least = std::max<Int128>(b.low, 1);
    return any_in({std::min<Int128>(a.low / least, 0), std::max<Int128>(a.high / least, 0)});
  }
  const Int128 most = std::max<Int128>(b.high - 1, 0);
  return any_in({std::clamp<Int128>(a.low, -most, 0), std::clamp<Int128>(a.high, 0, most)});
}

Linear Symbolic::extreme(Op op, const Linear& x, const Linear& y) {
  const bool is_min = op == Op::min;
  if (const MaybeLinear difference = combine(x, 1, y, -1)) {
    const Interval bounds = constraints.bounds(*difference);
    if (bounds.high <= 0 || bounds.low >= 0) return (bounds.high <= 0) == is_min ? x : y;
  }
  const Interval a = constraints.bounds(x);
  const Interval b = constraints.bounds(y);
  const Linear result = any_in(is_min ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                                      : Interval{std::max(a.low, b.low), std::max(a.high, b.high)});
  const int sign = is_min ? 1 : -1;
  for (const Linear::Term& term : result.terms()) {
    for (const Linear* const operand : {&x, &y}) {
      if (!operand->known()) constraints.define(term.symbol, combine(result, sign, *operand, -sign));
    }
  }
  return result;
}

std::optional<std::pair<Linear, Linear>> Symbolic::split(const Linear& x, Int128 positive) const {
  Linear whole;
  Linear rest(x.constant);
  for (const auto [symbol, factor] : x.terms()) {
    factor % positive == 0 ? whole.append({symbol, static_cast<int64_t>(factor / positive)})
                           : rest.append({symbol, factor});
  }
  const Interval bounds = constraints.bounds(rest);
  const Int128 carry = floor_divide(bounds.low, positive);
  if (floor_divide(bounds.high, positive) != carry) return std::nullopt;
  return std::pair(whole + carry, rest + -carry * positive);
}

Linear Symbolic::quotient(const Linear& x, Int128 positive) {
  if (const auto parts = split(x, positive)) return parts->first;
  const Interval bounds = constraints.bounds(x);
  const Linear result = any_in({floor_divide(bounds.low, positive), floor_divide(bounds.high, positive)});
  for (const Linear::Term& term : result.terms()) {
    constraints.define(term.symbol, combine(result, positive, x, -1));
    constraints.define(term.symbol, combine(x + (1 - positive), 1, result, -positive));
  }
  return result;
}

Linear Symbolic::modulo(const Linear& x, Int128 positive) {
  if (const auto parts = split(x, positive)) return parts->second;
  if (positive > INT32_MAX) return any_in({0, positive - 1});
  // What divides the modulus and every factor also divides the steps between remainders.
  auto step = static_cast<int64_t>(positive);
  for (const Linear::Term& term : x.terms()) step = std::gcd(step, term.factor);
  const Int128 least = x.constant - floor_divide(x.constant, step) * step;
  return combine(any_in({0, positive / step - 1}), step, least, 1).value();
}

Linear Symbolic::coordinate(const ir::Instr& instr) {
  if (ir::is_own_coordinate(outline_->kernel, instr)) return coordinates_[instr.imm];
  Int128 block = 1;
  for (auto axis = static_cast<int>(instr.imm) + 1; axis < shape_->rank(); ++axis) block *= (*shape_)[axis];
  const Linear blocks = quotient(expr_of(instr.args[0]), block);
  return instr.imm == 0 ? blocks : modulo(blocks, (*shape_)[instr.imm]);
}

Linear Symbolic::counter(Value range) {
  const std::vector<Value>& operands = outline_->kernel[range].args;
  const Linear& start = expr_of(operands[0]);
  const std::optional<Int128> step = expr_of(operands[2]).known();
  const MaybeLinear span = combine(expr_of(operands[1]), 1, start, -1);
  if (step && *step != 0 && span) {
    const Int128 longest = constraints.bounds(*step > 0 ? *span : -*span).high;
    const Int128 last = floor_divide(longest - 1, *step > 0 ? *step : -*step);
    if (last <= 0) return start;
    if (last <= INT32_MAX || (span->known() && last <= INT64_MAX)) {
      const Symbol iteration = constraints.add_symbol({0, last});
      const MaybeLinear stepped = combine(start, 1, Linear::of(iteration), *step);
      if (stepped && constraints.box(*stepped).within(Interval::of(ir::Type::i64))) {
        free.push_back({FreeSymbol::Kind::iteration, iteration, range});
        return *stepped;
      }
    }
  }
  const Interval first = constraints.bounds(start);
  const Interval stop = constraints.bounds(expr_of(operands[1]));
  return any_in({std::min(first.low, stop.low), std::max(first.high, stop.high)});
}

}  // namespace isokern::proof
