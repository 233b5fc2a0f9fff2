#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "core/runtime/backend.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {

class FailureRouter;
class Fences;
class KernelCache;
class MemoryPool;
class ProgramStore;
class Timeline;
struct PendingLaunch;

/// What a Device refers to.
class DeviceState {
 public:
  DeviceState(std::string id, DeviceDescription description);
  DeviceState(const DeviceState&) = delete;
  DeviceState& operator=(const DeviceState&) = delete;
  ~DeviceState();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const DeviceInfo& info() const { return description_.info; }
  [[nodiscard]] const ir::Target& target() const { return description_.target; }
  [[nodiscard]] const std::vector<std::string>& bundle_targets() const { return description_.bundle_targets; }
  [[nodiscard]] const auto& collector() const { return description_.collect; }
  /// Whether it looks for mistakes at the cost of speed.
  [[nodiscard]] bool checks() const { return target().model == ir::Target::Model::interpreter; }
  [[nodiscard]] bool is_open() const { return opened_in_.load(std::memory_order_acquire) == generation(); }
  /// Whether it belongs to the process that this one was forked from. Then it is not open, and cannot be opened.
  [[nodiscard]] bool is_inherited() const;
  /// Throws DeviceError if it is.
  void refuse_inherited() const;

  // These open the device if need be.
  Backend& backend() { return *opened().backend_; }
  Timeline& timeline() { return *opened().timeline_; }
  FailureRouter& failures() { return *opened().failures_; }
  MemoryPool& pool() { return *opened().pool_; }
  ProgramStore& programs() { return *opened().programs_; }
  KernelCache& kernels() { return *opened().kernels_; }

  /// While a graph is recorded, it is counted at each replay instead.
  void count_launch(bool compiled);
  void count_replayed(int64_t launches) { hits_.fetch_add(launches, std::memory_order_relaxed); }
  void count_compilation() { compilations_.fetch_add(1, std::memory_order_relaxed); }
  void count_load() { loads_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] DeviceStats stats() const;

  /// To be held while submitting. Where arrays can be staged, copying them back would otherwise undo a write that
  /// another thread made to their gaps in the meantime.
  [[nodiscard]] std::unique_lock<std::mutex> lock_submission() {
    return target().has_addresses ? std::unique_lock<std::mutex>() : std::unique_lock(submission_);
  }

  // For the conformance suite.
  std::atomic<Fences*> fences = nullptr;
  /// Sees each launch that no graph records. It is set while no thread launches.
  std::function<void(const PendingLaunch&)> observer;

 private:
  DeviceState& opened() {
    if (!is_open()) open();
    return *this;
  }
  void open();

  std::string id_;
  DeviceDescription description_;

  std::mutex opening_;
  static constexpr int never = -1;
  int found_in_ = generation();
  std::atomic<int> opened_in_ = never;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Timeline> timeline_;
  std::unique_ptr<MemoryPool> pool_;
  std::unique_ptr<ProgramStore> programs_;
  std::unique_ptr<KernelCache> kernels_;
  std::unique_ptr<FailureRouter> failures_;

  std::mutex submission_;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> compilations_ = 0;
  std::atomic<int64_t> loads_ = 0;
};

}  // namespace isokern::detail
