// From a failure to a folder that a driver's vendor can act on. All that touches the device runs in a worker.
#pragma once

#include <filesystem>

#include "conformance/processes/worker.hpp"
#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

struct Finding {
  detail::Capture launch;
  Verdict verdict;
  std::string output = {};  // of the process
};

class Investigation {
 public:
  /// The device must outlive this.
  Investigation(const DeviceResults& device, Seconds timeout)
      : device_(device), timeout_(timeout), worker_(device.id) {}

  /// `skipped` if the launch is not valid.
  Finding examine(detail::Capture launch);
  /// The first launch of a case that fails by itself, if one does.
  std::optional<Finding> isolate(const CaseResult& failure);
  /// A smaller launch with the same symptom.
  Finding shrink(const Finding& finding);

  /// Writes a new folder under `parent`, and returns its path. `about` opens its text. Throws FileError.
  std::string write_report(const std::filesystem::path& parent, const std::string& name, const std::string& about,
                           const Finding* finding);

 private:
  Finding examine(detail::Capture launch, Seconds for_reference, Seconds for_device);
  /// The time for each step of the search, which is short where many are likely to hang.
  [[nodiscard]] Seconds patience_with(const Verdict& verdict) const;

  const DeviceResults& device_;
  Seconds timeout_;
  Worker worker_;
  Seconds reference_time_{};  // in the last examination
};

/// As in "1 item, 12 bytes of arrays and 5 instructions, with min".
std::string size_of(const detail::Capture& launch);

}  // namespace isokern::conformance
