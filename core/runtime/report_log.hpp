// The host's end of a device's log: it prints what kernels printed, and throws what failed.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/view.hpp>
#include <mutex>
#include <unordered_map>

#include "core/trace/recording.hpp"

namespace isokern::detail {

class DeviceState;

/// What it takes to put a launch's records into words. It keeps no array alive.
struct LaunchNote {
  struct Array {
    Shape shape;
    Location origin;
  };

  uint32_t number;
  const std::vector<Node>* nodes;  // the kernel cache's
  Shape shape;
  std::vector<Location> sites;
  std::vector<Message> messages;
  std::vector<Array> arrays;
};

class ReportLog {
 public:
  explicit ReportLog(DeviceState& device) : device_(device) {}
  ReportLog(const ReportLog&) = delete;
  ReportLog& operator=(const ReportLog&) = delete;
  ~ReportLog();

  /// Adds the log and the numbers of ir::Reports to a finished recording, and returns the launch's note, without nodes.
  std::shared_ptr<LaunchNote> attach(Recording& recording, const Shape& shape, bool checks_bounds);

  /// Calls `work`, which submits the launches of these notes. It may drain.
  void submit(std::span<const std::shared_ptr<const LaunchNote>> notes, const std::function<void()>& work);

  /// Waits for the launches that may have reported, prints their lines, and throws KernelError for the first failure.
  void drain();

 private:
  struct Pending {
    std::shared_ptr<const LaunchNote> note;
    size_t order;
  };

  void open();
  void drain_locked();
  static void print(std::span<const uint32_t> records, const std::unordered_map<uint32_t, Pending>& pending);

  DeviceState& device_;
  std::atomic<bool> has_pending_ = false;
  std::atomic<uint32_t> launches_ = 0;
  std::once_flag opened_;
  ViewPtr words_;

  std::mutex mutex_;  // held while such launches are submitted, so that none is under way when the log is cleared
  std::unordered_map<uint32_t, Pending> pending_;
};

}  // namespace isokern::detail
