#pragma once

#include <vector>

#include "core/ir/kernel.hpp"
#include "core/support/wide.hpp"

namespace isokern::ir {

/// The least and the greatest value that an integer can have.
struct Interval {
  detail::Int128 low = 0;
  detail::Int128 high = 0;

  [[nodiscard]] bool within(const Interval& other) const { return other.low <= low && high <= other.high; }
  static Interval of(Type type);
};

/// An interval for each integer and bool of an addressed kernel whose launch has at most `max_items` items, or groups.
std::vector<Interval> find_intervals(const Kernel& kernel, int64_t max_items);

}  // namespace isokern::ir
