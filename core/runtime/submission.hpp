// The one way by which work reaches a device: in its place among the queues, or into the graph being recorded.
#pragma once

#include <span>

#include "core/expr/watch.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/sequence.hpp"
#include "core/runtime/timeline.hpp"

namespace isokern::detail {

/// What an Event refers to.
struct EventState {
  DeviceState& device;
  std::shared_ptr<Marker> marker;
  Progress progress;
};

class Submission {
 public:
  /// The work touches `arrays`, which must outlive this. It waits for other queues even on a manual one if `forced`.
  Submission(DeviceState& device, std::span<const ArrayUse> arrays, bool forced = false)
      : device_(device),
        timeline_(device.timeline()),
        lane_(timeline_.current()),
        arrays_(arrays),
        sequence_(Sequence::recording),
        lock_(device.lock_submission()) {
    Watch::note(arrays);
    sequence_ != nullptr ? sequence_->touch(device, arrays) : timeline_.order(lane_, arrays, forced);
  }
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  /// Also after an exception, since some of the work may be under way.
  ~Submission();

  void run(const std::shared_ptr<Program>& program, const Launch& launch) {
    sequence_ != nullptr ? sequence_->add(program, launch) : program->run(*lane_.stream, launch);
  }
  void copy(Place target, Place source, size_t bytes);
  void upload(Place target, const void* source, size_t bytes);
  void download(void* target, Place source, size_t bytes);

  /// Null while recording.
  [[nodiscard]] Stream* stream() const { return sequence_ != nullptr ? nullptr : lane_.stream.get(); }

 private:
  DeviceState& device_;
  Timeline& timeline_;
  Lane& lane_;
  std::span<const ArrayUse> arrays_;
  Sequence* sequence_;
  std::unique_lock<std::mutex> lock_;
};

/// Calls `work`, which makes a Submission with these effects, and has failures follow them.
inline void submit(DeviceState& device, const Effects& effects, Callback<void()> work) {
  if (Sequence::recording == nullptr) return device.failures().submit({&effects, 1}, work);
  work();
  Sequence::recording->add(effects);
}

/// The event after what the calling thread has submitted to `device`. While recording, one that has passed. A wait for
/// it hands out the elements of `read`, if that is given.
Event submitted_so_far(DeviceState& device, const View* read = nullptr);

/// Copies bytes of an allocation to the host, after its writers, and waits.
void read_now(const ViewPtr& view, int64_t offset, void* target, size_t bytes);
/// Copies bytes from the host to an allocation, after its users, and waits. No graph records it.
void write_now(const ViewPtr& view, int64_t offset, const void* source, size_t bytes);

}  // namespace isokern::detail
