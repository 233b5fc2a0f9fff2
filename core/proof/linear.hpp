// Linear forms over integer symbols, and what a set of linear inequalities says about their bounds.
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

/// A constant plus multiples of symbols. It is an exact integer, which never wraps.
class Linear {
 public:
  struct Term {
    Symbol symbol;
    int64_t factor;

    bool operator==(const Term&) const = default;
  };

  Linear(Int128 value = 0) : constant(value) {}
  static Linear of(Symbol symbol);

  /// Sorted by symbol. No factor is 0.
  [[nodiscard]] std::span<const Term> terms() const { return {terms_.data(), size_}; }
  [[nodiscard]] int64_t factor_of(Symbol symbol) const;
  [[nodiscard]] std::optional<Int128> known() const { return size_ == 0 ? std::optional(constant) : std::nullopt; }
  /// Its symbol must be greater than all so far, and there must be room for it.
  void append(Term term) { terms_[size_++] = term; }

  /// `a * x + b * y`, unless that has too many terms or too large numbers.
  friend std::optional<Linear> combine(const Linear& x, Int128 a, const Linear& y, Int128 b);
  Linear operator-() const;
  Linear operator+(Int128 value) const;
  bool operator==(const Linear& other) const;

  Int128 constant;

 private:
  size_t size_ = 0;
  std::array<Term, 8> terms_{};
};

/// The ranges of symbols, and the inequalities between them that hold at one point of a kernel.
class Constraints {
 public:
  /// What `undo` goes back to.
  struct Mark {
    size_t facts;
    size_t narrowings;
    bool is_contradictory;
  };

  void clear();
  Symbol add_symbol(const Interval& range);
  /// Notes `form <= 0` for as long as the symbol exists. The symbol is the latest one.
  void define(Symbol symbol, const std::optional<Linear>& form);
  /// Notes `form <= 0` until it is undone.
  void assume(Linear form);

  [[nodiscard]] Mark mark() const { return {facts_.size(), narrowings_.size(), is_contradictory_}; }
  void undo(const Mark& mark);

  /// Whether what is assumed cannot hold, so that no item gets here.
  [[nodiscard]] bool is_contradictory() const { return is_contradictory_; }
  [[nodiscard]] const Interval& range(Symbol symbol) const { return symbols_[symbol].range; }
  /// Bounds from the ranges of the symbols alone.
  [[nodiscard]] Interval box(const Linear& form) const;
  /// Bounds from those ranges and any one inequality.
  [[nodiscard]] Interval bounds(const Linear& form) const;
  /// Whether the form is surely in `limits`, by a search through chains of inequalities.
  [[nodiscard]] bool within(const Linear& form, const Interval& limits) const;

 private:
  struct SymbolInfo {
    Interval range;
    size_t first_definition;
    size_t end_definition;
  };

  void assume_coarser(const Linear& fact);
  /// An upper bound from up to `depth` inequalities. The search ends once it has one of at most `goal`.
  Int128 upper(const Linear& form, Int128 goal, int depth, int& fuel) const;

  std::vector<SymbolInfo> symbols_;
  std::vector<Linear> definitions_;
  std::vector<Linear> facts_;
  std::vector<std::pair<Symbol, Interval>> narrowings_;  // the ranges from before each assumption on one symbol
  bool is_contradictory_ = false;
};

}  // namespace isokern::proof
