// Measures the best that a device can do, against which each workload is shown.
#pragma once

#include "bench/results.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

Roofline measure_roofline(const Device& device, Baseline& baseline, bool quick);

}  // namespace isokern::bench
