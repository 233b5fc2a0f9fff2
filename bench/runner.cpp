#include "bench/runner.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "bench/measure.hpp"
#include "bench/sweep/sweep.hpp"

namespace isokern::bench {
namespace {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

/// A Google Benchmark reporter that prints each result as a row, and adds it to a Results.
class Table final : public benchmark::BenchmarkReporter {
 public:
  Table(Results& results, bool is_sweep) : results_(results), is_sweep_(is_sweep) {}

  bool ReportContext(const Context& /*context*/) override {
    fmt::print("{:<40} {:>10} {:>6} {:>13} {}\n", "device/workload", "time, us", "spread", "rate",
               is_sweep_ ? "  share  call" : "of copy native, us  ratio  baseline");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty()) continue;
      const std::string& name = run.run_name.function_name;
      Result& result = results_.all.emplace_back(Result::named(name));
      result.baseline = run.report_label;
      for (const auto& [counter, number] : run.counters) result.counters[counter] = number.value;
      const char* const share = is_sweep_ ? "share" : "of_copy";
      fmt::print("{:<40} {:>10.2f} {:>5.1f}% {:>13} {:>7} ", name, result["us"], 100 * result.spread(), result.rate(),
                 result.has(share) ? fmt::format("{:.0f}%", 100 * result[share]) : "");
      if (is_sweep_) {
        fmt::print(" {}\n", result.baseline);
      } else if (result.has("ratio")) {
        fmt::print("{:>10.2f} {:>5.2f}x  {}\n", result["native_us"], result["ratio"], result.baseline);
      } else {
        fmt::print("  no native baseline; the first call took {:.0f} ms\n", result["first_ms"]);
      }
      std::fflush(stdout);
    }
  }

 private:
  Results& results_;
  bool is_sweep_;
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

void measure(benchmark::State& state, const Workload& workload, const Match& match, const Ceilings& ceilings) {
  Contest contest(match, workload.drawn ? Contest::short_batch : Contest::long_batch);
  state.SetLabel(workload.drawn ? workload.drawn->description : contest.baseline());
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
                    {"gb_per_s", match.bytes / seconds / 1e9}};
  if (workload.drawn) {
    state.counters["share"] = ceilings.seconds_for(match, workload.drawn->is_double) / seconds;
  } else {
    state.counters["first_ms"] = contest.first_seconds() * 1e3;
  }
  if (match.flops > 0) {
    state.counters["flop_per_s"] = match.flops / seconds;
  } else {
    state.counters["of_copy"] = match.bytes / seconds / ceilings.bytes_per_second;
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

std::vector<Workload> workloads_of(std::optional<uint64_t> sweep, bool quick) {
  return sweep ? sweep_workloads(*sweep, quick) : all_workloads();
}

}  // namespace

std::vector<std::string> workload_names(std::optional<uint64_t> sweep, bool quick) {
  std::vector<std::string> names;
  for (const Workload& workload : workloads_of(sweep, quick)) names.push_back(workload.name);
  return names;
}

bool run(const Options& options, Results& results) {
  initialize(options);
  const std::vector<Workload> workloads = workloads_of(options.sweep, options.quick);
  if (options.sweep) benchmark::AddCustomContext("isokern_sweep", std::to_string(*options.sweep));
  for (const Workload& workload : workloads) {
    if (workload.drawn && options.selected(workload.name))
      benchmark::AddCustomContext("isokern_call:" + workload.name, workload.drawn->json);
  }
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
    const Ceilings ceilings = options.sweep ? Ceilings::measure(device, copy_rate) : Ceilings{copy_rate * 1e9};
    if (options.sweep) {
      fmt::print("  It launches in {:.2f} us, and does {:.0f} GFLOP/s in float and {:.0f} in double\n",
                 ceilings.launch_seconds * 1e6, ceilings.float_flops / 1e9, ceilings.double_flops / 1e9);
    }

    for (const Workload& workload : workloads) {
      if (!options.selected(workload.name)) continue;
      const std::string name = device.id() + '/' + workload.name;
      const auto body = [=, &options, &baseline, &all_right](benchmark::State& state) {
        try {
          const Match match = workload.prepare(device, baseline, options.quick);
          if (match.runs_alone || !match.rivals.empty()) return measure(state, workload, match, ceilings);
          const char* const reason =
              workload.drawn ? "the device lacks the type or the memory" : "this machine has no baseline for it";
          fmt::print("{:<40} skipped: {}\n", name, reason);
          state.SkipWithError(reason);
        } catch (const Error& error) {
          fmt::print("{:<40} FAILED: {}\n", name, error.what());
          state.SkipWithError(error.what());
          all_right = false;
        }
      };
      benchmark::RegisterBenchmark(name.c_str(), body)
          ->UseManualTime()
          ->Iterations(options.quick || options.sweep ? 5 : 21);
    }
  }
  Table table(results, options.sweep.has_value());
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::ClearRegisteredBenchmarks();
  for (const Device& device : options.devices)
    fmt::print("{}", options.sweep ? summarize_sweep(results, device.id()) : "");
  return all_right;
}

}  // namespace isokern::bench
