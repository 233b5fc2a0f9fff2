#include "conformance/reports/runs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "conformance/reports/text.hpp"
#include "core/support/fail.hpp"

namespace isokern::conformance {
namespace {

using detail::fail;

void require_one_release(const std::vector<StoredRun>& runs) {
  for (const StoredRun& run : runs) {
    if (run.results.version == runs[0].results.version) continue;
    fail<FileError>("{} is from isokern {} and {} from {}, whose cases may differ; run one release on all machines",
                    runs[0].file, printable_line(runs[0].results.version), run.file,
                    printable_line(run.results.version));
  }
}

std::vector<std::string> workarounds_of(const DeviceResults& device) {
  std::vector<std::string> names;
  for (const WorkaroundUse& use : device.workarounds.value_or(std::vector<WorkaroundUse>())) names.push_back(use.name);
  return names;
}

/// One device's results from several runs.
class DeviceMerger {
 public:
  DeviceMerger(const StoredRun& run, const DeviceResults& device) : first_(&run), merged_(device) {
    merged_.cases.clear();
    merged_.seconds = 0;
  }

  [[nodiscard]] bool is_for(const DeviceResults& device) const {
    return device.id == merged_.id && device.name == merged_.name && device.driver == merged_.driver;
  }

  void add(const StoredRun& run, const DeviceResults& device) {
    check_fit(run, device);
    merged_.seconds += device.seconds;
    // What any run lacked is lacking.
    const auto keep_least = [](auto& kept, const auto& others) {
      for (const auto& [name, value] : others) {
        auto& least = kept.emplace(name, value).first->second;
        least = std::min(least, value);
      }
    };
    keep_least(merged_.capabilities.features, device.capabilities.features);
    keep_least(merged_.capabilities.limits, device.capabilities.limits);
    for (size_t k = 0; merged_.workarounds && device.workarounds && k < device.workarounds->size(); ++k) {
      std::optional<bool>& is_needed = (*merged_.workarounds)[k].is_needed;
      is_needed = std::max(is_needed, (*device.workarounds)[k].is_needed);
    }
    for (const CaseResult& result : device.cases) {
      const auto [place, is_new] = places_.emplace(result.name, merged_.cases.size());
      if (is_new) merged_.cases.emplace_back();
      CaseResult& kept = merged_.cases[place->second];
      if (is_new || weight(result.verdict) > weight(kept.verdict)) kept = result;
    }
  }

  void finish(Merged& merged) {
    std::vector<int> missing;
    for (int number = 1; number <= first_->results.shard.count; ++number) {
      if (!shards_.contains(number)) missing.push_back(number);
    }
    if (!missing.empty()) {
      merged.gaps.push_back(fmt::format("{} ({}, {}) lacks shard {} of {}", merged_.id, merged_.name, merged_.driver,
                                        fmt::join(missing, ", "), first_->results.shard.count));
    }
    merged.results.devices.push_back(std::move(merged_));
  }

 private:
  static int weight(const Verdict& verdict) {
    using enum Verdict::Kind;
    return verdict.kind == failed ? 3 : verdict.kind == inexact ? 2 : verdict.kind == skipped ? 1 : 0;
  }

  void check_fit(const StoredRun& run, const DeviceResults& device) {
    const Shard& shard = run.results.shard;
    if (shard.count != first_->results.shard.count)
      fail<FileError>("{} is one of {} shards, but {} one of {}", first_->file, first_->results.shard.count, run.file,
                      shard.count);
    if (workarounds_of(device) != workarounds_of(merged_))
      fail<FileError>("{} and {} had different workarounds in force", first_->file, run.file);
    if (const auto [known, is_new] = shards_.emplace(shard.number, run.file); shard.count > 1 && !is_new)
      fail<FileError>("{} and {} are both shard {} of {}", known->second, run.file, shard.number, shard.count);
    if (shard.count > 1 && run.results.options != first_->results.options) {
      fail<FileError>("{} and {} are shards of different runs, one with \"{}\" and one with \"{}\"", first_->file,
                      run.file, printable_line(fmt::to_string(fmt::join(first_->results.options, " "))),
                      printable_line(fmt::to_string(fmt::join(run.results.options, " "))));
    }
  }

