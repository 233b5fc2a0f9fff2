// `isokern bench --sweep`: drawn calls of the array library, each measured against what the device could do.
#pragma once

#include "bench/results.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

std::vector<Workload> sweep_workloads(uint64_t seed, bool quick);

/// The geometric mean of the device's shares, and its worst ten calls.
std::string summarize_sweep(const Results& results, const std::string& device);

}  // namespace isokern::bench
