// Runs cases on a device in several child processes, and runs each failure again.
#pragma once

#include "conformance/processes/worker.hpp"
#include "conformance/suite.hpp"

namespace isokern::conformance {

struct RunOptions {
  int jobs;
  Seconds timeout;
  /// The most times that a failed case runs again. Two more failures settle it, and so does rerunning it for as long as
  /// the timeout.
  int reruns = 0;
};

/// Returns the next case to start, or nothing if there are no more.
using NextCase = std::function<std::optional<Case>()>;
/// Takes each result as it comes, with what the case's first run printed.
using TakeResult = std::function<void(CaseResult, const std::string& output)>;

void run_cases(const std::string& device_id, const RunOptions& options, const NextCase& next, const TakeResult& take);

/// Finds which of the workarounds in force the driver still needs, by running the cases of their faults on it bare.
/// Only the cases that are `selected` run.
void try_without_workarounds(DeviceResults& device, const std::vector<Case>& cases,
                             const std::function<bool(const std::string&)>& selected, Seconds timeout);

}  // namespace isokern::conformance
