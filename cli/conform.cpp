// `isokern conform`: chooses the cases, runs them in child processes, keeps a journal, and shrinks the failures.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "cli/progress.hpp"
#include "cli/settings.hpp"
#include "cli/trial.hpp"
#include "cli/verdict.hpp"
#include "conformance/faults/investigation.hpp"
#include "conformance/processes/run_cases.hpp"
#include "conformance/reports/runs.hpp"
#include "conformance/reports/text.hpp"
#include "core/support/cores.hpp"

namespace isokern::cli {
namespace {

using conformance::Case;
using conformance::CaseResult;
using conformance::DeviceResults;
using conformance::Results;
using conformance::Seconds;
using Clock = std::chrono::steady_clock;

/// This many seeds in a row give every kind of random kernel. --list shows as many, and shards take turns by as many.
constexpr uint64_t seeds_of_all_kinds = 20;

/// One process a core, since compiling takes most of the time. More than 8 would only crowd a GPU.
int jobs_for(const ConformOptions& options) {
  return options.jobs > 0 ? options.jobs : std::min(detail::usable_cores(), 8);
}

/// The options in which the shards of a run, and a run and its resumption, must agree.
std::vector<std::string> defining_options(const Selection& selection, const ConformOptions& options) {
  std::set<std::string> all;
  for (const std::string& id : selection.device_ids) all.insert("--device=" + id);
  for (const std::string& glob : selection.filters) all.insert("--filter=" + conformance::as_utf8(glob));
  for (const std::string& glob : selection.exclusions) all.insert("--exclude=" + conformance::as_utf8(glob));
  if (options.full) all.insert("--full");
  if (options.bare) all.insert("--bare");
  if (options.fuzz > 0) all.insert({fmt::format("--fuzz={}", options.fuzz), fmt::format("--seed={}", options.seed)});
  if (!options.il.empty()) all.insert("--il=" + options.il);
  return {all.begin(), all.end()};
}

/// Keeps each result in a file beside that of --json as it comes, so that a run that is killed loses nothing.
class Journal {
 public:
  /// There is no journal without --json, or if that names a pipe or a device.
  explicit Journal(const std::string& json) {
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::symlink_status(json, ignored);
    const bool is_file =
        !exists(status) || (std::filesystem::is_regular_file(json, ignored) && !json.starts_with("/dev/"));
    if (!json.empty() && is_file) path_ = json + std::string(journal_suffix);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Adds the results of an earlier run of the same build, if it has left any. Throws FileError if that had other
  /// options.
  void resume(Results& results) const {
    if (!std::filesystem::exists(path_) || std::filesystem::is_empty(path_)) return;
    Results earlier = load_file(path_, "a journal", conformance::from_journal);
    if (earlier.options != results.options || earlier.shard != results.shard)
      detail::fail<FileError>("cannot resume from {}: its run had other options; leave out --resume to start again",
                              path_);
    const auto identity = [](Results run) {
      for (DeviceResults& device : run.devices) {
        device.cases.clear();
        device.capabilities = {};
        device.seconds = 0;
      }
      return journal_head(run);
    };
    if (identity(earlier) == identity(results)) {
      results.devices = std::move(earlier.devices);
    } else {
      say(path_ + " is from another build of isokern or of a driver, so the run starts again");
    }
  }

  void start(const Results& results) {
    write_output(path_, journal_head(results));
    if (!path_.empty()) check(file_.open(path_, O_WRONLY | O_APPEND));
  }

  void add(const DeviceResults& device, const CaseResult& result) const {
    if (!path_.empty()) check(file_.write(journal_line(device, result)));
  }

  void remove() const {
    if (!path_.empty()) std::filesystem::remove(path_);
  }

 private:
  void check(bool has_worked) const {
    if (!has_worked) detail::fail<FileError>("cannot write {}: {}", path_, std::strerror(errno));
  }

  std::string path_;
  io::Descriptor file_;
};

/// Hands out the cases that a device has no result of yet: the fixed ones, and then random kernels until time is up.
class Agenda {
 public:
  Agenda(const DeviceResults& device, std::vector<Case> cases, const Selection& selection,
         const ConformOptions& options)
      : fixed(std::move(cases)), fuzz_seconds(options.fuzz), selection_(selection), options_(options) {
    for (const CaseResult& result : device.cases) {
      taken_.insert(result.name);
      if (result.group() == "fuzz") fuzz_seconds -= result.seconds / jobs_for(options);
    }
    std::erase_if(fixed, [&](const Case& test) { return !taken_.insert(test.name).second; });
    fuzz_seconds = std::max(fuzz_seconds, 0.0);
  }

  std::optional<Case> next() {
    if (next_fixed_ < fixed.size()) return fixed[next_fixed_++];
    while (fuzz_seconds > 0 && (!fuzz_start_ || Clock::now() - *fuzz_start_ < Seconds(fuzz_seconds))) {
      const uint64_t turn = drawn_ / seeds_of_all_kinds % static_cast<uint64_t>(options_.shard.count);
      Case random = conformance::fuzz_case(options_.seed + drawn_++);
      if (turn + 1 != static_cast<uint64_t>(options_.shard.number)) continue;
      if (!fuzz_start_) fuzz_start_ = Clock::now();
      if (selection_.matches(random.name) && !taken_.contains(random.name)) return random;
    }
    return std::nullopt;
  }

  std::vector<Case> fixed;
  double fuzz_seconds;

