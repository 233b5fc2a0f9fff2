// Turns a failed case or a captured launch into a report folder that a driver's vendor can act on. Everything that
// touches the device runs in a Worker's child process.
#pragma once

#include <filesystem>

#include "conformance/processes/worker.hpp"
#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

struct Finding {
  detail::Capture launch;
  Verdict verdict;
  std::string output = {};  // what the child process printed
};

class Investigation {
 public:
  /// `device` must outlive the Investigation.
  Investigation(const DeviceResults& device, Seconds timeout)
      : device_(device), timeout_(timeout), worker_(device.id) {}

  /// Runs the launch on `reference` and on the device, and compares the results. The verdict is `skipped` if the launch
  /// is not valid.
  Finding examine(detail::Capture launch);
  /// The first launch of a case that fails by itself, if one does.
  std::optional<Finding> isolate(const CaseResult& failure);
  /// Returns the smallest launch that it finds with the same symptom.
  Finding shrink(const Finding& finding);

  /// Writes a report in a new folder under `parent`, and returns its path. report.txt gives `about` first. `finding` is
  /// null if no launch is wrong by itself. Throws FileError.
  std::string write_report(const std::filesystem::path& parent, const std::string& name, const std::string& about,
                           const Finding* finding);

 private:
  Finding examine(detail::Capture launch, Seconds for_reference, Seconds for_device);
  /// The time limit for each step of a search. It is short if the fault is a hang, since many steps are then likely to
  /// hang.
  [[nodiscard]] Seconds patience_with(const Verdict& verdict) const;

  const DeviceResults& device_;
  Seconds timeout_;
  Worker worker_;
  Seconds reference_time_{};  // how long `reference` took in the last call of examine
};

/// Describes the size of a launch, as in "1 item, 12 bytes of arrays and 5 instructions, with min".
std::string size_of(const detail::Capture& launch);

}  // namespace isokern::conformance
