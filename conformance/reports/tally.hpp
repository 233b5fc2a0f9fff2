// Verdicts, counted.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

struct Tally {
  size_t passed = 0, failed = 0, inexact = 0, skipped = 0;

  void add(Verdict::Kind kind);
  [[nodiscard]] size_t total() const { return passed + failed + inexact + skipped; }
  /// Failed, inexact, skipped or passed: the first of these that any case has.
  [[nodiscard]] Verdict::Kind worst() const;
  /// "3 passed, 1 failed", without the zeros.
  [[nodiscard]] std::string in_words() const;
};

Tally tally_of(const DeviceResults& device);

struct GroupRow {
  std::string group;
  std::vector<Tally> devices;
};

/// The groups in the order in which they first appear, and then a row named "total".
std::vector<GroupRow> tally_by_group(const Results& results);

}  // namespace isokern::conformance
