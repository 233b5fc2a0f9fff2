// The two things that check_bounds does to loops: it hoists checks out of them, and it makes them end after a failure.
//
// Where a loop's counter is a subscript in every iteration, as in a row of a sparse matrix, one check of the loop's
// bounds replaces the checks in its body. The body then stays as the user wrote it, and still unrolls and vectorises.
#pragma once

#include <functional>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/emit/exchange.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {

/// Whether the subscript is the counter of a range whose every iteration makes the access and does nothing but compute
/// and access arrays. `match` is from match_regions.
bool is_counted(const Kernel& kernel, const std::vector<Value>& match, Value access, size_t subscript);

/// Returns a stop with which the range ends before its counter would leave [0, extent). Where that might cut it short,
/// `cut(is_cut, counter)` adds code that gets the first counter outside.
Value clamp_range(Builder& b, const Instr& range, Value extent, const std::function<void(Value, Value)>& cut);

/// Makes each loop whose length depends on data poll whether the item, or its group, has failed. An item that goes on
/// after a failure computes with wrong values, which could otherwise keep such a loop from ever ending.
class LoopLimits {
 public:
  struct Hooks {
    std::function<Value()> has_failed;
    std::function<void()> report;  // called before an item is ended
  };

  /// Only the loops from `first` on can run after a failure.
  LoopLimits(Builder& b, const Kernel& source, const Failures& failures, Value first, Hooks hooks);

  /// Opens the loop `old` of the source, which has been rewritten as `instr`, and returns its counter.
  Value open(const Instr& instr, Value old);
  /// Closes any region of the source, at its `end`.
  void close(Value old);

 private:
  [[nodiscard]] bool contains(Value loop, const std::function<bool(Op)>& test) const;
  [[nodiscard]] bool has_own_break(Value loop) const;
  Value open_polling(const Instr& instr, Value old, int64_t period);
  Value open_in_strips(const Instr& instr, Value old);
  void vote();

  Builder& b_;
  const Kernel& source_;
  const Failures& failures_;
  Value first_;
  Hooks hooks_;
  std::vector<Value> match_;
  std::vector<bool> from_data_;  // by instruction: it depends on memory or on a variable
  std::vector<bool> in_strips_;  // by loop
  Exchange x_{b_};
  std::optional<uint64_t> vote_array_;  // the shared word by which a group votes
};

}  // namespace isokern::ir
