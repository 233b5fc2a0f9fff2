// Counts verdicts: by device, by group of cases, and by rank and layout.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

struct Tally {
  size_t passed = 0, failed = 0, inexact = 0, skipped = 0;
  size_t flaky = 0, expected = 0;  // among the failed

  void add(const CaseResult& result);
  [[nodiscard]] size_t total() const { return passed + failed + inexact + skipped; }
  /// Failed, inexact, skipped or passed: the first of these that any case has.
  [[nodiscard]] Verdict::Kind worst() const;
  /// The counts as text, such as "3 passed, 1 failed", without those that are zero.
  [[nodiscard]] std::string in_words() const;
};

Tally tally_of(const DeviceResults& device);

struct GroupRow {
  std::string group;
  std::vector<Tally> devices;
};

/// A row for each group of cases, in the order in which they first appear, and then a row named "total".
std::vector<GroupRow> tally_by_group(const Results& results);

/// The verdicts of a device's `index` cases, counted by rank and layout.
struct IndexMatrix {
  std::vector<std::string> layouts;                        // in the order in which they first appear
  std::map<unsigned, std::map<std::string, Tally>> ranks;  // by rank, then by layout
};

/// Counts the cases named "index/ACCESS/rankN/LAYOUT" and "index/ACCESS/rankN/LAYOUT/general".
IndexMatrix index_matrix(const DeviceResults& device);

}  // namespace isokern::conformance
