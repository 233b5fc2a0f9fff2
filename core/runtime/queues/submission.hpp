// The one way by which work reaches a device: onto the current queue, ordered against the other queues, or into the
// command graph that is being recorded.
#pragma once

#include <span>

#include "core/device/device_state.hpp"
#include "core/device/history.hpp"
#include "core/device/memory_pool.hpp"
#include "core/device/timeline.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/queues/command_graph.hpp"

namespace isokern::detail {

/// The scope in which one launch or copy is submitted.
class Submission {
 public:
  /// The work touches `arrays`, which must outlive this. It waits for other queues even on a manual one if `forced`.
  Submission(DeviceState& device, std::span<const ArrayUse> arrays, bool forced = false)
      : device_(device),
        timeline_(device.timeline()),
        queue_(timeline_.current()),
        arrays_(arrays),
        graph_(CommandGraph::recording),
        lock_(device.lock_submission()) {
    ++count;
    WriteWatch::note(arrays);
    graph_ != nullptr ? graph_->touch(device, arrays) : timeline_.order(queue_, arrays, forced);
  }
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  /// Commits the work to the timeline, even after an exception, since some of it may be under way.
  ~Submission();

  /// Runs `owner->get()`, a Program, which a graph keeps alive through its owner.
  template <class Owner>
  void run(const std::shared_ptr<Owner>& owner, const Launch& launch) {
    run(owner, owner->get(), launch);
  }
  template <class Owner>
  void run(const std::shared_ptr<Owner>& owner, Program& program, const Launch& launch) {
    if (graph_ != nullptr) return graph_->add({owner, &program}, launch);
    profile::on_device(device_, queue_, {launch.bytes, &program}, [&] { program.run(*queue_.stream, launch); });
  }
  void copy(DevicePointer target, DevicePointer source, size_t bytes);
  void upload(DevicePointer target, const void* source, size_t bytes);
  void download(void* target, DevicePointer source, size_t bytes);

  /// The queue's stream; null while a command graph is being recorded.
  [[nodiscard]] Stream* stream() const { return graph_ != nullptr ? nullptr : queue_.stream.get(); }

  /// How many submissions the calling thread has made, with each read_now and write_now.
  __attribute__((tls_model("initial-exec"))) static inline thread_local uint64_t count = 0;

 private:
  /// Submits a copy, or adds it to the graph.
  template <class Copy>
  void add_copy(const char* name, size_t bytes, const Copy& copy);

  DeviceState& device_;
  Timeline& timeline_;
  QueueSlot& queue_;
  std::span<const ArrayUse> arrays_;
  CommandGraph* graph_;
  std::unique_lock<std::mutex> lock_;
};

/// Calls `work`, which makes a Submission with these effects, and tells the FailureRouter or the recording graph of
/// them.
inline void submit(DeviceState& device, const Effects& effects, Callback<void()> work) {
  if (CommandGraph::recording == nullptr) return device.failures().submit({&effects, 1}, work);
  work();
  CommandGraph::recording->add(effects);
}

/// The event after what the calling thread has submitted to `device`; while a graph is being recorded, an event that
/// has already passed. If `read` is given, a wait for the event reports the failures behind its elements.
Event submitted_so_far(DeviceState& device, const View* read = nullptr);

/// `scratch_words` zeros of 64 bits, for one kernel of the calling thread that leaves them as it found them. See
/// Geometry::is_scratch. Null if the kernel must bring its own, since the queue cannot keep any.
ViewPtr scratch_of_queue(DeviceState& device);
inline constexpr int64_t scratch_words = 8192;

/// Copies bytes of an allocation to the host, after its writers, and waits.
void read_now(const ViewPtr& view, int64_t offset, void* target, size_t bytes);
/// Copies bytes from the host to an allocation, after its users, and waits. No graph records it.
void write_now(const ViewPtr& view, int64_t offset, const void* source, size_t bytes);

}  // namespace isokern::detail
