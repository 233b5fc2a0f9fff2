// Reports each failure of a kernel to the threads that it concerns: to any that reads what the kernel wrote, or data
// computed from that, at every read; and once to the thread that launched the kernel.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "core/device/device_state.hpp"
#include "core/runtime/queues/report_log.hpp"
#include "core/runtime/queues/taint.hpp"

namespace isokern::detail {

/// What one launch or copy does with its arrays.
struct Effects {
  std::span<const ArrayUse> arrays;
  std::span<const proof::Footprint> footprints;  // one for each of those arrays except the log
  LaunchNote note = {};                          // it has a text if the work writes to the log
  bool downloads = false;
  std::shared_ptr<Outcome> inherited = {};  // for a copy from another device: see FailureRouter::inherit
};

/// The work that a wait covers: what was submitted to one queue, or to all, before a point in time.
struct Progress {
  static constexpr size_t all_queues = SIZE_MAX;

  size_t queue;
  uint64_t serial;
  Outcomes read = {};  // the outcomes that the elements given to the waiting thread depend on
  std::shared_ptr<const ReportLog::Head> head = {};  // of the log, as that work left it; see FailureRouter::peek
};

/// What an Event refers to.
struct EventState {
  DeviceState& device;
  std::shared_ptr<StreamEvent> event;
  Progress progress;
};

class FailureRouter {
 public:
  explicit FailureRouter(DeviceState& device) : device_(device), log_(device) {}
  FailureRouter(const FailureRouter&) = delete;
  FailureRouter& operator=(const FailureRouter&) = delete;
  ~FailureRouter();

  ReportLog& log() { return log_; }
  /// Whether no work may have failed that a wait could still report.
  [[nodiscard]] bool is_idle() const { return is_idle_; }

  /// Whether work that writes no log can be submitted without this router: it can neither fail nor inherit a failure.
  [[nodiscard]] bool has_nothing_to_follow() const { return is_idle_ && !device_.is_interpreter(); }

  /// Calls `work`, which submits launches or copies with these effects to the calling thread's queue. On a synchronous
  /// backend, it then throws their failure.
  void submit(std::span<const Effects> effects, Callback<void()> work);

  /// An outcome that fails if what `source` has read does. That is an event of another device, which the calling
  /// thread's next submission to this device waits for.
  std::shared_ptr<Outcome> inherit(EventState source);

  /// The work that a wait for `queue` will cover. It must be called before the wait begins. `read` is the array that
  /// the wait is for, if any.
  Progress progress(size_t queue, const View* read = nullptr);
  /// Lets `conclude` do without a second wait, for the log. Call it just before the wait for the queue's own stream.
  void peek(Progress& progress, Stream& stream);
  /// Ends the wait that `progress` was taken for. It prints what kernels have printed, and throws KernelError for a
  /// failure behind what was read, or else for one of the calling thread's that has not been reported to it yet.
  void conclude(const Progress& progress);

  /// Notes that a wait has ended, and reports nothing.
  void note_completed(const Progress& progress);
  /// At exit: prints the lines and the failures that no wait has reported.
  void flush();

 private:
  bool must_drain_before(std::span<const Effects> effects);
  /// Adds the outcomes of submitted work and propagates its taint. Returns how many outcomes are then pending.
  size_t track(std::span<const Effects> effects, const std::shared_ptr<Failure>& failure);
  /// A new pending outcome, of the calling thread's latest submission.
  const std::shared_ptr<Outcome>& add();
  /// With no `wait`, it settles all outcomes.
  void collect_reports(const Progress* wait);
  /// Asks other devices for the inherited outcomes that the wait depends on; with no `wait`, for all.
  void settle_inherited(const Progress* wait);
  /// Waits for an event of this device, and returns the failure behind what it has read, if any.
  std::shared_ptr<Failure> failure_behind(const EventState& event);
  void settle(const ReportLog::Messages& messages);
  [[nodiscard]] bool is_completed(const Outcome& outcome) const;
  void update_idleness();

  DeviceState& device_;
  ReportLog log_;
  std::atomic<bool> is_idle_ = true;
  std::atomic<uint64_t> serial_ = 0;
  std::once_flag registered_;  // for the handler that flushes the router at exit

  // These locks are taken in this order.
  std::mutex reading_;         // held while the log is read
  std::mutex turnstile_;       // so that launches cannot starve a drain
  std::shared_mutex writing_;  // shared while a launch that writes to the log is submitted
  std::mutex mutex_;           // for what follows; never held while waiting for the device

  Outcomes pending_;                      // in the order of submission, so each comes after its sources
  std::set<uint32_t> printing_;           // the numbers of the pending launches that print
  std::map<size_t, uint64_t> completed_;  // by queue, the serial below which all has run
  std::deque<std::pair<std::shared_ptr<Outcome>, std::shared_ptr<const EventState>>>
      inherited_;  // unsettled, by serial
  Taint taint_;
  std::map<uint64_t, std::vector<std::shared_ptr<Failure>>> owed_;  // by thread: failures not yet reported to it
  Outcomes sources_;                                                // reused by `track`
};

}  // namespace isokern::detail
