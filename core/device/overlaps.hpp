// Finds which of a launch's arrays may alias.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/device/view.hpp"
#include "core/ir/kernel.hpp"

namespace isokern::detail {

/// Groups a launch's arrays by the memory that they span. Reusing the object allocates nothing.
class Overlaps {
 public:
  /// Arrays whose spans overlap, directly or through others.
  struct Group {
    uintptr_t buffer;  // 0 where memory has addresses
    int64_t low;       // an address, or an offset in the buffer
    int64_t high;
    uint32_t array;  // the index of one of the arrays
    uint32_t members;
    bool written;
  };

  void find(const std::vector<ArrayUse>& arrays, const std::vector<ir::ArrayInfo>& infos, bool has_addresses);

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] size_t group_of(size_t array) const { return group_of_[array]; }
  /// Whether the array shares its group with another, and one array of the group is written.
  [[nodiscard]] bool aliased(size_t array) const {
    const Group& group = groups_[group_of(array)];
    return group.written && group.members > 1;
  }

 private:
  std::vector<Group> groups_;
  std::vector<size_t> group_of_;
};

inline void Overlaps::find(const std::vector<ArrayUse>& arrays, const std::vector<ir::ArrayInfo>& infos,
                           bool has_addresses) {
  groups_.clear();
  for (uint32_t k = 0; k < arrays.size(); ++k) {
    const View& view = *arrays[k].view;
    const auto [buffer, base] = locate_handle(view, has_addresses);
    groups_.push_back({buffer, base + view.low, base + view.high, k, 1, infos[k].written});
  }
  std::ranges::sort(groups_, {}, [](const Group& group) { return std::pair(group.buffer, group.low); });

  group_of_.resize(arrays.size());
  size_t count = 0;
  for (const Group next : groups_) {
    if (count > 0 && groups_[count - 1].buffer == next.buffer && next.low < groups_[count - 1].high) {
      Group& group = groups_[count - 1];
      group.high = std::max(group.high, next.high);
      group.members += 1;
      group.written = group.written || next.written;
    } else {
      groups_[count++] = next;
    }
    group_of_[next.array] = count - 1;
  }
  groups_.resize(count);
}

}  // namespace isokern::detail
