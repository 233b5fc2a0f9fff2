// The results of a conformance run as a table for a terminal.
#include <fmt/format.h>

#include <algorithm>

#include "conformance/reports/reports.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

size_t width_of(std::string_view utf8) {
  return static_cast<size_t>(std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xc0) != 0x80; }));
}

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

void append_column(std::vector<std::string>& lines, const std::vector<std::string>& column) {
  size_t width = 0;
  for (const std::string& text : column) width = std::max(width, width_of(text));
  for (size_t k = 0; k < lines.size(); ++k) lines[k] += column[k] + std::string(width - width_of(column[k]) + 2, ' ');
}

}  // namespace

std::string to_table(const Results& results) {
  const std::vector<GroupRow> rows = tally_by_group(results);
  std::vector<std::string> lines(rows.size() + 1);
  std::vector<std::string> column{"group"};
  for (const GroupRow& row : rows) column.push_back(printable_line(row.group));
  append_column(lines, column);

  bool all_passed = true;
  for (size_t k = 0; k < results.devices.size(); ++k) {
    const Tally& total = rows.back().devices[k];
    all_passed = all_passed && total.passed == total.total();
    column = {printable_line(results.devices[k].id)};
    for (const GroupRow& row : rows) column.push_back(cell(row.devices[k], std::to_string(total.total()).size()));
    append_column(lines, column);
  }

  std::string table;
  for (const std::string& line : lines) table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return all_passed ? table : table + "passed/cases; F failed, I inexact, S skipped\n";
}

}  // namespace isokern::conformance
