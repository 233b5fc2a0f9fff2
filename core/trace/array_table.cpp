#include "core/trace/array_table.hpp"

#include <algorithm>

namespace isokern::detail {

uint32_t& ArrayTable::bucket(const std::vector<ArrayUse>& arrays, const View& view, Type type) {
  for (uint64_t probe = view.hash;; ++probe) {
    uint32_t& entry = buckets_[probe & (buckets_.size() - 1)];
    if (entry == 0) return entry;
    const ArrayUse& known = arrays[entry - 1];
    if (known.type == type && (known.view.get() == &view || same_elements(*known.view, view))) return entry;
  }
}

uint32_t ArrayTable::number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type) {
  if (2 * arrays.size() >= buckets_.size()) {
    buckets_.assign(std::max<size_t>(16, 2 * buckets_.size()), 0);
    for (uint32_t k = 0; k < arrays.size(); ++k) bucket(arrays, *arrays[k].view, arrays[k].type) = k + 1;
  }
  uint32_t& entry = bucket(arrays, *view, type);
  if (entry == 0) {
    arrays.push_back({view, type});
    entry = static_cast<uint32_t>(arrays.size());
  }
  return entry - 1;
}

}  // namespace isokern::detail
