#pragma once

#include <cstdint>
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
    uint32_t array;  // one of them
    uint32_t members;
    bool written;
  };

  void find(const std::vector<ArrayUse>& arrays, const std::vector<ir::ArrayInfo>& infos, bool has_addresses);

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] size_t group_of(size_t array) const { return group_of_[array]; }
  [[nodiscard]] bool aliased(size_t array) const {
    const Group& group = groups_[group_of(array)];
    return group.written && group.members > 1;
  }

 private:
  std::vector<Group> groups_;
  std::vector<size_t> group_of_;
};

}  // namespace isokern::detail
