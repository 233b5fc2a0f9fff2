// What `conform` and `merge` do with results: they write the reports, print the verdict, and decide the exit status.
#pragma once

#include "cli/commands.hpp"
#include "conformance/reports/expected.hpp"
#include "conformance/reports/reports.hpp"

namespace isokern::cli {

/// What is added to the name of the --json file for that of its journal.
inline constexpr std::string_view journal_suffix = ".partial";

/// The names of all cases that a run can have, apart from random kernels, from the simplest up.
std::vector<std::string> all_case_names();

/// Parses the JSON of a run, or its journal if `path` is that of one. Throws FileError, without the path.
conformance::Results parse_run(const std::string& path, std::string_view text);

class Reporter {
 public:
  /// Reads the baseline and the expected failures, and checks that the reports can be written. Throws FileError.
  explicit Reporter(const VerdictOptions& options);

  [[nodiscard]] bool expects(const std::string& device, const conformance::CaseResult& result) const;
  /// Writes the reports. Throws FileError.
  void save(const conformance::Results& results) const;
  /// Writes the reports, prints the verdict of `command`, and returns its exit status.
  int conclude(conformance::Results& results, const char* command, const char* advice_on_failures = nullptr) const;

 private:
  [[nodiscard]] std::optional<conformance::Changes> changes_in(const conformance::Results& results) const;

  VerdictOptions options_;
  std::optional<conformance::Results> baseline_;
  std::optional<conformance::ExpectedFailures> expected_;
};

}  // namespace isokern::cli
