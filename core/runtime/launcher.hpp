// The way of a finished recording to its device: look up, prove, run.
#pragma once

#include "core/runtime/recent_launches.hpp"

namespace isokern::detail {

/// Whether the launch's options or ISOKERN_CHECK ask for checks.
bool is_checked(const LaunchOptions& options, Location where);

/// Each thread has one, whose next launch reuses what it holds.
class Launcher {
 public:
  /// It may add the log to the recording.
  void run(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options);

 private:
  Plan plan_;
  std::vector<uint64_t> words_;
  RecentLaunches recent_;
};

}  // namespace isokern::detail
