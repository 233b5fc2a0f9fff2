// `isokern merge` and `isokern compare`, which take the results that earlier runs have stored.
#include <fmt/ranges.h>

#include "cli/settings.hpp"
#include "cli/trial.hpp"
#include "cli/verdict.hpp"
#include "conformance/reports/runs.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::cli {
namespace {

std::vector<conformance::StoredRun> load_runs(const std::vector<std::string>& paths) {
  std::vector<conformance::StoredRun> runs;
  runs.reserve(paths.size());
  for (const std::string& path : paths)
    runs.push_back({path, load_file(path, "results", [&](std::string_view text) { return parse_run(path, text); })});
  return runs;
}

}  // namespace

int run_merge(const std::vector<std::string>& paths, const VerdictOptions& options) {
  const Reporter reporter(options);
  conformance::Merged merged = merge_runs(load_runs(paths));
  for (const std::string& path : paths) {
    if (!std::filesystem::exists(path + std::string(journal_suffix))) continue;
    merged.gaps.push_back(fmt::format("{0} is older than {0}{1}, whose run did not end", path, journal_suffix));
    merged.results.is_complete = false;
  }
  const std::vector<std::string> order = all_case_names();
  for (conformance::DeviceResults& device : merged.results.devices) {
    sort_cases(device, order);
    say(fmt::format("{}: {} ({})", device.id, device.name, device.driver));
    for (conformance::CaseResult& result : device.cases) {
      result.is_expected = reporter.expects(device.id, result);
      if (result.verdict.is_fault()) say_verdict(result.name, {result.verdict.kind, symptom_of(result)});
    }
  }
  const int status = reporter.conclude(merged.results, "merge");
  if (merged.gaps.empty()) return status;
  throw Error(
      conformance::printable_line(fmt::format("the results are not complete: {}", fmt::join(merged.gaps, "; "))));
}

int run_compare(const std::vector<std::string>& paths, const std::string& html) {
  const auto is_benchmark = [](std::string_view text) {
    return text.find("\"isokern_format\"") != std::string_view::npos;
  };
  if (load_file(paths[0], "results", is_benchmark)) return compare_benchmarks(paths, html);
  if (!html.empty()) throw Error("--html is for the results of bench; `isokern merge --html` makes a page of these");
  const conformance::DigestComparison comparison = compare_digests(load_runs(paths));
  fmt::print("{}compare: {}\n", comparison.text,
             comparison.differing == 0 ? "the same bits" : conformance::counted(comparison.differing, "difference"));
  return comparison.differing == 0 ? exit_ok : exit_fault;
}

}  // namespace isokern::cli
