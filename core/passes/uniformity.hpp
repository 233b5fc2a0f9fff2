// What is the same in all items of a group.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// Both are by instruction.
struct Uniformity {
  /// Items may differ in its value or its effect. For a variable: at any time. For a region: in how they go through it.
  std::vector<bool> varying;
  /// The branch, loop or exit because of which only some items may reach it.
  std::vector<std::optional<Value>> divider;
};

/// For a kernel that is not yet lowered.
Uniformity find_uniformity(const Kernel& kernel);

}  // namespace isokern::ir
