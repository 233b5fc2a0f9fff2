#pragma once

#include "conformance/processes/worker.hpp"

namespace isokern::conformance {

/// The name of the next case to start, or nothing if there are no more.
using NextCase = std::function<std::optional<std::string>()>;
/// Takes each result, with what its process printed.
using TakeResult = std::function<void(CaseResult, const std::string& output)>;

/// Runs the cases in `jobs` processes at a time. The results come in the order in which the cases started.
void run_cases(const std::string& device_id, int jobs, Seconds timeout, const NextCase& next, const TakeResult& take);

}  // namespace isokern::conformance
