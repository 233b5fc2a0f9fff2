// `isokern conform`: runs the conformance suite in child processes, shrinks the failures, and writes the reports.
#include <algorithm>
#include <map>

#include "cli/settings.hpp"
#include "cli/trial.hpp"
#include "conformance/faults/investigation.hpp"
#include "conformance/processes/worker.hpp"
#include "conformance/reports/reports.hpp"
#include "conformance/suite.hpp"
#include "core/support/cores.hpp"

namespace isokern::cli {
namespace {

using conformance::CaseResult;
using conformance::DeviceResults;
using conformance::Seconds;
using Clock = std::chrono::steady_clock;
using Kind = conformance::Verdict::Kind;

/// The number of fuzz seeds that --list shows and that --filter is tried on.
constexpr uint64_t listed_seeds = 10;

/// One process a core, since compiling takes most of the time. More than 8 would only crowd a GPU.
int default_jobs() { return std::min(detail::usable_cores(), 8); }

void run_on(DeviceResults& device, const std::vector<std::string>& names, const Selection& selection,
            const ConformOptions& options) {
  const Clock::time_point start = Clock::now();
  auto name = names.begin();
  std::optional<Clock::time_point> fuzz_start;
  uint64_t seed = options.seed;
  const auto next = [&]() -> std::optional<std::string> {
    if (name != names.end()) return *name++;
    while (options.fuzz > 0 && (!fuzz_start || Clock::now() - *fuzz_start < Seconds(options.fuzz))) {
      if (!fuzz_start) fuzz_start = Clock::now();
      if (std::string random = conformance::fuzz_case(seed++).name; selection.matches(random)) return random;
    }
    return std::nullopt;
  };
  Progress progress;
  const auto take = [&](CaseResult result, const std::string& output) {
    if (result.verdict.kind == Kind::failed && !output.empty()) result.verdict.detail += "\nIt printed:\n" + output;
    progress.add(result, output);
    device.cases.push_back(std::move(result));
  };
  conformance::run_cases(device.id, options.jobs > 0 ? options.jobs : default_jobs(), Seconds(options.timeout), next,
                         take);
  progress.end_group();
  device.seconds = Seconds(Clock::now() - start).count();
}

/// Shrinks the device's failed cases, and writes a report for each. One fault of a driver can fail hundreds of cases,
/// so only the first with each symptom in each group is shrunk. Random kernels tend to fail for different reasons, so
/// more of those are.
void report_faults(DeviceResults& device, const ConformOptions& options) {
  conformance::Investigation investigation(device, Seconds(options.timeout));
  std::map<std::pair<std::string, std::string>, int> seen;
  for (CaseResult& result : device.cases) {
    const int most = result.group() == "fuzz" ? 10 : 1;
    if (result.verdict.symptom.empty() || ++seen[{result.group(), result.verdict.symptom}] > most) continue;
    say("  shrinking " + result.name);
    const std::string about =
        fmt::format("The case {} {}:\n{}", result.name, result.verdict.symptom, result.verdict.detail);
    std::optional<conformance::Finding> finding = investigation.isolate(result);
    if (finding) finding = investigation.shrink(*finding);
    result.report = investigation.write_report(options.report, result.name, about, finding ? &*finding : nullptr);
    say(fmt::format("    wrote {}: {}", result.report,
                    finding ? conformance::size_of(finding->launch) : "no launch is wrong by itself"));
  }
}

}  // namespace

int run_conform(const Selection& selection, const ConformOptions& options) {
  std::vector<std::string> names;
  for (const conformance::Case& test : conformance::all_cases(options.full)) names.push_back(test.name);
  for (const std::string& filter : selection.filters) {
    if (conformance::fuzz_case_named(filter)) names.push_back(filter);
  }
  std::vector<std::string> listed = names;
  for (uint64_t k = 0; options.fuzz > 0 && k < listed_seeds; ++k)
    listed.push_back(conformance::fuzz_case(options.seed + k).name);
  if (selection.only_lists(listed)) return exit_ok;
  const auto matches = [&](const std::string& name) { return selection.matches(name); };
  if (options.fuzz > 0 && std::none_of(listed.end() - listed_seeds, listed.end(), matches))
    throw Error("--fuzz is given, but no --filter matches its kernels; add --filter 'fuzz/*'");
  std::erase_if(names, std::not_fn(matches));

  const std::optional<conformance::Results> baseline = load_baseline(options.baseline, conformance::from_json);
  const Trial trial(selection.device_ids, options);
  for (const std::string& path : {options.json, options.junit, options.html}) write_output(path, std::nullopt);
  conformance::Results results{ISOKERN_VERSION, trial.devices};
  // The results are saved even if writing a fault report throws.
  const auto save = [&] {
    std::optional changes = baseline ? std::optional(compare_runs(*baseline, results)) : std::nullopt;
    write_output(options.json, to_json(results));
    write_output(options.junit, to_junit(results));
    write_output(options.html, to_html(results, changes ? &*changes : nullptr));
    return changes;
  };

  for (DeviceResults& device : results.devices) {
    say(fmt::format("{}: {} ({})", device.id, device.name, device.driver));
    if (device.cases.empty()) {
      run_on(device, names, selection, options);
    } else {
      say_verdict(device.cases[0].name, device.cases[0].verdict);  // its driver died while it was listed
    }
  }
  try {
    for (DeviceResults& device : results.devices) {
      if (!options.report.empty() && device.seconds > 0) report_faults(device, options);
    }
  } catch (const Error&) {
    save();
    throw;
  }

  conformance::Tally total;
  for (const DeviceResults& device : results.devices) {
    for (const CaseResult& result : device.cases) total.add(result.verdict.kind);
  }
  fmt::print("\n{}\n", to_table(results));
  if (const std::optional changes = save()) fmt::print("{}\n", to_text(*changes));
  if (total.failed > 0 && options.report.empty())
    say("--report DIR shrinks the failures, and writes programs that show them.");
  say("conform: " + total.in_words());
  return total.failed == 0 ? exit_ok : exit_fault;
}

}  // namespace isokern::cli
