// The cost model, which decides which loops over items are vectorised, and how wide.
#pragma once

#include <map>

#include "core/compiler/vectorize/shapes.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

struct LoopPlan {
  int width = 1;
  /// Whether the whole strips get a copy of the body without masks. A long body that rarely touches memory gains
  /// nothing from that, and would take twice as long to compile.
  bool has_whole_strips = true;
  bool has_scalar_rest = false;  // the items after the last whole strip are better run one by one
};

/// The plans of the loops to vectorise, none of which lies in another.
std::map<Value, LoopPlan> plan_loops(const KernelFacts& facts, const VectorUnit& unit);

/// The iterations of a range, if its bounds are constants.
std::optional<int64_t> count_iterations(const Kernel& kernel, Value loop);

}  // namespace isokern::ir
