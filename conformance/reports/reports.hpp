// The results of a run, formatted for people and for programs. Every string in the results may hold any bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

/// The results as JSON, a stored format that every later release must read. A byte that is not UTF-8 becomes the text
/// `\xNN`.
std::string to_json(const Results& results);

/// Parses a whole document from to_json, and throws FileError for anything else. The message does not name the file.
Results from_json(std::string_view text);

// A journal keeps a run's results as they come: a line with those so far, and then a line for each further case.
std::string journal_head(Results results);
std::string journal_line(const DeviceResults& device, const CaseResult& result);
/// Parses a journal up to its first torn line. Throws FileError, as from_json does.
Results from_journal(std::string_view text);

/// The results as JUnit XML, with a test suite for each device. An inexact case passes, and says so in its output. An
/// expected failure is skipped. `problems` are those of the run as a whole, such as a gate's objections, and each is a
/// failed test.
std::string to_junit(const Results& results, const std::vector<std::string>& problems = {});

/// A case whose verdict differs from the baseline's.
struct Change {
  std::string device;  // its id in the new run
  std::string name;
  Verdict::Kind before;  // `skipped` also if the baseline lacks the case
  Verdict now;
  bool is_expected = false;
};

struct Changes {
  /// A device of the new run and its match in the baseline, each as "id (name, driver)".
  struct Match {
    std::string before, now;
    size_t cases = 0;  // the number of cases that ran in both
  };

  std::vector<Change> broke, fixed;   // worse and better, in the order passed, inexact, failed, crashes or hangs
  std::vector<Change> now_skipped;    // ran in the baseline
  std::vector<Change> new_faults;     // failed or inexact, and did not run in the baseline
  size_t same_faults = 0;             // failed in both runs, or inexact in both
  std::vector<Match> matches;         // empty if nothing could be compared
  std::vector<std::string> only_now;  // devices with no match, as in Match
  std::vector<std::string> only_before;
  std::vector<std::string> losses;  // a sentence for each capability, and each device that was looked for, that is gone
  size_t unmatched_failures = 0;    // the unexpected ones, on devices with no match
};

/// Matches devices by id and name, then by id; or else the one device of each run. Ignores cases that `now` lacks.
Changes compare_runs(const Results& baseline, const Results& now);

/// What is new since the baseline and was not expected, in phrases such as "3 cases broke". A gate passes if there is
/// none.
std::vector<std::string> objections(const Changes& changes);

/// The results as one HTML page, with no script and no external resource. `since_baseline` is null if there is no
/// baseline.
std::string to_html(const Results& results, const Changes* since_baseline,
                    const std::vector<std::string>& problems = {});

/// The changes as lines for a terminal. Of the group `fuzz`, only the first few changes on each device are named.
std::string to_text(const Changes& changes);

/// The results as a table for a terminal: a row for each group, a column for each device, and totals.
std::string to_table(const Results& results);

/// The symptom, or else the reason for a skip, with the rate of a flaky failure, and whether it was expected.
std::string symptom_of(const CaseResult& result);

/// Sentences on the workarounds that were in force on the device, and on the known faults that it has shown.
std::vector<std::string> workaround_notes(const DeviceResults& device);

// The wording of the changes since a baseline, which the terminal and the HTML page share.

struct ChangeList {
  std::string_view title;
  const std::vector<Change>* changes;
};

/// The lists of changes that are not empty, each with its title, the worst first.
std::vector<ChangeList> lists_of(const Changes& changes);

/// A summary in a sentence or two. It says that nothing changed only if that is the whole truth.
std::string headline(const Changes& changes);

/// A line for each device: what it was compared with, or that it was not.
std::vector<std::string> device_notes(const Changes& changes);

std::string_view name_of_before(const Change& change);

}  // namespace isokern::conformance
