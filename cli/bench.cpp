// `isokern bench`: runs the benchmarks, and writes their reports. Also `isokern compare` on its JSON files.
#include <fmt/ranges.h>

#include "bench/runner.hpp"
#include "bench/sweep/sweep.hpp"
#include "cli/commands.hpp"
#include "cli/settings.hpp"
#include "cli/trial.hpp"
#include "conformance/reports/text.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {
namespace {

std::vector<bench::Workload> chosen_workloads(const Selection& selection, const BenchOptions& options) {
  std::vector<bench::Workload> workloads;
  for (const std::string& path : options.launches) {
    try {
      workloads.push_back(bench::captured_workload(path));
    } catch (const FileError& error) {
      detail::fail<FileError>("cannot time {}: {}", path, error.what());
    }
  }
  if (workloads.empty())
    workloads = options.sweep ? bench::sweep_workloads(*options.sweep, options.quick) : bench::all_workloads();
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const bench::Workload& workload : workloads) names.push_back(workload.name);
  selection.check_filters(names);
  std::erase_if(workloads, [&](const bench::Workload& workload) { return !selection.matches(workload.name); });
  return workloads;
}

/// Throws Error if the baseline's workloads have the same names as this run's, but other sizes, or if it would be
/// replaced.
void require_comparable(const bench::Results& baseline, const BenchOptions& options) {
  keep_baseline(options.baseline, options.json);
  if (baseline.is_quick.value_or(options.quick) != options.quick)
    detail::fail<Error>("{} was measured {} --quick, so its times are of other sizes", options.baseline,
                        options.quick ? "without" : "with");
  if (options.sweep && !baseline.sweep.empty() && baseline.sweep != std::to_string(*options.sweep))
    detail::fail<Error>("{} is the sweep of another seed, {}", options.baseline,
                        conformance::printable_line(baseline.sweep));
}

/// The baseline's results that the command line has not left out.
std::vector<bench::Result> due_results(std::vector<bench::Result> baseline, const Selection& selection,
                                       const std::vector<bench::Workload>& workloads,
                                       const std::vector<Device>& devices) {
  std::erase_if(baseline, [&](const bench::Result& old) {
    return std::ranges::count(workloads, old.workload, &bench::Workload::name) == 0 ||
           (!selection.device_ids.empty() && std::ranges::count(devices, old.device, &Device::id) == 0);
  });
  return baseline;
}

int gate(const std::vector<bench::Result>& due, const bench::Results& results, double percent) {
  const bench::Regressions found = bench::find_regressions(due, results.all, percent / 100);
  const auto lines = [](const std::vector<std::string>& all) { return fmt::to_string(fmt::join(all, "\n")); };
  if (!found.slower.empty()) say("gate: FAILED:\n" + lines(found.slower));
  if (!found.unjudged.empty()) say("gate: cannot tell:\n" + lines(found.unjudged));
  if (!found.slower.empty()) return exit_fault;
  if (!found.unjudged.empty()) return exit_could_not_run;
  say(fmt::format("gate: passed, since nothing is more than {}% slower", percent));
  return exit_ok;
}

}  // namespace

int run_bench(const Selection& selection, const BenchOptions& options) {
  const std::vector<bench::Workload> workloads = chosen_workloads(selection, options);
  if (selection.list) {
    for (const bench::Workload& workload : workloads) fmt::print("{}\n", workload.name);
    return exit_ok;
  }
  const std::optional baseline = load(options.baseline, "a baseline", bench::parse_results);
  if (baseline && options.gate) require_comparable(*baseline, options);
  for (const std::string& path : {options.json, options.html}) write_output(path, std::nullopt);
  compile_afresh();
  std::vector<Device> devices = selection.devices();
  if (selection.device_ids.empty()) std::erase(devices, device("reference"));

  // Google Benchmark writes its JSON as it goes, so it gets a scratch file: an interrupted run must not destroy the old
  // report.
  const detail::ScratchFolder scratch;
  const std::string json = scratch.file("bench.json");
  bench::Results results;
  const bool all_right = bench::run({devices, options.quick, options.sweep, workloads, json}, results);

  const std::vector<std::string> changes =
      baseline ? bench::describe_changes(baseline->all, results.all) : std::vector<std::string>();
  if (baseline) fmt::print("\nSince {}:\n", options.baseline);
  for (const std::string& change : changes) say("  " + change);
  write_output(options.json, io::read_file(json));
  write_output(options.html, bench::to_html(results, changes));
  const int status = baseline && options.gate
                         ? gate(due_results(baseline->all, selection, workloads, devices), results, *options.gate)
                         : exit_ok;
  return all_right ? status : exit_fault;
}

int compare_benchmarks(const std::vector<std::string>& paths, const std::string& html) {
  std::vector<std::pair<std::string, bench::Results>> files;
  for (const std::string& path : paths) {
    if (std::ranges::count(paths, path) > 1) detail::fail<Error>("{} is named twice", path);
    const bench::Results& results =
        files.emplace_back(path, load_file(path, "a benchmark's results", bench::parse_results)).second;
    if (results.sweep != files[0].second.sweep)
      detail::fail<Error>("{} and {} are not sweeps of one seed", paths[0], path);
  }
  const bench::Results joined = bench::side_by_side(files);
  for (const bench::MeasuredDevice& device : joined.devices)
    say(fmt::format("{}: {}, which {}", device.id, device.description, device.roofline.in_words()));
  fmt::print("\n{}", conformance::in_columns(bench::comparison(joined)));
  write_output(html, bench::to_html(joined, {}));
  return exit_ok;
}

}  // namespace isokern::cli
