// What a run of the suite finds. Plain data, which passes between processes and into reports.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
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
inline constexpr const char* too_early = "does not wait";
inline constexpr const char* leaks = "leaks memory";
inline constexpr const char* wrong_time = "keeps wrong time";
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
  std::string digest = {};   // of the result bits, in hex; empty if they depend on the device, or there are none

  [[nodiscard]] bool is_fault() const { return kind == Kind::failed || kind == Kind::inexact; }
};

inline std::string_view name_of(Verdict::Kind kind) { return Verdict::kind_names.at(static_cast<size_t>(kind)); }

/// The symptom, or else the first line of the detail.
inline std::string_view gist(const Verdict& verdict) {
  if (!verdict.symptom.empty()) return verdict.symptom;
  return std::string_view(verdict.detail).substr(0, verdict.detail.find('\n'));
}

/// The one case of a backend whose driver dies while its devices are listed.
inline constexpr const char* load_case = "driver/load";

struct CaseResult {
  std::string name;  // "group/..."; in the group `index`, most are "index/ACCESS/rankN/LAYOUT[/general]"
  Verdict verdict = {};
  double seconds = 0;
  std::string report = {};  // the folder that holds its shrunk launch, if there is one
  int runs = 1;
  int passed_runs = 0;           // of a case that failed
  std::string known_fault = {};  // of a case that failed: the workaround whose fault it is written to show
  bool is_expected = false;      // whether the file of expected failures names it

  [[nodiscard]] std::string group() const { return name.substr(0, name.find('/')); }
  [[nodiscard]] bool is_flaky() const { return passed_runs > 0; }
};

/// What a device says that it can do, as in DeviceInfo.
struct Capabilities {
  std::map<std::string, bool> features = {};
  std::map<std::string, int64_t> limits = {};
};

/// A workaround that was in force.
struct WorkaroundUse {
  std::string name;
  std::optional<bool> is_needed = {};  // whether a case fails without it; empty if not all of its cases were tried
};

struct DeviceResults {
  std::string id;  // "opencl:0"
  std::string name;
  std::string driver;
  double seconds = 0;
  std::vector<CaseResult> cases = {};  // from the simplest up
  Capabilities capabilities = {};
  std::optional<std::vector<WorkaroundUse>> workarounds = {};  // empty if the run did not record them
  std::string build = {};  // a hash of the libraries that were loaded, which tells builds with one version apart
};

/// One of the parts into which a run is split.
struct Shard {
  static constexpr int max_count = 10000;

  int number = 1;  // from 1
  int count = 1;

  friend bool operator==(const Shard&, const Shard&) = default;
};

struct Results {
  std::string version;  // of isokern
  std::vector<DeviceResults> devices = {};
  std::vector<std::string> options = {};  // the arguments that chose the devices and the cases, without --shard
  Shard shard = {};
  bool is_complete = true;
};

}  // namespace isokern::conformance
