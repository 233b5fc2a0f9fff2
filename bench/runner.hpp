#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <string>
#include <vector>

namespace isokern::bench {

struct Options {
  std::vector<Device> devices;
  std::function<bool(const std::string& workload)> selected;
  bool quick = false;
  std::string json_path;
};

std::vector<std::string> workload_names();

/// Measures each workload beside its native baseline, and prints a table. Returns whether all ran and were right.
bool run(const Options& options);

}  // namespace isokern::bench
