// Lists the fixed and the random cases, and runs one case in this process.
#include "conformance/suite.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "conformance/cases/cases.hpp"
#include "conformance/fuzz/fuzz.hpp"
#include "conformance/guard_zones.hpp"
#include "conformance/limits/limits.hpp"
#include "conformance/probe.hpp"
#include "conformance/verdict.hpp"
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
  // `reference` gets no guard zones: it checks every access itself, and their poison would hide from it which elements
  // have not been written.
  std::optional<GuardZones> guard_zones;
  if (test.has_guard_zones && !device.state().is_interpreter()) guard_zones.emplace(device.state());
  Probe probe(test.specialize, still_alive);
  test.body(probe);
  if (const auto breach = guard_zones ? guard_zones->breach() : std::nullopt)
    return {{}, {Kind::failed, symptom::stray_write, *breach}};
  Outcome outcome{probe.read_outputs(), probe.fault().value_or(Verdict())};
  if (test.has_digest && probe.digest()) outcome.verdict.digest = fmt::format("{:016x}", *probe.digest());
  return outcome;
}

Verdict compare_with_reference(const Case& test, const Device& device, const std::function<void()>& still_alive) {
  const Outcome got = run_on(test, device, still_alive);
  const Device reference = isokern::device("reference");
  if (got.verdict.is_fault() || got.results.empty() || device == reference) return got.verdict;
  const Outcome expected = run_on(test, reference, still_alive);
  if (expected.verdict.kind != Kind::passed)
    return {Kind::failed, symptom::error, "on reference: " + expected.verdict.detail};
  for (size_t k = 0; k < got.results.size(); ++k) {
    if (const auto fault = compare(got.results[k], expected.results.at(k), "reference"))
      return {fault->kind, fault->symptom, fault->detail, got.verdict.digest};
  }
  return got.verdict;
}

/// Names the first need that the device does not meet, or is empty if it meets all.
std::string missing(const Needs& needs, const Device& device) {
  const DeviceInfo& info = device.info();
  if (needs.fp64 && !info.fp64) return "fp64";
  if (needs.exact && !info.exact) return "an exact device";
  if (needs.atomics64 && !info.atomics64) return "64-bit atomics";
  if (needs.group_size > info.max_group_size) return "groups of " + std::to_string(needs.group_size);
  if (needs.allocation_bytes > info.max_allocation_bytes)
    return "an allocation of over " + std::to_string(needs.allocation_bytes >> 30) + " GiB";
  if (needs.compiler && (device.state().is_interpreter() || device.state().is_simulator()))
    return "a device that compiles";
  return needs.cpu && !isokern::device("cpu").state().backend().compiles_in_background() ? "a compiler for cpu" : "";
}

}  // namespace

void add_both_variants(Cases& cases, Case test) {
  cases.push_back(test);
  test.name += "/general";
  test.specialize = Specialize::never;
  cases.push_back(std::move(test));
}

std::vector<Case> small_cases() {
  Cases cases;
  for (const auto add :
       {add_memory,      add_arguments,        add_index,           add_schedules,   add_integers,     add_floats,
        add_conversions, add_index_arithmetic, add_control,         add_complex,     add_structs,      add_math,
        add_random,      add_groups,           add_collectives,     add_nested,      add_atomics,      add_accumulators,
        add_checks,      add_queues,           add_arrays,          add_activations, add_convolutions, add_networks,
        add_gradients,   add_selection,        add_linear_operators}) {
    add(cases);
  }
  return cases;
}

std::vector<Case> all_cases(bool full) {
  Cases cases = small_cases();
  for (const auto add : {add_idioms, add_bulk, add_copy_limits, add_launch_limits, add_kernel_limits, add_count_limits,
                         add_time_limits, add_memory_limits, add_driver_faults}) {
    add(cases);
  }
  if (full) {
    add_large(cases);
    add_sweeps(cases);
  }
  return cases;
}

Case fuzz_case(uint64_t seed) {
  using detail::Type;
  const auto name = [&](const char* kind) { return std::string("fuzz/") + kind + '/' + std::to_string(seed); };
  const auto up_to = [&](Type widest) { return [=](Probe& probe) { fuzz_operations(probe, seed, widest); }; };
  if (seed % 10 == 5 || seed % 10 == 6)
    return {name("lanes"), [=](Probe& probe) { fuzz_lanes(probe, seed); }, needs_for<float>};
  if (seed % 20 == 2) return {name("tiles"), [=](Probe& probe) { fuzz_tiles(probe, seed); }, {.group_size = 64}};
  if (seed % 20 == 12) return {name("values"), [=](Probe& probe) { fuzz_values(probe, seed); }, {.atomics64 = true}};
  switch (seed % 5) {
    case 0: return {name("indices"), [=](Probe& probe) { fuzz_indices(probe, seed); }};
    case 1: return {name("integers"), up_to(Type::u64)};
    case 2: return {name("groups"), [=](Probe& probe) { fuzz_groups(probe, seed); }, {.group_size = 64}};
    case 3: return {name("floats"), up_to(Type::f32), needs_for<float>};
    default: return {name("doubles"), up_to(Type::f64), needs_for<double>};
  }
}

std::optional<Case> fuzz_case_named(const std::string& name) {
  const std::string seed = name.substr(name.rfind('/') + 1);
  const Case test = fuzz_case(std::strtoull(seed.c_str(), nullptr, 10));
  return test.name == name ? std::optional(test) : std::nullopt;
}

Verdict run(const Case& test, const Device& device, const std::function<void()>& still_alive) {
  if (const std::string lack = missing(test.needs, device); !lack.empty()) return {Kind::skipped, {}, "needs " + lack};
  try {
    return compare_with_reference(test, device, still_alive);
  } catch (const Error& error) {
    return {Kind::failed, symptom::error, error.what()};
  }
}

}  // namespace isokern::conformance
