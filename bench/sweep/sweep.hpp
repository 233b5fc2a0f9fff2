// `isokern bench --sweep`: drawn calls of the array library, each measured against what the device could do.
#pragma once

#include "bench/results.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

std::vector<Workload> sweep_workloads(uint64_t seed, bool quick);

/// The best that a device has been seen to do.
struct Ceilings {
  double bytes_per_second = 0;
  double launch_seconds = 0;
  double float_flops = 0;   // a second
  double double_flops = 0;  // likewise, or 0 without fp64

  static Ceilings measure(const Device& device, double copy_rate);
  /// The least time that the work could take.
  [[nodiscard]] double seconds_for(const Match& match, bool is_double) const;
};

/// The geometric mean of the device's shares, and its worst ten calls.
std::string summarize_sweep(const Results& results, const std::string& device);

}  // namespace isokern::bench
