#include "bench/runner.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <map>

#include "bench/measure.hpp"

namespace isokern::bench {
namespace {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

class Table final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    fmt::print("{:<34} {:>10} {:>8} {:>10} {:>8} {:>6}  {:<12} {}\n", "device/workload", "time, us", "GB/s",
               "native, us", "GB/s", "ratio", "middle half", "baseline");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty()) continue;
      const auto value = [&](const char* name) { return run.counters.at(name).value; };
      fmt::print("{:<34} {:>10.2f} {:>8.1f} ", run.run_name.function_name, value("us"), value("GB/s"));
      if (run.counters.contains("ratio")) {
        fmt::print("{:>10.2f} {:>8.1f} {:>5.2f}x  {:.2f} to {:.2f} {}\n", value("native_us"), value("native_GB/s"),
                   value("ratio"), value("ratio_p25"), value("ratio_p75"), run.report_label);
      } else {
        fmt::print("  no native baseline; the first call took {:.0f} ms\n", value("first_ms"));
      }
      std::fflush(stdout);
    }
  }
};

void measure(benchmark::State& state, const Match& match) {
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
  state.counters = {{"us", quantile(ours, 0.5) * 1e6},
                    {"GB/s", match.bytes / quantile(ours, 0.5) / 1e9},
                    {"first_ms", contest.first_seconds() * 1e3}};
  if (match.rivals.empty()) return;
  state.counters.insert({{"native_us", quantile(native, 0.5) * 1e6},
                         {"native_GB/s", match.bytes / quantile(native, 0.5) / 1e9},
                         {"ratio", quantile(ratios, 0.5)},
                         {"ratio_p25", quantile(ratios, 0.25)},
                         {"ratio_p75", quantile(ratios, 0.75)}});
}

void initialize(const Options& options) {
  static std::string program = "isokern";  // Google Benchmark holds on to it
  std::string output = "--benchmark_out=" + options.json_path;
  std::array arguments{program.data(), output.data()};
  int count = options.json_path.empty() ? 1 : 2;
  if (count == 2 && !std::ofstream(options.json_path, std::ios::app)) {
    throw FileError("cannot write " + options.json_path);  // where Google Benchmark would end the process
  }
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

bool run(const Options& options) {
  initialize(options);
  bool all_right = true;
  std::map<std::string, std::unique_ptr<Baseline>> baselines;
  for (const Device& device : options.devices) {
    const std::string description = fmt::format("{} ({})", device.name(), device.info().driver);
    fmt::print("{}: {}\n", device.id(), description);
    benchmark::AddCustomContext(device.id(), description);
    Baseline& baseline = *(baselines[device.id()] = make_baseline(device));

    for (const Workload& workload : all_workloads()) {
      if (!options.selected(workload.name)) continue;
      const std::string name = device.id() + '/' + workload.name;
      const auto body = [=, &options, &baseline, &all_right](benchmark::State& state) {
        try {
          const Match match = workload.prepare(device, baseline, options.quick);
          if (match.runs_alone || !match.rivals.empty()) return measure(state, match);
          fmt::print("{:<34} skipped: this machine has no baseline for it\n", name);
          state.SkipWithError("no baseline");
        } catch (const Error& error) {
          fmt::print("{:<34} FAILED: {}\n", name, error.what());
          state.SkipWithError(error.what());
          all_right = false;
        }
      };
      benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Iterations(options.quick ? 5 : 21);
    }
  }
  Table table;
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::ClearRegisteredBenchmarks();
  return all_right;
}

}  // namespace isokern::bench
