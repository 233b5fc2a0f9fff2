// What a run of the suite finds. Plain data, which passes between processes and into reports.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace isokern::conformance {

/// The names of faults, for Verdict::symptom. docs/conformance.md explains each.
namespace symptom {
inline constexpr const char* crashes = "crashes";
inline constexpr const char* hangs = "hangs";
inline constexpr const char* error = "reports an error";
inline constexpr const char* nothing_written = "writes nothing";
inline constexpr const char* some_unwritten = "leaves elements unwritten";
inline constexpr const char* stray_write = "writes where it should not";
inline constexpr const char* flushes = "flushes subnormals";
inline constexpr const char* contracts = "contracts a * b + c";
inline constexpr const char* wrong_values = "gives wrong values";
}  // namespace symptom

struct Verdict {
  enum class Kind : uint8_t {
    passed,
    failed,   // the driver breaks its vendor's own specification
    inexact,  // the vendor's specification allows it, but these are not the bits that isokern promises
    skipped,
  };
  static constexpr std::array<std::string_view, 4> kind_names{"passed", "failed", "inexact", "skipped"};

  Kind kind = Kind::passed;
  std::string symptom = {};  // of a case that failed or is inexact, in a few words: "writes nothing"
  std::string detail = {};   // what differs, or why it was skipped; may have several lines, and a driver's own words
};

inline std::string_view name_of(Verdict::Kind kind) { return Verdict::kind_names.at(static_cast<size_t>(kind)); }

/// The symptom, or else the first line of the detail.
inline std::string_view gist(const Verdict& verdict) {
  if (!verdict.symptom.empty()) return verdict.symptom;
  return std::string_view(verdict.detail).substr(0, verdict.detail.find('\n'));
}

struct CaseResult {
  std::string name;  // "group/..."; in the group `index`, most are "index/ACCESS/rankN/LAYOUT[/general]"
  Verdict verdict = {};
  double seconds = 0;
  std::string report = {};  // the folder that holds its shrunk launch, if there is one

  [[nodiscard]] std::string group() const { return name.substr(0, name.find('/')); }
};

struct DeviceResults {
  std::string id;  // "opencl:0"
  std::string name;
  std::string driver;
  double seconds = 0;
  std::vector<CaseResult> cases = {};  // from the simplest up
};

struct Results {
  std::string version;  // of isokern
  std::vector<DeviceResults> devices = {};
};

}  // namespace isokern::conformance
