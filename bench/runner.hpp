// The entry point of `isokern bench`: runs the selected workloads on the selected devices.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <optional>
#include <string>
#include <vector>

#include "bench/results.hpp"

namespace isokern::bench {

struct Options {
  std::vector<Device> devices;
  std::function<bool(const std::string& workload)> selected;
  bool quick = false;
  std::optional<uint64_t> sweep;  // the seed of the calls to run in place of the fixed workloads
  std::string json_path;          // it must be writable, or Google Benchmark ends the process
};

std::vector<std::string> workload_names(std::optional<uint64_t> sweep, bool quick);

/// Measures each workload beside its native baseline, and prints a table. Returns whether all ran and were right.
bool run(const Options& options, Results& results);

}  // namespace isokern::bench
