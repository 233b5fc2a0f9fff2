// The host's end of a device's log, in which kernels leave their prints and their failures.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/view.hpp>
#include <mutex>
#include <unordered_map>

#include "core/device/backend.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

class DeviceState;

/// What it takes to put a launch's records into words. It keeps no array alive.
struct LaunchNote {
  /// `recording` has had the log attached.
  LaunchNote(const Recording& recording, const Shape& launched, std::shared_ptr<const std::vector<Node>> kernel);

  [[nodiscard]] bool prints() const;

  uint32_t number;
  std::shared_ptr<const std::vector<Node>> nodes;
  Shape shape;
  std::vector<Location> sites;
  std::vector<Message> messages;
  std::vector<Location> origins;  // of the device arrays
  std::vector<uint64_t> extents;  // of those: for each its size, and then its shape
};

/// Adds a log, and the numbers that ir::Reports lists, to a finished recording.
void attach_log(Recording& recording, ViewPtr log, uint32_t launch_number);

/// Undoes attach_log.
void detach_log(Recording& recording);

class ReportLog {
 public:
  /// The launches that may have written to the log, in the order of their submission.
  using Notes = std::vector<const LaunchNote*>;
  /// The message of each failure, by the number of its launch.
  using Messages = std::unordered_map<uint32_t, std::string>;

  explicit ReportLog(DeviceState& device) : device_(device) {}

  /// Adds this log to a finished recording, with a new number for the launch.
  void attach(Recording& recording);

  /// Whether no kernel that has ended has left anything in it. It waits for none that still runs.
  bool is_empty();
  /// Waits for every launch that writes to it, prints their lines, and clears it. None may be submitted meanwhile.
  Messages drain(const Notes& notes);

 private:
  void open();

  DeviceState& device_;
  std::atomic<uint32_t> launches_ = 0;
  std::once_flag opened_;
  ViewPtr words_;
  std::unique_ptr<Stream> stream_;  // for is_empty
};

}  // namespace isokern::detail
