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

/// What the host needs to turn a launch's log records into messages. It keeps no array alive.
struct LaunchNote {
  /// `recording` must have had the log attached.
  LaunchNote(const Recording& recording, const Shape& launched, std::shared_ptr<const std::vector<Node>> kernel);

  [[nodiscard]] bool prints() const;

  uint32_t number;
  std::shared_ptr<const std::vector<Node>> nodes;
  Shape shape;
  std::vector<Location> sites;
  std::vector<Message> messages;
  std::vector<Location> origins;  // where each device array was made
  std::vector<uint64_t> extents;  // for each device array: its size, and then its shape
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

  /// Whether no finished kernel has left anything in the log. It does not wait for kernels that still run.
  bool is_empty();
  /// Waits for every launch that writes to the log, prints their lines, clears the log, and returns their failures. No
  /// such launch may be submitted meanwhile.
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
