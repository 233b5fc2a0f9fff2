#pragma once

#include <cstdint>
#include <vector>

#include "core/device/view.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// Numbers the arrays of a recording. Equal views get one number, however many handles they come through.
class ArrayTable {
 public:
  void clear() { buckets_.clear(); }

  /// The position of the view in `arrays`, to which it is added if new.
  uint32_t number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type);

 private:
  uint32_t indexed_number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type);
  uint32_t& bucket(const std::vector<ArrayUse>& arrays, const View& view, Type type);

  std::vector<uint32_t> buckets_;  // open addressing: a position plus one, or 0
};

}  // namespace isokern::detail
