#include "conformance/reports/tally.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <charconv>

namespace isokern::conformance {
namespace {

std::vector<std::string_view> parts_of(std::string_view name) {
  std::vector<std::string_view> parts;
  for (size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
    parts.push_back(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  parts.push_back(name);
  return parts;
}

}  // namespace

void Tally::add(const CaseResult& result) {
  if (result.verdict.kind == Verdict::Kind::failed) {
    flaky += result.is_flaky() ? 1U : 0U;
    expected += result.is_expected ? 1U : 0U;
  }
  switch (result.verdict.kind) {
    case Verdict::Kind::passed: ++passed; break;
    case Verdict::Kind::failed: ++failed; break;
    case Verdict::Kind::inexact: ++inexact; break;
    case Verdict::Kind::skipped: ++skipped; break;
  }
}

Verdict::Kind Tally::worst() const {
  if (failed > 0) return Verdict::Kind::failed;
  if (inexact > 0) return Verdict::Kind::inexact;
  return skipped > 0 ? Verdict::Kind::skipped : Verdict::Kind::passed;
}

std::string Tally::in_words() const {
  std::string words;
  const auto say = [&](size_t count, std::string_view word) {
    if (count > 0) words += fmt::format("{}{} {}", words.empty() ? "" : ", ", count, word);
  };
  say(passed, "passed");
  say(failed, "failed");
  if (flaky > 0) words += fmt::format(" ({} flaky)", flaky);
  if (expected > 0) words += fmt::format(" ({} expected)", expected);
  say(inexact, "inexact");
  say(skipped, "skipped");
  return words.empty() ? "no cases" : words;
}

Tally tally_of(const DeviceResults& device) {
  Tally tally;
  for (const CaseResult& result : device.cases) tally.add(result);
  return tally;
}

std::vector<GroupRow> tally_by_group(const Results& results) {
  const size_t columns = results.devices.size();
  std::vector<GroupRow> rows;
  GroupRow total{"total", {}};
  for (size_t column = 0; column < columns; ++column) {
    for (const CaseResult& result : results.devices[column].cases) {
      const std::string group = result.group();
      auto row = std::find_if(rows.begin(), rows.end(), [&](const GroupRow& known) { return known.group == group; });
      if (row == rows.end()) row = rows.insert(row, {group, std::vector<Tally>(columns)});
      row->devices[column].add(result);
    }
    total.devices.push_back(tally_of(results.devices[column]));
  }
  rows.push_back(total);
  return rows;
}

IndexMatrix index_matrix(const DeviceResults& device) {
  constexpr std::string_view prefix = "rank";
  IndexMatrix matrix;
  for (const CaseResult& result : device.cases) {
    std::vector<std::string_view> parts = parts_of(result.name);
    if (parts.back() == "general") parts.pop_back();
    if (parts.size() != 4 || parts[0] != "index" || !parts[2].starts_with(prefix)) continue;
    unsigned rank = 0;
    const char* const end = parts[2].data() + parts[2].size();
    const auto [stop, error] = std::from_chars(parts[2].data() + prefix.size(), end, rank);
    if (error != std::errc() || stop != end) continue;

    const std::string layout(parts[3]);
    if (std::count(matrix.layouts.begin(), matrix.layouts.end(), layout) == 0) matrix.layouts.push_back(layout);
    matrix.ranks[rank][layout].add(result);
  }
  return matrix;
}

}  // namespace isokern::conformance
