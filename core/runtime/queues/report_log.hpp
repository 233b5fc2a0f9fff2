// The host's end of a device's log, in which kernels leave their prints and their failures.
#pragma once

#include <atomic>
#include <isokern/detail/view.hpp>
#include <mutex>
#include <unordered_map>

#include "core/device/backend.hpp"
#include "core/ir/log_format.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

class DeviceState;

/// What the host needs to turn a launch's log records into messages. It keeps no array alive.
struct LaunchText {
  /// `recording` must have had the log attached.
  LaunchText(const Recording& recording, const Shape& launched, std::shared_ptr<const std::vector<Node>> kernel);

  [[nodiscard]] bool prints() const;
  // For a launch that repeats this one on arrays of the same shapes: whether its source lines and messages are the
  // same too, and a copy that has them.
  [[nodiscard]] bool has_lines_of(const Recording& recording) const;
  [[nodiscard]] std::shared_ptr<const LaunchText> with_lines_of(const Recording& recording) const;

  std::shared_ptr<const std::vector<Node>> nodes;
  Shape shape;
  std::vector<Location> sites;
  std::vector<Message> messages;
  std::vector<Location> origins;  // where each device array was made
  std::vector<uint64_t> extents;  // for each device array: its size, and then its shape
};

/// One launch that may write to the log.
struct LaunchNote {
  std::shared_ptr<const LaunchText> text = {};  // null for work that does not
  uint32_t number = 0;
};

/// Adds a log, and the numbers that ir::Reports lists, to a finished recording.
void attach_log(Recording& recording, ViewPtr log, uint32_t launch_number);

/// Undoes attach_log.
void detach_log(Recording& recording);

class ReportLog {
 public:
  /// The launches that may have written to the log, in the order of their submission.
  using Notes = std::vector<LaunchNote>;
  /// The message of each failure, by the number of its launch.
  using Messages = std::unordered_map<uint32_t, std::string>;

  /// The log's counters, which are all 0 while it is empty.
  using Head = std::array<uint32_t, ir::log::failed>;

  explicit ReportLog(DeviceState& device) : device_(device) {}

  /// Adds this log to a finished recording, with a new number for the launch.
  void attach(Recording& recording);
  /// A number for a launch. It is never 0.
  uint32_t next_number();

  /// Whether no finished kernel has left anything in the log. It does not wait for kernels that still run.
  bool is_empty();
  /// Copies the head of the log to pinned memory, after the stream's work so far. Once the stream has been waited for,
  /// the head tells whether that work has left anything in the log, with no wait of its own.
  std::shared_ptr<const Head> peek(Stream& stream);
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
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> heads_;  // pinned memory for peek; one that has no other owner is free
};

}  // namespace isokern::detail
