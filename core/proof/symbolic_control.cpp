// The part of Symbolic that follows conditions, regions and variables.
#include <algorithm>

#include "core/proof/symbolic.hpp"

namespace isokern::proof {
namespace {

/// The maximum number of subexpressions of one condition that are examined.
constexpr int max_assumptions = 128;
constexpr int max_small_step = 16;

}  // namespace

void Symbolic::run(const Outline& outline, const Shape& shape, std::span<const uint64_t> scalars) {
  outline_ = &outline;
  shape_ = &shape;
  scalars_ = scalars;
  constraints.clear();
  free.clear();
  path_.clear();
  exprs_.resize(outline.steps.size());
  item_ = add_axes(FreeSymbol::Kind::coordinate, {shape.begin(), shape.end()}, coordinates_);
  local_item_ = add_axes(FreeSymbol::Kind::local_position, outline.kernel.group, local_positions_);
  for (const Value v : outline.steps) step(v);
}

/// Fills `axes` with a coordinate for each extent: a free symbol, or 0 for an extent of 1. Returns the row-major
/// position.
Linear Symbolic::add_axes(FreeSymbol::Kind kind, std::span<const int64_t> extents, std::vector<Linear>& axes) {
  axes.clear();
  std::optional<Linear> position = 0;
  Int128 size = 1;
  for (const int64_t extent : extents) {
    if (extent > 1) free.push_back({kind, constraints.add_symbol({0, extent - 1}), static_cast<uint32_t>(axes.size())});
    axes.push_back(extent > 1 ? Linear::of(free.back().symbol) : 0);
    if (position) position = combine(*position, extent, axes.back(), 1);
    size *= extent;
  }
  return position ? *position : any_in({0, size - 1});
}

const FreeSymbol* Symbolic::find_free(Symbol symbol) const {
  const auto found = std::ranges::lower_bound(free, symbol, {}, &FreeSymbol::symbol);
  return found != free.end() && found->symbol == symbol ? &*found : nullptr;
}

void Symbolic::enter(uint32_t condition) {
  const std::vector<Condition>& all = outline_->conditions;
  descent_.clear();
  for (; condition != Outline::root; condition = all[condition].parent) {
    const uint32_t depth = all[condition].depth;
    if (depth <= path_.size() && path_[depth - 1].first == condition) break;
    descent_.push_back(condition);
  }
  if (const uint32_t kept = all[condition].depth; kept < path_.size()) {
    constraints.undo(path_[kept].second);
    path_.resize(kept);
  }
  for (auto next = descent_.rbegin(); next != descent_.rend(); ++next) {
    path_.emplace_back(*next, constraints.mark());
    const auto [kind, value, parent, depth] = all[*next];
    int fuel = max_assumptions;
    if (kind == Condition::Kind::holds || kind == Condition::Kind::fails) {
      assume(value, kind == Condition::Kind::holds, fuel);
    } else if (kind != Condition::Kind::unknown) {
      assume_iterates(value);
    }
  }
}

void Symbolic::assume(Value condition, bool holds, int& fuel) {
  if (outline_->step_of[condition] == Outline::never || constraints.is_contradictory() || --fuel < 0) return;
  constraints.assume(holds ? -expr_of(condition) + 1 : expr_of(condition));
  const ir::Instr& instr = outline_->kernel[condition];
  const auto is_constant = [&](size_t k, uint64_t bit) {
    return outline_->kernel[instr.args[k]].op == Op::constant && outline_->kernel[instr.args[k]].imm == bit;
  };
  const auto connect = [&](bool is_and, Value a, Value b) {
    if (is_and != holds) return assume_either(a, holds, b, holds, fuel);
    assume(b, holds, fuel);
    assume(a, holds, fuel);
  };
  switch (instr.op) {
    case Op::bit_not: return assume(instr.args[0], !holds, fuel);
    case Op::bit_and:
    case Op::bit_or: return connect(instr.op == Op::bit_and, instr.args[0], instr.args[1]);
    case Op::select:  // as && and || are recorded
      if (is_constant(2, 0)) return connect(true, instr.args[0], instr.args[1]);
      if (is_constant(1, 1)) return connect(false, instr.args[0], instr.args[2]);
      return;
    case Op::lt:
    case Op::le: return assume_order(instr, holds);
    case Op::eq:
    case Op::ne: return assume_equality(instr, holds == (instr.op == Op::eq));
    default: return;
  }
}

/// Assumes a disjunction. That tells something only if one side implies the other, as a side that cannot hold does.
void Symbolic::assume_either(Value a, bool a_holds, Value b, bool b_holds, int& fuel) {
  const auto implies = [&](Value premise, bool premise_holds, Value conclusion, bool conclusion_holds) {
    const Constraints::Mark mark = constraints.mark();
    assume(conclusion, !conclusion_holds, fuel);
    assume(premise, premise_holds, fuel);
    const bool follows = constraints.is_contradictory();
    constraints.undo(mark);
    return follows;
  };
  if (implies(a, a_holds, b, b_holds)) return assume(b, b_holds, fuel);
  if (implies(b, b_holds, a, a_holds)) return assume(a, a_holds, fuel);
}

void Symbolic::assume_order(const ir::Instr& comparison, bool holds) {
  Value left = comparison.args[0];
  const Value right = comparison.args[1];
  if (outline_->step_of[left] == Outline::never) return;  // the operands are floats
  // `floor_div` and `mod` test x ^ y < 0, which for y >= 0 is the same as x < 0.
  const ir::Instr& inner = outline_->kernel[left];
  if (comparison.op == Op::lt && inner.op == Op::bit_xor && expr_of(right).known() == 0 &&
      constraints.box(expr_of(inner.args[1])).low >= 0)
    left = inner.args[0];
  const std::optional<Linear> difference = combine(expr_of(left), 1, expr_of(right), -1);
  if (!difference) return;
  const Linear excess = *difference + (comparison.op == Op::lt ? 1 : 0);
  constraints.assume(holds ? excess : -excess + 1);
}

void Symbolic::assume_equality(const ir::Instr& comparison, bool holds) {
  if (outline_->step_of[comparison.args[0]] == Outline::never) return;
  const std::optional<Linear> difference = combine(expr_of(comparison.args[0]), 1, expr_of(comparison.args[1]), -1);
  if (!difference) return;
  if (holds) {
    constraints.assume(*difference);
    return constraints.assume(-*difference);
  }
  const Interval bounds = constraints.bounds(*difference);
  if (bounds.low == 0) constraints.assume(-*difference + 1);
  if (bounds.high == 0) constraints.assume(*difference + 1);
}

void Symbolic::assume_iterates(Value range) {
  if (outline_->step_of[range] == Outline::never) return;
  const std::vector<Value>& bounds = outline_->kernel[range].args;
  const Interval step = constraints.box(expr_of(bounds[2]));
  const std::optional<Linear> passed = combine(expr_of(range), 1, expr_of(bounds[0]), -1);
  const std::optional<Linear> excess = combine(expr_of(range), 1, expr_of(bounds[1]), -1);
  if (!passed || !excess) return;
  // A step of 0 gives no iterations, so both assumptions hold for it.
  if (step.low >= 0) constraints.assume(-*passed), constraints.assume(*excess + 1);
  if (step.high <= 0) constraints.assume(*passed), constraints.assume(-*excess + 1);
}

Symbolic::Side Symbolic::side(const Linear& value) const {
  return constraints.is_contradictory() ? Side() : Side({value, constraints.bounds(value)});
}

Symbolic::Side Symbolic::side_where(Value condition, bool holds, const Linear& value) {
  const Constraints::Mark mark = constraints.mark();
  int fuel = max_assumptions;
  assume(condition, holds, fuel);
  const Side result = side(value);
  constraints.undo(mark);
  return result;
}

Linear Symbolic::merged(const Side& a, const Side& b) {
  if (!a || !b) return a ? a->first : b ? b->first : 0;
  if (a->first == b->first) return a->first;
  return any_in({std::min(a->second.low, b->second.low), std::max(a->second.high, b->second.high)});
}

void Symbolic::step(Value v) {
  const ir::Instr& instr = outline_->kernel[v];
  if (instr.op == Op::else_) return switch_sides(v);
  if (instr.op == Op::end) return close(v);
  if (instr.op == Op::write) {
    slot(instr.args[0]) = expr_of(instr.args[1]);
  } else if (outline_->step_of[v] != Outline::never) {
    enter(outline_->path_condition[v]);
    slot(v) = constraints.is_contradictory() ? 0 : fitted(evaluate(v), instr.type);
  }
  if (ir::opens_region(instr.op)) open(v);
}

std::span<const Value> Symbolic::written_in(Value opener) const {
  const auto found = outline_->written_in.find(opener);
  return found != outline_->written_in.end() ? std::span(found->second) : std::span<const Value>();
}

void Symbolic::open(Value v) {
  open_.push_back({v, before_.size()});
  for (const Value variable : written_in(v)) before_.push_back(expr_of(variable));
  then_.resize(before_.size());
  if (ir::is_loop(outline_->kernel[v].op)) forget_written(open_.back());
}

/// The bounds of what one write in a loop adds to a variable.
Interval Symbolic::growth(Value variable) const {
  const auto& increments = outline_->increments.at(variable);
  if (!increments) return Interval::of(ir::Type::i64);
  Interval all{};
  for (const Value v : *increments) {
    const ir::Instr& step = outline_->kernel[outline_->kernel[v].args[1]];
    const Int128 size = ir::number_of(step.type, step.op == Op::scalar ? scalars_[step.imm] : step.imm);
    const Int128 added = outline_->kernel[v].op == Op::add ? size : -size;
    all = {std::min(all.low, added), std::max(all.high, added)};
  }
  return all;
}

/// Widens the variables that a loop writes: in the loop and after it, they can have any value. But small steps in one
/// direction keep a 64-bit variable on that side of its first value, since they would take years to wrap it.
void Symbolic::forget_written(const Region& loop) {
  size_t k = loop.first_saved;
  for (const Value variable : written_in(loop.opener)) {
    enter(outline_->path_condition[loop.opener]);
    const Interval first = constraints.bounds(before_[k++]);
    Interval range = Interval::of(outline_->kernel[variable].type);
    if (outline_->kernel[variable].type == ir::Type::i64 && first.within({range.low / 4, range.high / 4})) {
      if (growth(variable).within({0, max_small_step})) range = {first.low, range.high / 2};
      if (growth(variable).within({-max_small_step, 0})) range = {range.low / 2, first.high};
    }
    slot(variable) = any_in(range);
  }
}

void Symbolic::switch_sides(Value v) {
  Region& region = open_.back();
  region.has_else = true;
  size_t k = region.first_saved;
  for (const Value variable : written_in(region.opener)) {
    enter(outline_->path_condition[v]);
    then_[k] = side(expr_of(variable));
    slot(variable) = before_[k++];
  }
}

void Symbolic::close(Value v) {
  const Region region = open_.back();
  const ir::Instr& opener = outline_->kernel[region.opener];
  if (opener.op != Op::if_) forget_written(region);
  size_t k = region.first_saved;
  for (const Value variable : opener.op == Op::if_ ? written_in(region.opener) : std::span<const Value>()) {
    enter(outline_->path_condition[v]);
    const Side last = side(expr_of(variable));
    enter(outline_->path_condition[region.opener]);
    slot(variable) = merged(last, region.has_else ? then_[k] : side_where(opener.args[0], false, before_[k]));
    ++k;
  }
  before_.resize(region.first_saved);
  open_.pop_back();
}

}  // namespace isokern::proof
