// What `conform` prints while one device's cases run.
#pragma once

#include <unistd.h>

#include <chrono>
#include <map>
#include <set>

#include "conformance/reports/tally.hpp"
#include "conformance/suite.hpp"

namespace isokern::cli {

/// Prints a line for each fault and for each group of cases. On a terminal it also keeps a status line, with the count
/// of cases and the time left.
class Progress {
 public:
  /// `planned` are the cases to come, after which random kernels run for `fuzz_seconds`.
  Progress(const std::vector<conformance::Case>& planned, double fuzz_seconds);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear_status(); }

  /// Counts a finished case. `output` is what its process printed.
  void add(const conformance::CaseResult& result, const std::string& output);
  /// Prints the line of the random kernels, if any have run.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Group {
    size_t planned = 0;
    conformance::Tally tally = {};
    std::set<std::string> reasons = {};  // why cases were skipped
  };

  void end_group(const std::string& name);
  void show_status() const;
  void clear_status() const;

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::map<std::string, Group> groups_;  // those that have not ended
  std::map<std::string, double> costs_;  // of the planned cases that are left
  size_t planned_;
  double fuzz_seconds_;
  double cost_done_ = 0;
  conformance::Tally total_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_planned_ = start_;  // when the latest planned case ended
  Clock::time_point last_group_ = start_;    // when the latest group ended
};

}  // namespace isokern::cli
