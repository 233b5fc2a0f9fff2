// The conformance suite: a library that takes a device.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <isokern/launch.hpp>
#include <string>
#include <vector>

namespace isokern::conformance {

class Probe;

/// A case is skipped only for a capability that it declares and the device declares to lack.
struct Needs {
  bool fp64 = false;
  bool exact = false;
  bool atomics64 = false;
  int group_size = 1;
};

struct Case {
  std::string name;  // "group/..."
  std::function<void(Probe&)> body;
  Needs needs = {};
  Specialize specialize = Specialize::always;
  bool fenced = true;  // false if it needs the pool, or the handles of arrays, as they are in a program
};

/// From the simplest up.
std::vector<Case> all_cases();

struct Verdict {
  enum class Kind : uint8_t { passed, failed, skipped };

  Kind kind = Kind::passed;
  std::string detail = {};
};

/// Runs the case on `device`, and compares what it gives with the host's answers and with `reference`.
Verdict run(const Case& test, const Device& device);

}  // namespace isokern::conformance
