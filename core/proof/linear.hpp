// Linear expressions over integer symbols, and the bounds on them that follow from a set of linear inequalities.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/compiler/analysis/analyses.hpp"

namespace isokern::proof {

using detail::Int128;
using ir::Interval;
using Symbol = uint32_t;

/// Division that rounds toward minus infinity, by a positive number.
constexpr Int128 floor_divide(Int128 x, Int128 positive) { return x / positive - (x % positive < 0 ? 1 : 0); }

/// A linear expression: a constant plus multiples of symbols. Its value is an exact integer, which never wraps.
class Linear {
 public:
  struct Term {
    Symbol symbol;
    int64_t factor;

    bool operator==(const Term&) const = default;
  };

  Linear(Int128 value = 0) : constant(value) {}
  static Linear of(Symbol symbol);

  /// The terms, sorted by symbol. No factor is 0.
  [[nodiscard]] std::span<const Term> terms() const { return {terms_.data(), size_}; }
  [[nodiscard]] int64_t factor_of(Symbol symbol) const;
  [[nodiscard]] std::optional<Int128> known() const { return size_ == 0 ? std::optional(constant) : std::nullopt; }
  /// Adds a term, whose symbol must be greater than all so far. There must be room for it.
  void append(Term term) { terms_[size_++] = term; }

  /// `a * x + b * y`, or nothing if that has too many terms or its numbers are too large.
  friend std::optional<Linear> combine(const Linear& x, Int128 a, const Linear& y, Int128 b);
  Linear operator-() const;
  Linear operator+(Int128 value) const;
  bool operator==(const Linear& other) const;

  Int128 constant;

 private:
  size_t size_ = 0;
  std::array<Term, 8> terms_{};
};

/// The ranges of symbols, and the inequalities between them (the facts) that hold at one point of a kernel.
class Constraints {
 public:
  /// A state of the assumptions, which `undo` restores.
  struct Mark {
    size_t facts;
    size_t narrowings;
    bool is_contradictory;
  };

  void clear();
  Symbol add_symbol(const Interval& range);
  /// Records `expr <= 0` for as long as `symbol` exists. `symbol` must be the latest one added.
  void define(Symbol symbol, const std::optional<Linear>& expr);
  /// Assumes `expr <= 0` until `undo`.
  void assume(Linear expr);

  [[nodiscard]] Mark mark() const { return {facts_.size(), narrowings_.size(), is_contradictory_}; }
  void undo(const Mark& mark);

  /// Whether the assumptions contradict each other, so that no item reaches this point.
  [[nodiscard]] bool is_contradictory() const { return is_contradictory_; }
  [[nodiscard]] const Interval& range(Symbol symbol) const { return symbols_[symbol].range; }
  /// The bounds of `expr` that follow from the ranges of its symbols alone.
  [[nodiscard]] Interval box(const Linear& expr) const;
  /// The bounds of `expr` that follow from the ranges of its symbols and any one inequality.
  [[nodiscard]] Interval bounds(const Linear& expr) const;
  /// Whether `expr` is provably within `limits`, by a search through chains of inequalities.
  [[nodiscard]] bool within(const Linear& expr, const Interval& limits) const;

 private:
  struct SymbolInfo {
    Interval range;
    size_t first_definition;
    size_t end_definition;
  };

  void assume_coarser(const Linear& fact);
  /// An upper bound of `expr` from a chain of up to `depth` inequalities. The search ends once it has a bound of at
  /// most `goal`.
  Int128 upper(const Linear& expr, Int128 goal, int depth, int& fuel) const;

  std::vector<SymbolInfo> symbols_;
  std::vector<Linear> definitions_;
  std::vector<Linear> facts_;
  std::vector<std::pair<Symbol, Interval>> narrowings_;  // for undo: a symbol's range before it was narrowed
  bool is_contradictory_ = false;
};

}  // namespace isokern::proof
