#include "core/device/overlaps.hpp"

#include <algorithm>
#include <utility>

#include "core/device/view.hpp"

namespace isokern::detail {

void Overlaps::find(const std::vector<ArrayUse>& arrays, const std::vector<ir::ArrayInfo>& infos, bool has_addresses) {
  groups_.clear();
  for (uint32_t k = 0; k < arrays.size(); ++k) {
    const View& view = *arrays[k].view;
    const auto handle = reinterpret_cast<uintptr_t>(view.memory.get());
    const auto base = static_cast<int64_t>(has_addresses ? handle : 0);
    groups_.push_back({has_addresses ? 0 : handle, base + view.low, base + view.high, k, 1, infos[k].written});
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
