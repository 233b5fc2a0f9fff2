#include "bench/runner.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "bench/measure.hpp"

namespace isokern::bench {
namespace {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

/// A Google Benchmark reporter that prints each result as a row, and adds it to a Results.
class Table final : public benchmark::BenchmarkReporter {
 public:
  explicit Table(Results& results) : results_(results) {}

  bool ReportContext(const Context& /*context*/) override {
    fmt::print("{:<40} {:>10} {:>6} {:>13} {:>7} {:>10} {:>6}  {}\n", "device/workload", "time, us", "spread", "rate",
               "of copy", "native, us", "ratio", "baseline");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty()) continue;
      const std::string& name = run.run_name.function_name;
      Result& result = results_.all.emplace_back(Result::named(name));
      result.baseline = run.report_label;
      for (const auto& [counter, number] : run.counters) result.counters[counter] = number.value;
      fmt::print("{:<40} {:>10.2f} {:>5.1f}% {:>13} {:>7} ", name, result["us"], 100 * result.spread(), result.rate(),
                 result.has("of_copy") ? fmt::format("{:.0f}%", 100 * result["of_copy"]) : "");
      if (result.has("ratio")) {
        fmt::print("{:>10.2f} {:>5.2f}x  {}\n", result["native_us"], result["ratio"], result.baseline);
      } else {
        fmt::print("  no native baseline; the first call took {:.0f} ms\n", result["first_ms"]);
      }
      std::fflush(stdout);
    }
  }

 private:
  Results& results_;
};

/// The device's copy bandwidth in GB/s: the better of a native kernel's and isokern's.
double measure_copy_rate(const Device& device, Baseline& baseline, bool quick) {
  const Match match = copies(device, baseline, quick);
  Contest contest(match);
  std::vector<double> times(3);
  for (double& time : times) {
    const Contest::Sample sample = contest.sample();
    time = std::min(sample.ours, sample.native);
  }
  return match.bytes / quantile(times, 0.5) / 1e9;
}

void measure(benchmark::State& state, const Match& match, double copy_rate) {
  Contest contest(match);
  state.SetLabel(contest.baseline());
  std::vector<double> ours;
  std::vector<double> native;
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const Contest::Sample sample = contest.sample();
    state.SetIterationTime(sample.ours);
    ours.push_back(sample.ours);
    native.push_back(sample.native);
    ratios.push_back(sample.native / sample.ours);
  }
  const double seconds = quantile(ours, 0.5);
  state.counters = {{"us", seconds * 1e6},
                    {"us_p25", quantile(ours, 0.25) * 1e6},
                    {"us_p75", quantile(ours, 0.75) * 1e6},
                    {"gb_per_s", match.bytes / seconds / 1e9},
                    {"first_ms", contest.first_seconds() * 1e3}};
  if (match.flops > 0) {
    state.counters["flop_per_s"] = match.flops / seconds;
  } else {
    state.counters["of_copy"] = match.bytes / seconds / 1e9 / copy_rate;
  }
  if (match.rivals.empty()) return;
  state.counters.insert({{"native_us", quantile(native, 0.5) * 1e6},
                         {"native_gb_per_s", match.bytes / quantile(native, 0.5) / 1e9},
                         {"ratio", quantile(ratios, 0.5)},
                         {"ratio_p25", quantile(ratios, 0.25)},
                         {"ratio_p75", quantile(ratios, 0.75)}});
}

void initialize(const Options& options) {
  static std::string program = "isokern";  // Google Benchmark holds on to it
  std::string output = "--benchmark_out=" + options.json_path;
  std::array arguments{program.data(), output.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());
  benchmark::AddCustomContext("isokern_format", "1");
  benchmark::AddCustomContext("isokern_version", ISOKERN_VERSION);
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : all_workloads()) names.push_back(workload.name);
  return names;
}

bool run(const Options& options, Results& results) {
  initialize(options);
  bool all_right = true;
  std::map<std::string, std::unique_ptr<Baseline>> baselines;
  for (const Device& device : options.devices) {
    const std::string description = fmt::format("{} ({})", device.name(), device.info().driver);
    Baseline& baseline = *(baselines[device.id()] = make_baseline(device));
    const double copy_rate = measure_copy_rate(device, baseline, options.quick);
    device.trim();
    results.devices.push_back({device.id(), description, copy_rate});
    fmt::print("{}: {}, which copies at {:.0f} GB/s\n", device.id(), description, copy_rate);
    benchmark::AddCustomContext("isokern_device:" + device.id(), description);
    benchmark::AddCustomContext("isokern_copy_rate:" + device.id(), fmt::format("{:.1f}", copy_rate));

    for (const Workload& workload : all_workloads()) {
      if (!options.selected(workload.name)) continue;
      const std::string name = device.id() + '/' + workload.name;
      const auto body = [=, &options, &baseline, &all_right](benchmark::State& state) {
        try {
          const Match match = workload.prepare(device, baseline, options.quick);
          if (match.runs_alone || !match.rivals.empty()) return measure(state, match, copy_rate);
          fmt::print("{:<40} skipped: this machine has no baseline for it\n", name);
          state.SkipWithError("no baseline");
        } catch (const Error& error) {
          fmt::print("{:<40} FAILED: {}\n", name, error.what());
          state.SkipWithError(error.what());
          all_right = false;
        }
      };
      benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Iterations(options.quick ? 5 : 21);
    }
  }
  Table table(results);
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::ClearRegisteredBenchmarks();
  return all_right;
}

}  // namespace isokern::bench
