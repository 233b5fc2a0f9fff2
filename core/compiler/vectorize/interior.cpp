#include "core/compiler/vectorize/interior.hpp"

#include <algorithm>

namespace isokern::ir {
namespace {

/// A constant up to this is taken for a lower edge, and any other bound for an upper one.
constexpr int64_t max_halo = 12;
constexpr size_t max_edges = 256;

}  // namespace

Interior::Interior(const Kernel& kernel, Value loop, Value end, const std::vector<bool>& follows_row)
    : kernel_(kernel), loop_(loop), follows_row_(follows_row), terms_{{Motion::column}} {
  for (Value v = loop + 1; v < end; ++v) terms_.push_back(classify(v));
}

std::optional<bool> Interior::outcome(Value v) const { return edges_.contains(v) ? term(v).known : std::nullopt; }

Interior::Term Interior::term(Value v) const {
  if (v >= loop_) return terms_[v - loop_];
  return {follows_row_[v] && is_integer(kernel_[v].type) ? Motion::row : Motion::fixed};
}

Interior::Term Interior::classify(Value v) {
  const Instr& instr = kernel_[v];
  if (!info(instr.op).pure || is_float(instr.type)) return {};
  const auto operand = [&](size_t k) { return term(instr.args[k]); };
  const auto count = [&](Motion motion) {
    return std::ranges::count_if(instr.args, [&](Value arg) { return term(arg).motion == motion; });
  };
  // Outside the interior, what guards a divisor or a shift's count may have been guessed wrongly.
  const bool has_guard = instr.op == Op::div || instr.op == Op::rem || instr.op == Op::shl || instr.op == Op::shr;
  if (count(Motion::unknown) > 0 || (has_guard && kernel_[instr.args[1]].op != Op::constant)) return {};
  if (instr.op == Op::select && operand(0).known) return operand(*operand(0).known ? 1 : 2);
  if (info(instr.op).form == OperandForm::compare && edges_.size() < max_edges) return compared(v);

  const bool moves = count(Motion::column) + count(Motion::row) > 0;
  if (instr.op == Op::cast && moves) {
    if (operand(0).motion == Motion::column && bytes(instr.type) > bytes(kernel_[instr.args[0]].type)) {
      // A narrower integer wraps too often for that to be an edge.
      if (bytes(kernel_[instr.args[0]].type) < 4 || edges_.size() >= max_edges) return {};
      edges_[v] = {instr.args[0], 0, false, false};
    }
    return operand(0);
  }
  if ((instr.op == Op::add || instr.op == Op::sub) && moves && count(Motion::column) <= 1) {
    const size_t side = operand(0).motion >= operand(1).motion ? 0 : 1;
    if (instr.op == Op::add || side == 0) return operand(side);
  }
  if (count(Motion::column) > 0) return {};

  Term result{Motion::fixed};
  if (instr.op == Op::bit_not && operand(0).known) result.known = !*operand(0).known;
  if (instr.type == Type::boolean && (instr.op == Op::bit_and || instr.op == Op::bit_or)) {
    const bool decisive = instr.op == Op::bit_or;
    if (operand(0).known && operand(1).known) result.known = !decisive;
    if (operand(0).known == decisive || operand(1).known == decisive) result.known = decisive;
  }
  return result;
}

Interior::Term Interior::compared(Value v) {
  const Instr& instr = kernel_[v];
  const Motion left = term(instr.args[0]).motion;
  const Motion right = term(instr.args[1]).motion;
  if (left == right) return {left == Motion::column ? Motion::unknown : Motion::fixed};
  const bool is_on_left = left > right;
  Edge edge{instr.args[is_on_left ? 0 : 1], instr.args[is_on_left ? 1 : 0], false, true};
  if (bytes(kernel_[edge.coordinate].type) < 4) return {};
  const Instr& bound = kernel_[edge.bound];
  edge.is_lower = bound.op == Op::constant && static_cast<int64_t>(bound.imm) <= max_halo;
  bool holds = instr.op == Op::ne;
  if (instr.op == Op::lt || instr.op == Op::le) {
    holds = is_on_left != edge.is_lower;
    edge.is_strict = (instr.op == Op::lt) == holds;
  }
  edges_[v] = edge;
  return {.motion = Motion::fixed, .known = holds};
}

template <class Visit>
void Interior::evaluate_at(Builder& b, std::vector<Value>& values, Value x, const Visit& visit) const {
  values[loop_] = x;
  for (Value v = loop_ + 1; v <= edges_.rbegin()->first; ++v) {
    const Term own = term(v);
    if (own.motion == Motion::unknown) continue;
    if (const auto edge = edges_.find(v); edge != edges_.end()) visit(v, edge->second);
    values[v] = own.known ? b.bits(Type::boolean, *own.known ? 1 : 0) : b.emit(with_operands(kernel_[v], values));
  }
}

// The first item is an estimate. Each condition is then tested there, and says for how many items it goes on holding.
std::pair<Value, Value> Interior::bounds(Builder& b, std::vector<Value>& values, Value start, Value stop) const {
  if (edges_.empty()) return {start, stop};
  const Value none = b.integer(Type::u64, 0);
  const Value all = b.cast(Type::u64, b.op(Op::sub, stop, start));
  // The number of integers from `low` up to `high`, which is left out if `is_strict`. It is at most `all`.
  const auto between = [&](Value low, Value high, bool is_strict) {
    const Value span = b.cast(Type::u64, b.cast(unsigned_of(b.type(low)), b.op(Op::sub, high, low)));
    const Value count = b.select(b.op(Op::lt, span, all), b.op(Op::add, span, b.like(span, is_strict ? 0 : 1)), all);
    return b.select(b.op(Op::le, low, high), count, none);
  };

  Value skipped = none;
  evaluate_at(b, values, start, [&](Value, const Edge& edge) {
    if (term(edge.coordinate).motion != Motion::column) return;
    const Value at = values[edge.coordinate];
    if (edge.is_lower) skipped = greater(b, skipped, between(at, values[edge.bound], !edge.is_strict));
    if (!is_unsigned(b.type(at))) return;
    // A bounds check sees a negative index as a huge one.
    const Value index = b.cast(detail::integer_type(true, bytes(b.type(at))), at);
    skipped = greater(b, skipped, between(index, b.like(index, 0), true));
  });

  const Value first = b.op(Op::add, start, b.cast(Type::i64, skipped));
  Value length = b.op(Op::sub, all, skipped);
  evaluate_at(b, values, first, [&](Value v, const Edge& edge) {
    const Value at = values[edge.coordinate];
    const bool counts_up = term(edge.coordinate).motion == Motion::column;
    const bool is_cast = kernel_[v].op == Op::cast;
    if (counts_up) {
      const bool ends_at_wrap = is_cast || edge.is_lower;
      const Value limit = ends_at_wrap ? b.bits(b.type(at), highest(b.type(at))) : values[edge.bound];
      length = lesser(b, length, between(at, limit, !ends_at_wrap && edge.is_strict));
    }
    if (is_cast) return;
    const Value test = b.emit(with_operands(kernel_[v], values));
    Value is_right = *term(v).known ? test : b.op(Op::bit_not, test);
    if (counts_up && edge.is_lower) is_right = b.op(edge.is_strict ? Op::lt : Op::le, values[edge.bound], at);
    length = b.select(is_right, length, none);
  });
  return {first, b.op(Op::add, first, b.cast(Type::i64, length))};
}

}  // namespace isokern::ir
