// The orders in which reductions and scans combine values, on the host.
#pragma once

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

/// Combines adjacent pairs, level by level, until one value is left. An odd value at the end of a level moves up as it
/// is.
template <class T, class Combine>
T tree(std::vector<T> values, Combine combine) {
  while (values.size() > 1) {
    values = tabulate((std::ssize(values) + 1) / 2, [&](int64_t pair) -> T {
      const auto k = static_cast<size_t>(2 * pair);
      return k + 1 < values.size() ? combine(values[k], values[k + 1]) : values[k];
    });
  }
  return values[0];
}

/// Sums in the order of ik::sum: in each block of 256, the values that lie 16 apart are added first.
inline float summed(const std::vector<float>& values) {
  std::vector<std::vector<float>> folded;
  for (size_t k = 0; k < values.size(); ++k) {
    if (k % 256 < 16) folded.emplace_back();
    folded[k / 256 * 16 + k % 16].push_back(values[k]);
  }
  return tree(
      tabulate(std::ssize(folded), [&](int64_t k) { return tree(folded[static_cast<size_t>(k)], std::plus()); }),
      std::plus());
}

/// Running sums in the order of ik::cumsum. An exclusive scan has 0 first.
inline std::vector<float> scanned(const std::vector<float>& values, bool inclusive) {
  constexpr size_t run = 16;
  std::vector<float> totals;
  for (size_t k = 0; k < values.size(); ++k) {
    if (k % run == 0) {
      totals.push_back(values[k]);
    } else {
      totals.back() += values[k];
    }
  }
  const std::vector<float> carries = totals.size() > 1 ? scanned(totals, false) : std::vector<float>{0};
  std::vector<float> results;
  float sum = 0;
  for (size_t k = 0; k < values.size(); ++k) {
    const float before = k % run == 0 ? carries[k / run] : sum;
    sum = k == 0 ? values[0] : before + values[k];
    results.push_back(inclusive ? sum : before);
  }
  return results;
}

}  // namespace isokern::conformance
