#include "bench/results.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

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
  for (const char* counter : {"gb_per_s", "native_gb_per_s", "flop_per_s", "share", "doubt"}) {
    if (entry.contains(counter)) result.counters[counter] = entry.at(counter).get<double>();
  }
  result.counters.emplace("gb_per_s", 0);
  if (result.has("doubt") && !(result["doubt"] >= 0 && result["doubt"] < 256))
    throw FileError("it has an unknown doubt");
  result.baseline = entry.value("label", "");
  return result;
}

MeasuredDevice read_device(const Json& context, const std::string& id) {
  const auto figure = [&](const std::string& key) {
    return std::strtod(context.value("isokern_" + key + ':' + id, "0").c_str(), nullptr);
  };
  return {id,
          context.at("isokern_device:" + id).get<std::string>(),
          {figure("copy_rate") * 1e9, figure("launch_us") * 1e-6, figure("float_rate") * 1e9,
           figure("double_rate") * 1e9, static_cast<Doubt>(std::clamp(figure("doubt"), 0.0, 3.0))}};
}

/// The share by which two runs' times of a workload differ by chance.
double noise_of(const Result& before, const Result& now) { return 2 * (before.spread() + now.spread()); }

std::string change_line(const Result& before, const Result& now) {
  const double gain = before["us"] / now["us"];
  return fmt::format("{}/{} is {:.2f}x {}: {:.2f} us, from {:.2f}", now.device, now.workload, std::max(gain, 1 / gain),
                     gain > 1 ? "faster" : "SLOWER", now["us"], before["us"]);
}

/// Whether the time has changed by more than the noise. If the baseline's time has moved with it, the machine has
/// changed and not isokern, so that does not count.
bool has_changed(const Result& before, const Result& now) {
  const double noise = std::log1p(std::max(least_change, noise_of(before, now)));
  const double gain = std::log(before["us"] / now["us"]);
  if (std::abs(gain) <= noise) return false;
  return !before.has("ratio") || !now.has("ratio") ||
         std::copysign(1, gain) * std::log(now["ratio"] / before["ratio"]) > noise;
}

}  // namespace

std::string describe(Doubt doubt) {
  return doubt == Doubt::busy_cores    ? "other work was on the cores"
         : doubt == Doubt::wrong_clock ? "the device's clock disagrees with the host's"
                                       : "the times scatter";
}

double Roofline::seconds_for(double bytes, double flops, bool is_double) const {
  return std::max(
      {launch_seconds, bytes / bytes_per_second, flops > 0 ? flops / (is_double ? double_flops : float_flops) : 0});
}

std::string Roofline::in_words() const {
  if (doubt != Doubt::none) return "has no roofline, since " + describe(doubt);
  std::string words = fmt::format("copies at {:.0f} GB/s", bytes_per_second / 1e9);
  if (launch_seconds == 0) return words;
  return fmt::format("{}, launches in {:.2f} us, and does {:.0f} GFLOP/s in float and {:.0f} in double", words,
                     launch_seconds * 1e6, float_flops / 1e9, double_flops / 1e9);
}

const char* Result::bound(const Roofline& roofline) const {
  // The stored figures are rounded.
  const double least = 0.99 * (*this)["share"] * (*this)["us"] * 1e-6;
  if ((*this)["gb_per_s"] * (*this)["us"] * 1e3 / roofline.bytes_per_second >= least) return "memory";
  return has("flop_per_s") && roofline.launch_seconds < least ? "arithmetic" : "launch";
}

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

Results parse_results(const std::string& json) {
  try {
    const Json report = Json::parse(json);
    if (const auto format = report.at("context").at("isokern_format").get<std::string>(); format != "1")
      detail::fail<FileError>("it has format {:.20}, but this release reads only 1", format);
    Results results;
    for (const auto& entry : report.at("context").items()) {
      if (constexpr std::string_view prefix = "isokern_device:"; entry.key().starts_with(prefix))
        results.devices.push_back(read_device(report.at("context"), entry.key().substr(prefix.size())));
    }
    results.is_quick = report.at("context").contains("isokern_quick")
                           ? std::optional(report.at("context").at("isokern_quick") == "1")
                           : std::nullopt;
    results.sweep = report.at("context").value("isokern_sweep", "");
    for (const Json& entry : report.at("benchmarks")) {
      if (entry.contains("us")) results.all.push_back(read_result(entry));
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
    if (old == nullptr || old->doubt() != Doubt::none || result.doubt() != Doubt::none) continue;
    ++compared;
    if (has_changed(*old, result)) lines.push_back(change_line(*old, result));
  }
  lines.push_back(fmt::format("{} of the {} that both runs have changed beyond the noise", lines.size(), compared));
  return lines;
}

Regressions find_regressions(const std::vector<Result>& before, const std::vector<Result>& now, double threshold) {
  Regressions found;
  for (const Result& old : before) {
    const std::string name = old.device + '/' + old.workload;
    const Result* const result = find_result(now, old.device, old.workload);
    const double slowdown = result != nullptr ? (*result)["us"] / old["us"] - 1 : 0;
    if (result == nullptr) {
      found.slower.push_back(name + " ran in the baseline, but not now");
    } else if (old.doubt() != Doubt::none) {
      found.unjudged.push_back(name + " is in doubt in the baseline");
    } else if (result->doubt() != Doubt::none && slowdown > threshold) {
      found.unjudged.push_back(change_line(old, *result) + ", but " + describe(result->doubt()));
    } else if (slowdown > std::max(threshold, noise_of(old, *result))) {
      found.slower.push_back(change_line(old, *result));
    }
  }
  if (before.empty()) found.unjudged.emplace_back("the baseline has none of these workloads on these devices");
  return found;
}

Results side_by_side(const std::vector<std::pair<std::string, Results>>& files) {
  Results joined;
  for (const auto& [file, results] : files) {
    for (const MeasuredDevice& device : results.devices)
      joined.devices.emplace_back(device).id = file + ", " + device.id;
    for (const Result& result : results.all) joined.all.emplace_back(result).device = file + ", " + result.device;
  }
  return joined;
}

std::vector<std::vector<std::string>> comparison(const Results& results) {
  std::vector<std::vector<std::string>> rows{{"workload"}};
  for (const MeasuredDevice& device : results.devices) rows[0].push_back(device.id);
  std::set<std::string> listed;
  for (const Result& each : results.all) {
    if (!listed.insert(each.workload).second) continue;
    std::vector<std::string>& row = rows.emplace_back(1, each.workload);
    double first = 0;
    for (const MeasuredDevice& device : results.devices) {
      const Result* const result = find_result(results.all, device.id, each.workload);
      if (result == nullptr || result->doubt() != Doubt::none) {
        row.emplace_back(result == nullptr ? "-" : "in doubt");
        continue;
      }
      // Rates compare where times would not, since sizes follow the kind and the memory of a device.
      const double rate = (*result)[result->has("flop_per_s") ? "flop_per_s" : "gb_per_s"];
      if (rate == 0) {
        row.push_back(fmt::format("{:.2f} us", (*result)["us"]));
      } else {
        row.push_back(result->rate() + (first > 0 ? fmt::format(", {:.2f}x", rate / first) : ""));
      }
      if (first == 0) first = rate;
    }
  }
  return rows;
}

}  // namespace isokern::bench
