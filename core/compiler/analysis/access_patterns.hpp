// Groups a kernel's accesses by array and by the form of their subscripts. The result depends on the kernel alone, so
// it is computed once and not at each launch.
#pragma once

#include <algorithm>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// All accesses to one device array that find their element in the same way.
struct AccessPattern {
  uint32_t array = 0;
  /// The accesses use one row-major index, and not coordinates.
  bool linear = false;
  /// The subscripts are the item's own: `a[i]`, or `a(i[2], i[0])`. Such accesses do not stop axes from collapsing.
  bool direct = false;
  /// For direct coordinates, the launch axis that each axis of the array follows.
  std::vector<int> axes = {};
  /// At least one of the pattern's loads is speculative: see find_speculative_loads.
  bool speculative = false;
  /// The last of several subscripts is always a host number, as in `x(j, 0)`: the rows are used as records.
  bool picks_members = true;
};

struct AccessPatterns {
  std::vector<AccessPattern> all;
  std::vector<uint32_t> of_access;  // by instruction: the index in `all` of a device access
  std::vector<bool> speculative;    // by instruction: whether it is a speculative load
  /// A bit for each launch axis whose coordinate is used other than as the subscript of a direct pattern.
  uint64_t needed_axes = 0;
  bool needs_item = false;  // whether the item's number is used other than for coordinates or as a direct subscript
  int first_stored = -1;    // the device array of the first store, if there is one
  bool has_loops = false;
  // By device array: whether it has atomics; and whether it has nothing else, and all commute and give unused results.
  std::vector<bool> has_atomics = {};
  std::vector<bool> is_accumulator = {};

  /// The index in `all` of the first access pattern of `array`, which must have one.
  [[nodiscard]] size_t first_of(size_t array) const {
    return static_cast<size_t>(std::ranges::find(all, array, &AccessPattern::array) - all.begin());
  }
};

AccessPatterns find_access_patterns(const Kernel& kernel);

}  // namespace isokern::ir
