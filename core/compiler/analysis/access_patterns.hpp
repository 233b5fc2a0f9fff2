// How a kernel reaches its arrays. This depends on the kernel alone, so it is worked out once.
#pragma once

#include <algorithm>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// All accesses to one device array that find their element in the same way.
struct AccessPattern {
  uint32_t array = 0;
  bool linear = false;
  /// The subscripts are the item's own: `a[i]`, or `a(i[2], i[0])`. Such accesses do not stop axes from collapsing.
  bool direct = false;
  /// For direct coordinates, the launch axis that each axis of the array follows.
  std::vector<int> axes = {};
  /// One of its loads is speculative.
  bool speculative = false;
};

struct AccessPatterns {
  std::vector<AccessPattern> all;
  std::vector<uint32_t> of_access;  // by instruction
  std::vector<bool> speculative;    // by instruction
  uint64_t needed_axes = 0;         // a bit for each launch axis whose coordinate is used other than by a direct route
  bool needs_item = false;          // whether the item's number is, other than for its coordinates
  int first_stored = -1;            // the device array of the first store, if there is one

  /// The first route to an array, which must have one.
  [[nodiscard]] size_t first_of(size_t array) const {
    return static_cast<size_t>(std::ranges::find(all, array, &AccessPattern::array) - all.begin());
  }
};

AccessPatterns find_access_patterns(const Kernel& kernel);

}  // namespace isokern::ir
