// The results of a conformance run as a table for a terminal.
#include <fmt/format.h>

#include "conformance/reports/reports.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

/// A tally as a table cell, such as "3/5 1F 1S". It has letters and not words, so that six devices fit across a
/// terminal.
std::string cell(const Tally& tally, size_t digits) {
  if (tally.total() == 0) return fmt::format("{:>{}}", "-", digits + 1);
  std::string text = fmt::format("{:>{}}/{:<{}}", tally.passed, digits, tally.total(), digits);
  if (tally.failed > 0) text += fmt::format(" {}F", tally.failed);
  if (tally.inexact > 0) text += fmt::format(" {}I", tally.inexact);
  if (tally.skipped > 0) text += fmt::format(" {}S", tally.skipped);
  return text;
}

}  // namespace

std::string to_table(const Results& results) {
  const std::vector<GroupRow> rows = tally_by_group(results);
  std::vector<std::vector<std::string>> cells{{"group"}};
  for (const GroupRow& row : rows) cells.push_back({row.group});
  bool all_passed = true;
  for (size_t k = 0; k < results.devices.size(); ++k) {
    const Tally& total = rows.back().devices[k];
    all_passed = all_passed && total.passed == total.total();
    cells[0].push_back(results.devices[k].id);
    for (size_t r = 0; r < rows.size(); ++r)
      cells[r + 1].push_back(cell(rows[r].devices[k], std::to_string(total.total()).size()));
  }
  return in_columns(cells) + (all_passed ? "" : "passed/cases; F failed, I inexact, S skipped\n");
}

}  // namespace isokern::conformance
