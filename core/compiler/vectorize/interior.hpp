// The interior of a loop over a row: the items for which every edge condition comes out the same way. An edge condition
// compares a coordinate, plus or minus something fixed, with something fixed: `x == 0`, `y + 1 < n`, or the predicate
// of a read that may stray. Which way it goes in the interior is a guess, and code before the loop finds for which
// items the guess is right. So a wrong guess costs only speed.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/ir/builder.hpp"

namespace isokern::ir {

class Interior {
 public:
  /// `follows_row` says for each value before the loop whether it depends on the counter of an outer one.
  Interior(const Kernel& kernel, Value loop, Value end, const std::vector<bool>& follows_row);

  [[nodiscard]] bool has_edges() const { return !edges_.empty(); }

  /// What an edge condition gives in the interior.
  [[nodiscard]] std::optional<bool> outcome(Value v) const;
  /// Whether the instruction widens an integer that counts up with the items, and does not wrap in the interior.
  [[nodiscard]] bool never_wraps(Value v) const { return edges_.contains(v) && kernel_[v].op == Op::cast; }

  /// Emits the first and the end of the interior of [start, stop). `values` has what stands for each value before the
  /// loop, and is scratch space for those in it.
  std::pair<Value, Value> bounds(Builder& b, std::vector<Value>& values, Value start, Value stop) const;

 private:
  enum class Motion : uint8_t {
    unknown,
    fixed,   // the same for all items of the row
    row,     // also that, and it is a coordinate of the row plus something fixed
    column,  // it rises by 1 from item to item
  };

  struct Term {
    Motion motion = Motion::unknown;
    std::optional<bool> known = {};
  };

  struct Edge {
    Value coordinate;
    Value bound;
    bool is_lower;   // in the interior, the coordinate is above the bound
    bool is_strict;  // and is never equal to it
  };

  [[nodiscard]] Term term(Value v) const;
  Term classify(Value v);
  Term compared(Value v);
  /// Emits what is fixed or counts up, for the item `x` of the interior, and calls `visit` at each edge.
  template <class Visit>
  void evaluate_at(Builder& b, std::vector<Value>& values, Value x, const Visit& visit) const;

  const Kernel& kernel_;
  Value loop_;
  const std::vector<bool>& follows_row_;
  std::vector<Term> terms_;  // from the loop on
  std::map<Value, Edge> edges_;
};

}  // namespace isokern::ir
