// What an item can do when a check fails. It ends, unless others would then wait for it at a barrier.
#pragma once

#include "core/passes/uniformity.hpp"

namespace isokern::ir {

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
  [[nodiscard]] bool precedes_collective(Value v) const { return earliest_[v] < collectives_end_; }
  [[nodiscard]] bool can_end(const Kernel& kernel, Value check) const {
    return !precedes_collective(check) || !(uniformity.divider[check] || uniformity.varying[kernel[check].args[0]]);
  }

  Uniformity uniformity;
  bool has_lasting_check = false;  // an item may have to go on after a failed check

 private:
  std::vector<Value> earliest_;
  Value collectives_end_ = 0;
};

}  // namespace isokern::ir
