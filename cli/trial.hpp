// What `conform` and `replay` share: their set-up, and what they print as they go. Neither loads a driver in its own
// process.
#pragma once

#include <unistd.h>
#include <chrono>
#include <set>

#include "cli/commands.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/verdict.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {

/// The set-up of a `conform` or `replay` run. The constructor sets the environment for the child processes that load
/// drivers, and finds the devices. Throws Error.
class Trial {
 public:
  Trial(const std::vector<std::string>& device_ids, const TrialOptions& options);

  std::vector<conformance::DeviceResults> devices;

 private:
  detail::ScratchFolder scratch_;
};

/// Prints and flushes a message, with any control characters from a driver escaped. Lines after the first are indented.
void say(const std::string& text);
void say_verdict(const std::string& subject, const conformance::Verdict& verdict);

/// Prints a line for each fault and for each group of cases, and on a terminal a running count.
class Progress {
 public:
  /// Counts a finished case. `output` is what its process printed.
  void add(const conformance::CaseResult& result, const std::string& output);
  void end_group();

 private:
  using Clock = std::chrono::steady_clock;

  void clear_count() const;

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::string group_;
  conformance::Tally tally_;
  std::set<std::string> reasons_;  // why cases of this group were skipped
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace isokern::cli
