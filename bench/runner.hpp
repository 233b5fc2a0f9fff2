// The entry point of `isokern bench`: runs the selected workloads on the selected devices.
#pragma once

#include <isokern/device.hpp>
#include <optional>
#include <string>
#include <vector>

#include "bench/results.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

struct Options {
  std::vector<Device> devices;
  bool quick = false;
  std::optional<uint64_t> sweep;  // the seed that has drawn the workloads, if one has
  std::vector<Workload> workloads;
  std::string json_path;  // it must be writable, or Google Benchmark ends the process
};

/// Measures each workload beside its native baseline, and prints a table. Returns whether all ran and were right.
bool run(const Options& options, Results& results);

}  // namespace isokern::bench
