// `isokern bench`: runs the benchmarks, and writes their reports.
#include "bench/runner.hpp"
#include "cli/commands.hpp"
#include "cli/settings.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {

int run_bench(const Selection& selection, const BenchOptions& options) {
  const std::vector<std::string> names = bench::workload_names(options.sweep, options.quick);
  selection.check_filters(names);
  for (const std::string& name : names) {
    if (selection.list && selection.matches(name)) fmt::print("{}\n", name);
  }
  if (selection.list) return exit_ok;
  const std::optional baseline = load(options.baseline, "a baseline", bench::parse_results);
  for (const std::string& path : {options.json, options.html}) write_output(path, std::nullopt);
  compile_afresh();
  std::vector<Device> devices = selection.devices();
  if (selection.device_ids.empty()) std::erase(devices, device("reference"));

  // Google Benchmark writes its JSON as it goes, so it gets a scratch file: an interrupted run must not destroy the old
  // report.
  const detail::ScratchFolder scratch;
  const std::string json = scratch.file("bench.json");
  const auto selected = [&](const std::string& name) { return selection.matches(name); };
  bench::Results results;
  const bool all_right = bench::run({devices, selected, options.quick, options.sweep, json}, results);

  const std::vector<std::string> changes =
      baseline ? bench::describe_changes(*baseline, results.all) : std::vector<std::string>();
  if (baseline) fmt::print("\nSince {}:\n", options.baseline);
  for (const std::string& change : changes) fmt::print("  {}\n", change);
  write_output(options.json, io::read_file(json));
  write_output(options.html, bench::to_html(results, changes));
  return all_right ? exit_ok : exit_fault;
}

bool is_benchmark(const std::string&) { return false; }
int compare_benchmarks(const std::vector<std::string>&, const std::string&) { return 0; }
}  // namespace isokern::cli
