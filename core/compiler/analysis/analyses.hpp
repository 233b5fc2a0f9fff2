// Analyses of a kernel: uniformity, the handling of failed checks, integer intervals, strides between neighbouring
// items, and demanded values. Their results are indexed by instruction.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"
#include "core/support/integers.hpp"

namespace isokern::ir {

/// Which values and branches are the same in all items of a group. Both vectors are indexed by instruction.
struct Uniformity {
  /// Whether items may differ in the instruction's value or effect. A variable is varying if it may differ at any time,
  /// and a region if items may take different paths through it.
  std::vector<bool> varying;
  /// The divergent branch, loop or exit because of which only some items may reach the instruction, if there is one.
  std::vector<std::optional<Value>> divider;
};

/// Runs the uniformity (divergence) analysis on a kernel that is not yet lowered. With a `tile`, it finds what is the
/// same in each tile of that size.
Uniformity find_uniformity(const Kernel& kernel, int tile = detail::whole_group);

/// Decides what an item does when a check fails. The item ends, unless others would then wait for it at a barrier.
class Failures {
 public:
  explicit Failures(const Kernel& kernel) : uniformity(find_uniformity(kernel)), earliest_(kernel.size()) {
    const std::vector<Value> match = match_regions(kernel);
    Value loop = 0;
    Value loop_end = 0;
    for (Value v = 0; v < kernel.size(); ++v) {
      if (v >= loop_end) {
        loop = v;
        if (is_loop(kernel[v].op)) loop_end = match[v];
      }
      earliest_[v] = loop;
      if (is_collective(kernel[v].op)) collectives_end_ = v + 1;
    }
    for (Value v = 0; v < kernel.size(); ++v)
      has_lasting_check = has_lasting_check || (kernel[v].op == Op::check && !can_end(kernel, v));
  }

  /// The first instruction that can run after `v`.
  [[nodiscard]] Value earliest_after(Value v) const { return earliest_[v]; }
  /// Whether a barrier or a collective can run after `v`.
  [[nodiscard]] bool precedes_collective(Value v) const { return earliest_[v] < collectives_end_; }
  /// Whether an item that fails `check` can end at once.
  [[nodiscard]] bool can_end(const Kernel& kernel, Value check) const {
    return !precedes_collective(check) || !(uniformity.divider[check] || uniformity.varying[kernel[check].args[0]]);
  }

  Uniformity uniformity;
  bool has_lasting_check = false;  // an item may have to go on after a failed check

 private:
  std::vector<Value> earliest_;
  Value collectives_end_ = 0;
};

/// The least and the greatest value that an integer can have.
struct Interval {
  detail::Int128 low = 0;
  detail::Int128 high = 0;

  [[nodiscard]] bool within(const Interval& other) const { return other.low <= low && high <= other.high; }
  static Interval of(Type type);
};

/// An interval for each integer and bool of an addressed kernel whose launch has at most `max_items` items, or groups.
std::vector<Interval> find_intervals(const Kernel& kernel, int64_t max_items);

/// How an integer changes from one item to the next along the last axis. If the step is known, the integer depends only
/// on the item's position and on arguments.
struct InnerStride {
  enum class Step : uint8_t { none, one, unknown };

  Step step = Step::unknown;
  int zeros = 0;  // how many low bits are 0 in the first item of a run
};

/// The InnerStride of each instruction, within a run of 2^`log_width` items that starts at a multiple of that width.
/// With a `log_width` of 0, the result holds for any run.
std::vector<InnerStride> find_inner_strides(const Kernel& kernel, const LayoutKey& layout, int log_width = 0);

/// For each instruction, whether it has an effect, or an effect may depend on it.
std::vector<bool> find_live(const Kernel& kernel);

/// For each instruction, whether its value is sure to reach a store or a branch whenever it is computed.
std::vector<bool> find_demanded_values(const Kernel& kernel);

/// For each instruction, whether it is a load that a valid kernel may make out of range, because its value can go
/// unused: `select(k > 0, a[k - 1], 0)`. These get a guard. Any other load reaches a store or a branch whenever it
/// runs.
std::vector<bool> find_speculative_loads(const Kernel& kernel);

}  // namespace isokern::ir
