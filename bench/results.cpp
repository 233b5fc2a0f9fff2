#include "bench/results.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/support/fail.hpp"

namespace isokern::bench {
namespace {

using Json = nlohmann::json;

/// The smallest relative change in time that is reported. Two runs differ by more than the samples of one run do.
constexpr double least_change = 0.05;

Result read_result(const Json& entry) {
  const auto name = entry.at("run_name").get<std::string>();  // "cpu/triad/linear/rank1/iterations:21/manual_time"
  Result result = Result::named(name.substr(0, name.find("/iterations:")));
  for (const char* counter : {"us", "us_p25", "us_p75"}) result.counters[counter] = entry.at(counter).get<double>();
  if (entry.contains("ratio")) result.counters["ratio"] = entry.at("ratio").get<double>();
  if (!std::ranges::all_of(result.counters, [](const auto& counter) { return counter.second > 0; }))
    throw FileError("it has a time that is not positive");
  return result;
}

/// Whether the time has changed by more than the noise. If the baseline's time has moved with it, the machine has
/// changed and not isokern, so that does not count.
bool has_changed(const Result& before, const Result& now) {
  const double noise = std::log1p(std::max(least_change, 2 * (before.spread() + now.spread())));
  const double gain = std::log(before["us"] / now["us"]);
  if (std::abs(gain) <= noise) return false;
  return !before.has("ratio") || !now.has("ratio") ||
         std::copysign(1, gain) * std::log(now["ratio"] / before["ratio"]) > noise;
}

}  // namespace

Result Result::named(const std::string& name) {
  const size_t slash = name.find('/');
  return {name.substr(0, slash), name.substr(slash + 1), {}, {}};
}

std::string Result::rate() const {
  if (!has("flop_per_s")) return fmt::format("{:.{}f} GB/s", (*this)["gb_per_s"], (*this)["gb_per_s"] < 100 ? 1 : 0);
  const bool huge = (*this)["flop_per_s"] >= 1e12;
  return fmt::format("{:.1f} {}FLOP/s", (*this)["flop_per_s"] / (huge ? 1e12 : 1e9), huge ? 'T' : 'G');
}

const Result* find_result(const std::vector<Result>& results, const std::string& device, const std::string& workload) {
  const auto found = std::ranges::find_if(
      results, [&](const Result& result) { return result.device == device && result.workload == workload; });
  return found != results.end() ? &*found : nullptr;
}

std::vector<Result> parse_results(const std::string& json) {
  try {
    const Json report = Json::parse(json);
    if (const auto format = report.at("context").at("isokern_format").get<std::string>(); format != "1")
      detail::fail<FileError>("it has format {:.20}, but this release reads only 1", format);
    std::vector<Result> results;
    for (const Json& entry : report.at("benchmarks")) {
      if (entry.contains("us")) results.push_back(read_result(entry));
    }
    return results;
  } catch (const Json::exception&) {
    throw FileError("it is not what `isokern bench --json` writes");
  }
}

std::vector<std::string> describe_changes(const std::vector<Result>& before, const std::vector<Result>& now) {
  std::vector<std::string> lines;
  size_t compared = 0;
  for (const Result& result : now) {
    const Result* const old = find_result(before, result.device, result.workload);
    if (old == nullptr) continue;
    ++compared;
    if (!has_changed(*old, result)) continue;
    const double gain = (*old)["us"] / result["us"];
    lines.push_back(fmt::format("{}/{} is {:.2f}x {}: {:.2f} us, from {:.2f}", result.device, result.workload,
                                std::max(gain, 1 / gain), gain > 1 ? "faster" : "SLOWER", result["us"], (*old)["us"]));
  }
  lines.push_back(fmt::format("{} of the {} that both runs have changed beyond the noise", lines.size(), compared));
  return lines;
}

}  // namespace isokern::bench
