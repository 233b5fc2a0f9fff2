// The conformance suite: a library that takes a device.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <isokern/launch.hpp>
#include <optional>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"
#include "core/ir/workarounds.hpp"

namespace isokern::conformance {

class Probe;

/// The capabilities that a case needs. A case is skipped only for a capability that it declares here and that the
/// device says it lacks.
struct Needs {
  bool fp64 = false;
  bool exact = false;
  bool atomics64 = false;
  int group_size = 1;
  int64_t allocation_bytes = 0;
  bool compiler = false;  // true if the case has too many items for an interpreter
  bool cpu = false;       // true if its results are compared with those of `cpu`, which then needs a compiler too
};

struct Case {
  std::string name = {};  // "group/..."
  std::function<void(Probe&)> body = {};
  Needs needs = {};
  Specialize specialize = Specialize::always;
  /// False if the case needs the memory pool, or the native handles of arrays, to be as they are in an ordinary
  /// program.
  bool has_guard_zones = true;
  /// False if its results depend on the device's limits or speed.
  bool has_digest = true;
  /// False if `reference` would take too long to repeat its launches one by one.
  bool is_replayable = true;
  /// True if it takes so much memory that no other case may run beside it.
  bool runs_alone = false;
  /// The known fault that it shows, on a driver that has it, when that workaround is off.
  std::optional<ir::Workaround> shows = {};
};

/// The cases of small kernels, which any device runs quickly, from the simplest up.
std::vector<Case> small_cases();
/// The fixed cases: the small ones, and then the groups `idioms`, `bulk`, `limits` and `faults`. `full` adds those that
/// take minutes or gigabytes.
std::vector<Case> all_cases(bool full = false);

/// The case that runs the random kernel for a seed. Its name is "fuzz/KIND/SEED".
Case fuzz_case(uint64_t seed);
/// The fuzz case with exactly this name, if there is one.
std::optional<Case> fuzz_case_named(const std::string& name);

/// Runs the case on `device`, and compares what it gives with the host's answers and with `reference`. A long case
/// calls `still_alive` between its steps.
Verdict run(const Case& test, const Device& device, const std::function<void()>& still_alive = {});

}  // namespace isokern::conformance
