#include "bench/runner.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "bench/measure.hpp"
#include "bench/roofline.hpp"
#include "bench/sweep/sweep.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::bench {
namespace {

/// A Google Benchmark reporter that prints each result as a row, and adds it to a Results.
class Table final : public benchmark::BenchmarkReporter {
 public:
  Table(Results& results, bool is_sweep) : results_(results), is_sweep_(is_sweep) {}

  bool ReportContext(const Context& /*context*/) override {
    fmt::print("{:<40} {:>10} {:>6} {:>13} {}\n", "device/workload", "time, us", "spread", "rate",
               is_sweep_ ? "  share  call" : "  share native, us  ratio  baseline");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty()) continue;
      const std::string& name = run.run_name.function_name;
      Result& result = results_.all.emplace_back(Result::named(name));
      result.baseline = run.report_label;
      for (const auto& [counter, number] : run.counters) result.counters[counter] = number.value;
      fmt::print("{:<40} {:>10.2f} {:>5.1f}% {:>13} {:>7} ", conformance::printable_line(name), result["us"],
                 100 * result.spread(), result.rate(),
                 result.has("share") ? fmt::format("{:.0f}%", 100 * result["share"]) : "");
      if (result.doubt() != Doubt::none) {
        fmt::print(" IN DOUBT: {}; {}\n", describe(result.doubt()),
                   result.baseline.empty() ? "no baseline" : result.baseline);
      } else if (is_sweep_) {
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

/// Hands a measurement to Google Benchmark. One that is in doubt gets no ratio and no share.
void report(benchmark::State& state, const Measurement& times, const Match& match, const Roofline& roofline) {
  for (size_t k = 0; state.KeepRunning(); ++k) state.SetIterationTime(times.ours[k]);
  const double seconds = quantile(times.ours, 0.5);
  state.counters = {{"us", seconds * 1e6},
                    {"us_p25", quantile(times.ours, 0.25) * 1e6},
                    {"us_p75", quantile(times.ours, 0.75) * 1e6},
                    {"gb_per_s", match.bytes / seconds / 1e9},
                    {"first_ms", times.first_seconds * 1e3},
                    {"attempts", times.attempts}};
  if (match.flops > 0) state.counters["flop_per_s"] = match.flops / seconds;
  if (!times.native.empty()) {
    state.counters["native_us"] = quantile(times.native, 0.5) * 1e6;
    state.counters["native_gb_per_s"] = match.bytes / quantile(times.native, 0.5) / 1e9;
  }
  if (times.doubt != Doubt::none) {
    state.counters["doubt"] = static_cast<int>(times.doubt);
    return;
  }
  if (roofline.doubt == Doubt::none) {
    state.counters["share"] = roofline.seconds_for(match.bytes, match.flops, match.is_double) / seconds;
    if (match.flops == 0) state.counters["of_copy"] = match.bytes / seconds / roofline.bytes_per_second;
  }
  if (times.native.empty()) return;
  std::vector<double> ratios(times.ours.size());
  std::ranges::transform(times.native, times.ours, ratios.begin(), std::divides());
  state.counters.insert(
      {{"ratio", quantile(ratios, 0.5)}, {"ratio_p25", quantile(ratios, 0.25)}, {"ratio_p75", quantile(ratios, 0.75)}});
}

/// Measures the device's roofline, prints it, and adds it to the JSON.
MeasuredDevice survey(const Device& device, Baseline& baseline, bool quick) {
  MeasuredDevice measured{device.id(), fmt::format("{} ({})", device.name(), device.info().driver),
                          measure_roofline(device, baseline, quick)};
  device.trim();
  const Roofline& roofline = measured.roofline;
  fmt::print("{}: {}, which {}\n", device.id(), measured.description, roofline.in_words());
  benchmark::AddCustomContext("isokern_device:" + device.id(), measured.description);
  for (const auto& [key, figure] : {std::pair{"copy_rate", roofline.bytes_per_second / 1e9},
                                    {"launch_us", roofline.launch_seconds * 1e6},
                                    {"float_rate", roofline.float_flops / 1e9},
                                    {"double_rate", roofline.double_flops / 1e9},
                                    {"doubt", static_cast<double>(roofline.doubt)}}) {
    benchmark::AddCustomContext(fmt::format("isokern_{}:{}", key, device.id()), fmt::format("{:.5g}", figure));
  }
  return measured;
}

void initialize(const Options& options) {
  static std::string program = "isokern";  // Google Benchmark holds on to it
  std::string output = "--benchmark_out=" + options.json_path;
  std::array arguments{program.data(), output.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());
  benchmark::AddCustomContext("isokern_format", "1");
  benchmark::AddCustomContext("isokern_version", ISOKERN_VERSION);
  benchmark::AddCustomContext("isokern_quick", options.quick ? "1" : "0");
  if (options.sweep) benchmark::AddCustomContext("isokern_sweep", std::to_string(*options.sweep));
  for (const Workload& workload : options.workloads) {
    if (workload.drawn) benchmark::AddCustomContext("isokern_call:" + workload.name, workload.drawn->json);
  }
}

}  // namespace

bool run(const Options& options, Results& results) {
  initialize(options);
  // A sweep has too many calls for long batches.
  const Method method{options.quick || options.sweep ? 5 : 21, options.sweep ? 0.005 : 0.02};
  std::map<std::string, std::unique_ptr<Baseline>> baselines;
  for (const Device& device : options.devices) {
    Baseline& baseline = *(baselines[device.id()] = make_baseline(device));
    const Roofline roofline = results.devices.emplace_back(survey(device, baseline, options.quick)).roofline;
    for (const Workload& workload : options.workloads) {
      const std::string name = device.id() + '/' + workload.name;
      const auto body = [=, &options, &baseline, &results](benchmark::State& state) {
        const auto fail = [&](const char* reason) {
          fmt::print("{:<40} FAILED: {}\n", name, reason);
          state.SkipWithError(reason);
          results.failures.push_back(name + ": " + reason);
        };
        try {
          const Match match = workload.prepare(device, baseline, options.quick);
          if (match.runs_alone || !match.rivals.empty()) {
            const Measurement times = measure(match, method);
            state.SetLabel(workload.drawn ? workload.drawn->description : times.baseline);
            return report(state, times, match, roofline);
          }
          const char* const reason = match.ours.submit && !workload.drawn ? "this machine has no baseline for it"
                                                                          : "the device lacks the type or the memory";
          fmt::print("{:<40} skipped: {}\n", name, reason);
          state.SkipWithError(reason);
        } catch (const Error& error) {
          fail(error.what());
        } catch (const std::out_of_range&) {  // a check looks up what the device has computed with at()
          fail("gave a value that is out of range");
        }
      };
      benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Iterations(method.samples);
    }
  }
  Table table(results, options.sweep.has_value());
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::ClearRegisteredBenchmarks();
  for (const Device& device : options.devices)
    fmt::print("{}", options.sweep ? summarize_sweep(results, device.id()) : "");
  return results.failures.empty();
}

}  // namespace isokern::bench