  const StoredRun* first_;
  DeviceResults merged_;
  std::map<int, std::string> shards_;               // the file of each
  std::unordered_map<std::string, size_t> places_;  // of the cases, by name
};

}  // namespace

Merged merge_runs(const std::vector<StoredRun>& runs) {
  require_one_release(runs);
  Merged merged{{runs.at(0).results.version}, {}};
  std::vector<DeviceMerger> devices;
  for (const StoredRun& run : runs) {
    if (!run.results.is_complete) merged.gaps.push_back(run.file + " is from a run that did not end");
    for (const std::string& option : run.results.options) {
      if (std::ranges::count(merged.results.options, option) == 0) merged.results.options.push_back(option);
    }
    for (const DeviceResults& device : run.results.devices) {
      const auto known = std::ranges::find_if(devices, [&](const DeviceMerger& other) { return other.is_for(device); });
      (known != devices.end() ? *known : devices.emplace_back(run, device)).add(run, device);
    }
  }
  for (DeviceMerger& device : devices) device.finish(merged);
  merged.results.is_complete = merged.gaps.empty();
  return merged;
}

void sort_cases(DeviceResults& device, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, size_t> places;
  for (const std::string& name : names) places.emplace(name, places.size());
  std::ranges::stable_sort(device.cases, {}, [&](const CaseResult& result) {
    const auto found = places.find(result.name);
    return found == places.end() ? places.size() : found->second;
  });
}

DigestComparison compare_digests(const std::vector<StoredRun>& runs) {
  require_one_release(runs);
  struct Holder {
    const CaseResult* first;
    std::string device;
    size_t count;
  };
  std::unordered_map<std::string_view, Holder> holders;
  const auto title = [](const StoredRun& run, const DeviceResults& device) { return run.file + ", " + device.id; };
  for (const StoredRun& run : runs) {
    for (const DeviceResults& device : run.results.devices) {
      if (!device.workarounds)
        fail<FileError>("{} has no digests, since isokern 1.0.0 wrote it, or its driver did not load", run.file);
      for (const CaseResult& result : device.cases) {
        if (!result.verdict.digest.empty())
          ++holders.try_emplace(result.name, Holder{&result, title(run, device), 0}).first->second.count;
      }
    }
  }

  DigestComparison comparison;
  for (const StoredRun& run : runs) {
    if (!run.results.is_complete) comparison.text += printable_line(run.file) + " is from a run that did not end\n";
    for (const DeviceResults& device : run.results.devices) {
      size_t shared = 0;
      std::vector<std::string> lines;
      for (const CaseResult& result : device.cases) {
        if (result.verdict.digest.empty() || holders.at(result.name).count < 2) continue;
        ++shared;
        const Holder& holder = holders.at(result.name);
        if (result.verdict.digest == holder.first->verdict.digest) continue;
        lines.push_back(fmt::format("  {}: {} ({}), but {} has {} ({})", result.name, result.verdict.digest,
                                    name_of(result.verdict.kind), holder.device, holder.first->verdict.digest,
                                    name_of(holder.first->verdict.kind)));
      }
      if (shared == 0)
        fail<FileError>("{} has no digest of a case that another device has one of",
                        printable_line(title(run, device)));
      comparison.differing += lines.size();
      lines.insert(lines.begin(),
                   fmt::format("{} ({}, {}): {} of {} compared, {} different", title(run, device), device.name,
                               device.driver, shared, counted(device.cases.size(), "case"), lines.size()));
      for (const std::string& line : lines) comparison.text += printable_line(line) + '\n';
    }
  }
  if (comparison.text.empty()) throw FileError("the files hold no device");
  return comparison;
}

}  // namespace isokern::conformance
