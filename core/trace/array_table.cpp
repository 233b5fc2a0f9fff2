#include "core/trace/array_table.hpp"

#include <algorithm>

namespace isokern::detail {

namespace {

/// Up to this many arrays are searched one by one, which is faster than clearing a table.
constexpr size_t max_unindexed = 8;

bool is_use_of(const ArrayUse& known, const View& view, Type type) {
  return known.view->hash == view.hash && known.type == type &&
         (known.view.get() == &view || same_elements(*known.view, view));
}

}  // namespace

uint32_t& ArrayTable::bucket(const std::vector<ArrayUse>& arrays, const View& view, Type type) {
  for (uint64_t probe = view.hash;; ++probe) {
    uint32_t& entry = buckets_[probe & (buckets_.size() - 1)];
    if (entry == 0 || is_use_of(arrays[entry - 1], view, type)) return entry;
  }
}

uint32_t ArrayTable::number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type) {
  if (arrays.size() >= max_unindexed) return indexed_number(arrays, view, type);
  uint32_t k = 0;
  for (const ArrayUse& known : arrays) {
    if (is_use_of(known, *view, type)) return k;
    ++k;
  }
  arrays.push_back({view, type});
  return k;
}

uint32_t ArrayTable::indexed_number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type) {
  if (2 * arrays.size() >= buckets_.size()) {
    buckets_.assign(std::max(4 * max_unindexed, 2 * buckets_.size()), 0);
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
