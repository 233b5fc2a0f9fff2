// Abstract interpretation of an Outline with the numbers of one launch. Each integer becomes a linear expression over
// the item's coordinates, the iterations of loops, and a further symbol for each value that is not linear in those.
#pragma once

#include <isokern/shape.hpp>

#include "core/proof/linear.hpp"
#include "core/proof/outline.hpp"

namespace isokern::proof {

/// A symbol that takes every value from 0 to its maximum, independently of the other free symbols.
struct FreeSymbol {
  enum class Kind : uint8_t { coordinate, local_position, iteration };

  Kind kind;
  Symbol symbol;
  uint32_t of;  // the axis; for an iteration, the loop's Op::range instruction
};

/// The abstract interpreter. An object that is reused from launch to launch allocates little.
class Symbolic {
 public:
  /// Interprets `outline` for one launch. The arguments must outlive all later calls.
  void run(const Outline& outline, const Shape& shape, std::span<const uint64_t> scalars);

  /// Sets `constraints` to those that hold at a condition of the outline.
  void enter(uint32_t condition);
  /// The linear expression of `value`, which must be one of the outline's steps.
  [[nodiscard]] const Linear& expr_of(Value value) const { return exprs_[outline_->step_of[value]]; }
  [[nodiscard]] const Linear& item() const { return item_; }

  /// The quotient and the remainder of a division that rounds toward minus infinity, if both are linear.
  [[nodiscard]] std::optional<std::pair<Linear, Linear>> split(const Linear& x, Int128 positive) const;
  /// The entry of `free` for `symbol`, or null if the symbol is not free.
  [[nodiscard]] const FreeSymbol* find_free(Symbol symbol) const;

  Constraints constraints;
  /// The free symbols, sorted by symbol: the coordinates, then the positions in a group, then the iterations.
  std::vector<FreeSymbol> free;

 private:
  /// The value and bounds of a variable at the end of one side of a branch. Empty if no item takes that side.
  using Side = std::optional<std::pair<Linear, Interval>>;

  struct Region {
    Value opener;
    size_t first_saved;  // in `before_` and `then_`
    bool has_else = false;
  };

  Linear& slot(Value value) { return exprs_[outline_->step_of[value]]; }
  Linear add_axes(FreeSymbol::Kind kind, std::span<const int64_t> extents, std::vector<Linear>& axes);
  Linear any_in(const Interval& range);
  Linear any_of(ir::Type type);
  Linear fitted(const std::optional<Linear>& exact, ir::Type type);

  void assume(Value condition, bool holds, int& fuel);
  void assume_either(Value a, bool a_holds, Value b, bool b_holds, int& fuel);
  void assume_order(const ir::Instr& comparison, bool holds);
  void assume_equality(const ir::Instr& comparison, bool holds);
  void assume_iterates(Value range);
  [[nodiscard]] Side side(const Linear& value) const;
  Side side_where(Value condition, bool holds, const Linear& value);
  Linear merged(const Side& a, const Side& b);

  void step(Value v);
  void open(Value v);
  void switch_sides(Value v);
  void close(Value v);
  [[nodiscard]] std::span<const Value> written_in(Value opener) const;
  [[nodiscard]] Interval growth(Value variable) const;
  void forget_written(const Region& loop);

  std::optional<Linear> evaluate(Value v);
  std::optional<Linear> binary(const ir::Instr& instr, const Linear& x, const Linear& y);
  [[nodiscard]] std::optional<Linear> comparison(Op op, const Linear& x, const Linear& y) const;
  std::optional<Linear> bitwise(Op op, const Linear& x, const Linear& y);
  std::optional<Linear> product(const Linear& x, const Linear& y);
  std::optional<Linear> division(Op op, const Linear& x, const Linear& y);
  Linear extreme(Op op, const Linear& x, const Linear& y);
  Linear quotient(const Linear& x, Int128 positive);
  Linear modulo(const Linear& x, Int128 positive);
  Linear coordinate(const ir::Instr& instr);
  Linear counter(Value range);

  const Outline* outline_ = nullptr;
  const Shape* shape_ = nullptr;
  std::span<const uint64_t> scalars_;
  std::vector<Linear> exprs_;  // by step; a variable's entry is its present value
  std::vector<Linear> coordinates_;
  std::vector<Linear> local_positions_;
  Linear item_;
  Linear local_item_;

  std::vector<std::pair<uint32_t, Constraints::Mark>> path_;  // the conditions entered, from the root's child down
  std::vector<uint32_t> descent_;
  std::vector<Region> open_;
  std::vector<Linear> before_;  // the variables that each open region writes, as they were at its start
  std::vector<Side> then_;      // the same variables at the end of a branch's first side
};

}  // namespace isokern::proof
