#include "conformance/cases/cases.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/fences.hpp"

namespace isokern::conformance {
namespace {

struct Outcome {
  std::vector<Result> results;
  std::optional<std::string> fault;
};

Outcome run_on(const Case& test, const Device& device) {
  const UseDevice use(device);
  // `reference` watches every access itself, and must know what has not been written.
  std::optional<detail::Fences> fences;
  if (test.fenced && !device.state().checks()) fences.emplace(device.state());
  Probe probe(test.specialize);
  test.body(probe);
  return {probe.results(), probe.fault() || !fences ? probe.fault() : fences->breach()};
}

std::optional<std::string> find_fault(const Case& test, const Device& device) {
  const Outcome got = run_on(test, device);
  const Device reference = isokern::device("reference");
  if (got.fault || got.results.empty() || device == reference) return got.fault;
  const Outcome expected = run_on(test, reference);
  for (size_t k = 0; k < got.results.size(); ++k) {
    if (auto fault = compare(got.results[k], expected.results.at(k), "reference")) return fault;
  }
  return std::nullopt;
}

}  // namespace

void add_both_variants(Cases& cases, Case test) {
  cases.push_back(test);
  test.name += "/general";
  test.specialize = Specialize::never;
  cases.push_back(std::move(test));
}

std::vector<Case> all_cases() {
  Cases cases;
  for (const auto add : {add_memory, add_arguments, add_index, add_integers, add_floats, add_conversions,
                         add_index_arithmetic, add_control, add_complex, add_structs, add_math, add_random, add_groups,
                         add_collectives, add_atomics, add_checks, add_queues, add_arrays}) {
    add(cases);
  }
  return cases;
}

Verdict run(const Case& test, const Device& device) {
  if (test.needs.fp64 && !device.info().fp64) return {Verdict::Kind::skipped, "needs fp64"};
  if (test.needs.exact && !device.info().exact) return {Verdict::Kind::skipped, "needs an exact device"};
  if (test.needs.atomics64 && !device.info().atomics64) return {Verdict::Kind::skipped, "needs 64-bit atomics"};
  if (test.needs.group_size > device.info().max_group_size) {
    return {Verdict::Kind::skipped, "needs groups of " + std::to_string(test.needs.group_size)};
  }
  try {
    const std::optional<std::string> fault = find_fault(test, device);
    return fault ? Verdict{Verdict::Kind::failed, *fault} : Verdict{};
  } catch (const Error& error) {
    return {Verdict::Kind::failed, error.what()};
  }
}

}  // namespace isokern::conformance