 private:
  const Selection& selection_;
  const ConformOptions& options_;
  std::set<std::string> taken_;
  size_t next_fixed_ = 0;
  uint64_t drawn_ = 0;
  std::optional<Clock::time_point> fuzz_start_;
};

void run_on(DeviceResults& device, Agenda agenda, const ConformOptions& options, const Reporter& reporter,
            const Journal& journal) {
  if (!device.cases.empty()) say(fmt::format("  resuming after {}", tally_of(device).in_words()));
  const auto start = Clock::now() - Seconds(device.seconds);
  Progress progress(agenda.fixed, agenda.fuzz_seconds);
  const auto take = [&](CaseResult result, const std::string& output) {
    if (result.verdict.kind == conformance::Verdict::Kind::failed && !output.empty())
      result.verdict.detail += "\nIt printed:\n" + output;
    result.is_expected = reporter.expects(device.id, result);
    device.seconds = Seconds(Clock::now() - start).count();
    journal.add(device, result);
    progress.add(result, output);
    device.cases.push_back(std::move(result));
  };
  conformance::run_cases(
      device.id, {jobs_for(options), Seconds(options.timeout), options.reruns}, [&] { return agenda.next(); }, take);
  progress.finish();
}

/// Shrinks the device's unexpected failures, and writes a report for each. One fault of a driver can fail hundreds of
/// cases, so only the first with each symptom in each group is shrunk. Random kernels tend to fail for different
/// reasons, so more of those are.
void report_faults(DeviceResults& device, const ConformOptions& options) {
  conformance::Investigation investigation(device, Seconds(options.timeout));
  std::map<std::pair<std::string, std::string>, int> seen;
  for (CaseResult& result : device.cases) {
    const int most = result.group() == "fuzz" ? 10 : 1;
    if (!result.verdict.is_fault() || result.is_expected || result.name == conformance::load_case) continue;
    if (++seen[{result.group(), result.verdict.symptom}] > most) continue;
    say("  shrinking " + result.name);
    const std::string about =
        fmt::format("The case {} {}:\n{}", result.name, symptom_of(result), result.verdict.detail);
    std::optional<conformance::Finding> finding = investigation.isolate(result);
    if (finding) finding = investigation.shrink(*finding);
    result.report = investigation.write_report(options.report, result.name, about, finding ? &*finding : nullptr);
    say(fmt::format("    wrote {}: {}", result.report,
                    finding ? conformance::size_of(finding->launch) : "no launch is wrong by itself"));
  }
}

/// The fixed cases and named random kernels that the filters choose, of all shards. Throws Error for a filter that
/// chooses nothing.
std::vector<Case> chosen_cases(const Selection& selection, const ConformOptions& options) {
  std::vector<Case> cases = conformance::all_cases(options.full);
  for (const std::string& filter : std::set(selection.filters.begin(), selection.filters.end())) {
    if (std::optional<Case> random = conformance::fuzz_case_named(filter)) cases.push_back(std::move(*random));
  }
  std::vector<std::string> names;
  names.reserve(cases.size() + seeds_of_all_kinds);
  for (const Case& test : cases) names.push_back(test.name);
  for (uint64_t k = 0; options.fuzz > 0 && k < seeds_of_all_kinds; ++k)
    names.push_back(conformance::fuzz_case(options.seed + k).name);
  selection.check_filters(names);
  const auto matches = [&](const std::string& name) { return selection.matches(name); };
  if (options.fuzz > 0 && std::none_of(names.end() - seeds_of_all_kinds, names.end(), matches))
    throw Error("--fuzz is given, but no --filter matches its kernels; add --filter 'fuzz/*'");
  std::erase_if(cases, [&](const Case& test) { return !matches(test.name); });
  return cases;
}

}  // namespace

int run_conform(const Selection& selection, const ConformOptions& options) {
  const std::vector<Case> chosen = chosen_cases(selection, options);
  std::vector<Case> cases;
  for (auto k = static_cast<size_t>(options.shard.number - 1); k < chosen.size();
       k += static_cast<size_t>(options.shard.count))
    cases.push_back(chosen[k]);
  if (selection.list) {
    for (const Case& test : cases) fmt::print("{}\n", test.name);
    Agenda random({}, {}, selection, options);
    for (uint64_t k = 0; k < seeds_of_all_kinds; ++k) {
      if (const std::optional<Case> test = random.next()) fmt::print("{}\n", test->name);
    }
    return exit_ok;
  }

  const Trial trial(selection.device_ids, options);  // it makes the folder of --report, where the other files may go
  const Reporter reporter(options.verdict);
  Results results{ISOKERN_VERSION, trial.devices, defining_options(selection, options), options.shard};
  Journal journal(options.verdict.json);
  if (options.resume) journal.resume(results);
  journal.start(results);

  const std::vector<std::string> order = all_case_names();
  try {
    for (DeviceResults& device : results.devices) {
      say(fmt::format("{}: {} ({})", device.id, device.name, device.driver));
      if (!device.cases.empty() && device.cases[0].name == conformance::load_case) {
        say_verdict(device.cases[0].name, device.cases[0].verdict);
        continue;
      }
      run_on(device, Agenda(device, cases, selection, options), options, reporter, journal);
      sort_cases(device, order);
      if (options.shard.number > 1) continue;
      try_without_workarounds(
          device, conformance::all_cases(), [&](const std::string& name) { return selection.matches(name); },
          Seconds(options.timeout));
    }
  } catch (const Error& error) {
    if (journal.path().empty()) throw;
    detail::fail<Error>("{}; {} holds the results so far, and --resume goes on from them", error.what(),
                        journal.path());
  }

  // The results are saved first, since shrinking takes minutes and may be interrupted.
  if (!options.report.empty()) {
    reporter.save(results);
    for (DeviceResults& device : results.devices) report_faults(device, options);
  }
  const char* const advice = "--report DIR shrinks the failures, and writes programs that show them.";
  const int status = reporter.conclude(results, "conform", options.report.empty() ? advice : nullptr);
  journal.remove();
  return status;
}

}  // namespace isokern::cli
