// Running one case in this process.
#include "conformance/guard_zones.hpp"
#include "conformance/probe.hpp"
#include "conformance/suite.hpp"
#include "conformance/symptoms.hpp"
#include "core/device/device_state.hpp"

namespace isokern::conformance {
namespace {

using Kind = Verdict::Kind;

struct Outcome {
  std::vector<Result> results;
  Verdict verdict;
};

Outcome run_on(const Case& test, const Device& device, const std::function<void()>& still_alive) {
  const UseDevice use(device);
  // `reference` watches every access itself, and must know what has not been written.
  std::optional<GuardZones> guard_zones;
  if (test.has_guard_zones && !device.state().is_interpreter()) guard_zones.emplace(device.state());
  Probe probe(test.specialize, still_alive);
  test.body(probe);
  if (const auto breach = guard_zones ? guard_zones->breach() : std::nullopt)
    return {{}, {Kind::failed, symptom::stray_write, *breach}};
  if (probe.fault()) return {{}, {Kind::failed, symptom::wrong_values, *probe.fault()}};
  return {probe.results(), {}};
}

Verdict compare_with_reference(const Case& test, const Device& device, const std::function<void()>& still_alive) {
  const Outcome got = run_on(test, device, still_alive);
  const Device reference = isokern::device("reference");
  if (got.results.empty() || device == reference) return got.verdict;
  const Outcome expected = run_on(test, reference, still_alive);
  if (expected.verdict.kind != Kind::passed)
    return {Kind::failed, symptom::error, "on reference: " + expected.verdict.detail};
  for (size_t k = 0; k < got.results.size(); ++k) {
    if (auto fault = compare(got.results[k], expected.results.at(k), "reference"))
      return {Kind::failed, symptom::wrong_values, *fault};
  }
  return {};
}

/// Empty if the device has all that is needed.
std::string missing(const Needs& needs, const Device& device) {
  const DeviceInfo& info = device.info();
  if (needs.fp64 && !info.fp64) return "fp64";
  if (needs.exact && !info.exact) return "an exact device";
  if (needs.atomics64 && !info.atomics64) return "64-bit atomics";
  if (needs.group_size > info.max_group_size) return "groups of " + std::to_string(needs.group_size);
  if (needs.allocation_bytes > info.max_allocation_bytes)
    return "an allocation of over " + std::to_string(needs.allocation_bytes >> 30) + " GiB";
  return needs.compiler && device.state().is_interpreter() ? "a device that compiles" : "";
}

}  // namespace

Verdict run(const Case& test, const Device& device, const std::function<void()>& still_alive) {
  if (const std::string lack = missing(test.needs, device); !lack.empty()) return {Kind::skipped, {}, "needs " + lack};
  try {
    return compare_with_reference(test, device, still_alive);
  } catch (const Error& error) {
    return {Kind::failed, symptom::error, error.what()};
  }
}

}  // namespace isokern::conformance
