#pragma once

#include <algorithm>
#include <isokern/isokern.hpp>

namespace example {

namespace ik = isokern;

/// Adds the number of each value to its bin, of 256. A group counts in shared memory, and adds its counts at the end.
inline void histogram(const ik::Array<uint8_t>& values, const ik::Array<uint32_t>& bins) {
  constexpr int size = 256;
  const int64_t groups = std::clamp<int64_t>(values.size() / (4 * size), 1, 1024);
  const auto body = [&](ik::Group g) {
    const auto counts = g.shared<uint32_t>(size);
    counts[g.local()] = 0;
    g.barrier();  // all are cleared
    for (const auto k : ik::range(g.global(), values.size(), groups * size)) ik::atomic_add(counts[values[k]], 1);
    g.barrier();  // all are counted
    ik::atomic_add(bins[g.local()], counts[g.local()]);
  };
  ik::launch_groups(groups, size, body, {.name = "histogram"});
}

}  // namespace example
