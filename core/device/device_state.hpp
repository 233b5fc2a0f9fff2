#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/device/backend.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {

class CompileService;
class FailureRouter;
class MemoryPool;
class ProgramStore;
class Timeline;
class VariantTable;
struct PendingLaunch;

/// A function that is called with each launch just before it is submitted, unless a command graph records the launch.
using CaptureSink = std::function<void(const PendingLaunch&)>;

/// What a Device refers to: its description, and once it is open, its backend and the runtime's services for it. Most
/// of those belong to higher layers, so the functions that make and destroy them are in core/runtime/devices.cpp.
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
  /// Whether the device is `reference`, which runs expanded IR and looks for mistakes at the cost of speed.
  [[nodiscard]] bool is_interpreter() const { return target().model == ir::Target::Model::interpreter; }
  [[nodiscard]] bool is_simulator() const { return description_.is_simulator; }
  [[nodiscard]] bool is_open() const { return opened_in_.load(std::memory_order_acquire) == generation(); }
  /// Whether the device is there. One that only stands for the target of a bundle is not.
  [[nodiscard]] bool can_open() const { return static_cast<bool>(description_.open); }
  /// Whether the device belongs to the process that this one was forked from. Then it is not open, and cannot be
  /// opened.
  [[nodiscard]] bool is_inherited() const;
  /// Throws DeviceError if is_inherited().
  void refuse_inherited() const;

  // Each of these accessors opens the device if it is not yet open.
  Backend& backend() { return *opened().backend_; }
  Timeline& timeline() { return *opened().timeline_; }
  FailureRouter& failures() { return *opened().failures_; }
  MemoryPool& pool() { return *opened().pool_; }
  ProgramStore& programs() { return *opened().programs_; }
  VariantTable& variants() { return *opened().variants_; }
  CompileService& compiler() { return *opened().compiler_; }

  void count_launch(bool compiled) { (compiled ? misses_ : hits_).fetch_add(1, std::memory_order_relaxed); }
  void count_replayed(int64_t launches) { hits_.fetch_add(launches, std::memory_order_relaxed); }
  /// A compilation may outlive the device, if it never begins, so it shares the count.
  [[nodiscard]] const std::shared_ptr<std::atomic<int64_t>>& compilations() { return compilations_; }
  void count_load() { loads_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] DeviceStats stats() const;

  /// The lock to hold while submitting work. On a device whose arrays can be staged, copying them back would otherwise
  /// undo a write that another thread made to their gaps in the meantime.
  [[nodiscard]] std::unique_lock<std::mutex> lock_submission() {
    return target().has_addresses ? std::unique_lock<std::mutex>() : std::unique_lock(submission_);
  }

  /// What the probes of core/runtime/variants/matrix_units.cpp have found.
  struct ProbedUnits {
    std::mutex mutex;
    ir::MatrixUnits::Types tried = 0;
    ir::MatrixUnits::Types passed = 0;
  };
  ProbedUnits& probed_units() { return probed_units_; }

  /// The capture sink, which is empty unless launches are captured.
  [[nodiscard]] const CaptureSink& capture_sink() const { return capture_sink_; }
  CaptureSink exchange_capture_sink(CaptureSink sink) { return std::exchange(capture_sink_, std::move(sink)); }

 private:
  DeviceState& opened() {
    if (!is_open()) open();
    return *this;
  }
  void open();

  std::string id_;
  DeviceDescription description_;

  std::shared_ptr<std::atomic<int64_t>> compilations_ = std::make_shared<std::atomic<int64_t>>(0);
  std::mutex opening_;
  static constexpr int never = -1;
  int found_in_ = generation();
  std::atomic<int> opened_in_ = never;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Timeline> timeline_;
  std::unique_ptr<MemoryPool> pool_;
  std::unique_ptr<ProgramStore> programs_;
  std::unique_ptr<VariantTable> variants_;
  std::unique_ptr<FailureRouter> failures_;
  std::unique_ptr<CompileService> compiler_;  // last, since its threads use the others
  CaptureSink capture_sink_;
  ProbedUnits probed_units_;

  std::mutex submission_;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> loads_ = 0;
};

}  // namespace isokern::detail
