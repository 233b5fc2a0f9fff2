#include "core/proof/linear.hpp"

#include <algorithm>
#include <numeric>

namespace isokern::proof {
namespace {

// With these limits, no bound of an expression over 64-bit symbols overflows 128 bits.
constexpr Int128 max_factor = Int128{1} << 56;
constexpr Int128 max_constant = Int128{1} << 100;
constexpr Int128 unreachable_goal = -(Int128{1} << 126);

/// A query searches only this many of the latest facts, so that it costs the same in a kernel of any length.
constexpr size_t max_facts_searched = 24;
constexpr int max_steps = 256;

bool exceeds(Int128 value, Int128 limit) { return value > limit || value < -limit; }

}  // namespace

Linear Linear::of(Symbol symbol) {
  Linear expr;
  expr.append({symbol, 1});
  return expr;
}

int64_t Linear::factor_of(Symbol symbol) const {
  for (const Term& term : terms()) {
    if (term.symbol == symbol) return term.factor;
  }
  return 0;
}

std::optional<Linear> combine(const Linear& x, Int128 a, const Linear& y, Int128 b) {
  Int128 left = 0;
  Int128 right = 0;
  if (exceeds(a, max_factor) || exceeds(b, max_factor) || __builtin_mul_overflow(x.constant, a, &left) ||
      __builtin_mul_overflow(y.constant, b, &right) || exceeds(left, max_constant) || exceeds(right, max_constant))
    return std::nullopt;
  Linear sum(left + right);
  for (size_t j = 0, k = 0; j < x.size_ || k < y.size_;) {
    const Symbol symbol =
        std::min(j < x.size_ ? x.terms_[j].symbol : UINT32_MAX, k < y.size_ ? y.terms_[k].symbol : UINT32_MAX);
    Int128 factor = 0;
    if (j < x.size_ && x.terms_[j].symbol == symbol) factor += a * x.terms_[j++].factor;
    if (k < y.size_ && y.terms_[k].symbol == symbol) factor += b * y.terms_[k++].factor;
    if (factor == 0) continue;
    if (exceeds(factor, max_factor) || sum.size_ == sum.terms_.size()) return std::nullopt;
    sum.append({symbol, static_cast<int64_t>(factor)});
  }
  return sum;
}

Linear Linear::operator-() const {
  Linear negated(-constant);
  for (const Term& term : terms()) negated.append({term.symbol, -term.factor});
  return negated;
}

Linear Linear::operator+(Int128 value) const {
  Linear sum = *this;
  sum.constant += value;
  return sum;
}

bool Linear::operator==(const Linear& other) const {
  return constant == other.constant && std::ranges::equal(terms(), other.terms());
}

void Constraints::clear() {
  symbols_.clear();
  definitions_.clear();
  facts_.clear();
  narrowings_.clear();
  is_contradictory_ = false;
}

Symbol Constraints::add_symbol(const Interval& range) {
  symbols_.push_back({range, definitions_.size(), definitions_.size()});
  return static_cast<Symbol>(symbols_.size() - 1);
}

void Constraints::define(Symbol symbol, const std::optional<Linear>& expr) {
  if (!expr) return;
  definitions_.push_back(*expr);
  symbols_[symbol].end_definition = definitions_.size();
}

void Constraints::assume(Linear expr) {
  const Interval known = bounds(expr);
  is_contradictory_ = is_contradictory_ || known.low > 0;
  if (is_contradictory_ || expr.terms().empty()) return;

  // The symbols are integers, so 4 x <= 7 means x <= 1.
  int64_t divisor = 0;
  for (const Linear::Term& term : expr.terms()) divisor = std::gcd(divisor, term.factor);
  Linear reduced(-floor_divide(-expr.constant, divisor));
  for (const Linear::Term& term : expr.terms()) reduced.append({term.symbol, term.factor / divisor});
  if (reduced.terms().size() > 1) {
    facts_.push_back(reduced);
    return assume_coarser(reduced);
  }

  const auto [symbol, sign] = reduced.terms()[0];
  Interval& limits = symbols_[symbol].range;
  narrowings_.emplace_back(symbol, limits);
  if (sign > 0) limits.high = std::min(limits.high, -reduced.constant);
  if (sign < 0) limits.low = std::max(limits.low, reduced.constant);
}

/// Also assumes `fact` with the term of its smallest factor replaced by a bound. Rounding that to integers may give
/// more than elimination finds: 4 x + y <= 7 with y >= 0 means x <= 1.
void Constraints::assume_coarser(const Linear& fact) {
  const Linear::Term finest =
      std::ranges::min(fact.terms(), {}, [](const Linear::Term& term) { return std::abs(term.factor); });
  const Interval& limits = range(finest.symbol);
  Linear rest(fact.constant + finest.factor * (finest.factor > 0 ? limits.low : limits.high));
  int64_t divisor = 0;
  for (const Linear::Term& term : fact.terms()) {
    if (term == finest) continue;
    rest.append(term);
    divisor = std::gcd(divisor, term.factor);
  }
  if (divisor > 1 && !exceeds(rest.constant, max_constant)) assume(rest);
}

void Constraints::undo(const Mark& mark) {
  facts_.resize(mark.facts);
  for (; narrowings_.size() > mark.narrowings; narrowings_.pop_back())
    symbols_[narrowings_.back().first].range = narrowings_.back().second;
  is_contradictory_ = mark.is_contradictory;
}

Interval Constraints::box(const Linear& expr) const {
  Interval sum{expr.constant, expr.constant};
  for (const auto [symbol, factor] : expr.terms()) {
    const Interval& limits = range(symbol);
    sum.low += factor * (factor > 0 ? limits.low : limits.high);
    sum.high += factor * (factor > 0 ? limits.high : limits.low);
  }
  return sum;
}

Int128 Constraints::upper(const Linear& expr, Int128 goal, int depth, int& fuel) const {
  Int128 best = box(expr).high;
  // Subtracting a multiple of a fact, which is at most 0, cancels one symbol and can only raise the expression.
  const auto eliminate = [&](const Linear::Term& term, const Linear& fact) {
    const int64_t factor = fact.factor_of(term.symbol);
    if (best <= goal || factor == 0 || (factor > 0) != (term.factor > 0) || --fuel < 0) return;
    const int64_t common = std::gcd(factor, term.factor);
    const Int128 scale = std::abs(factor) / common;
    const std::optional<Linear> rest = combine(expr, scale, fact, -std::abs(term.factor) / common);
    if (!rest) return;
    Int128 scaled_goal = 0;
    if (__builtin_mul_overflow(goal, scale, &scaled_goal)) scaled_goal = unreachable_goal;
    best = std::min(best, floor_divide(upper(*rest, scaled_goal, depth - 1, fuel), scale));
  };
  if (depth == 0 || best <= goal) return best;
  for (const Linear::Term& term : expr.terms()) {
    for (size_t k = facts_.size(); k-- > 0 && facts_.size() - k <= max_facts_searched;) eliminate(term, facts_[k]);
    const SymbolInfo& info = symbols_[term.symbol];
    for (size_t k = info.first_definition; k < info.end_definition; ++k) eliminate(term, definitions_[k]);
  }
  return best;
}

Interval Constraints::bounds(const Linear& expr) const {
  int fuel = max_steps;
  const Int128 high = upper(expr, unreachable_goal, 1, fuel);
  return {-upper(-expr, unreachable_goal, 1, fuel), high};
}

bool Constraints::within(const Linear& expr, const Interval& limits) const {
  const auto is_at_most = [&](const Linear& side, Int128 goal) {
    for (int depth = 1, fuel = max_steps; depth <= 3; ++depth) {
      if (upper(side, goal, depth, fuel) <= goal) return true;
    }
    return false;
  };
  return is_contradictory_ || box(expr).within(limits) ||
         (is_at_most(expr, limits.high) && is_at_most(-expr, -limits.low));
}

}  // namespace isokern::proof
