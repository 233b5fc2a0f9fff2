// A device's queues, and the order between them. Each submission gets a sequence number from one rising count. An
// allocation remembers its latest numbers on each queue, and a queue remembers what it has waited for, so events are
// made only when needed.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/device/backend.hpp"
#include "core/device/history.hpp"

namespace isokern::detail {

class DeviceState;

/// A queue's state in its Timeline. The slot is reused once the queue is closed.
struct QueueSlot {
  /// An event that is reached once the queue has run all submissions up to the sequence number.
  struct Mark {
    SequenceNumber sequence_number;
    std::shared_ptr<StreamEvent> event;
  };

  size_t number = 0;
  std::shared_ptr<Stream> stream = {};  // null if closed
  bool manual = false;
  /// Whether the stream is the application's. That may destroy it once its work is done, so an event is recorded right
  /// after each submission.
  bool adopted = false;
  bool is_kept = false;  // the adopted stream outlives the queue, and so needs no such events

  SequenceNumber submitted = 0;
  SequenceNumber completed = 0;              // the latest submission that is known to have run
  std::vector<SequenceNumber> awaited = {};  // by queue: its latest submission that this one has waited for
  std::deque<Mark> marks = {};               // the latest few
  ViewPtr scratch = {};                      // see scratch_of_queue; it stays with the slot
};

class Timeline {
 public:
  Timeline(const DeviceState& device, Backend& backend);

  /// The device's own queue.
  QueueSlot& own() { return *own_; }
  /// The queue that the calling thread submits to.
  QueueSlot& current();
  QueueSlot& open(std::unique_ptr<Stream> stream, bool manual, bool adopted);
  /// Sets QueueSlot::is_kept.
  void note_kept(QueueSlot& queue);
  /// Waits for the queue's work, and frees its slot.
  void close(QueueSlot& queue) noexcept;

  /// Makes the queue's next work wait for conflicting work on other queues. A manual queue waits only if `forced`.
  void order(QueueSlot& queue, std::span<const ArrayUse> arrays, bool forced);
  /// Notes work that has just been given to the queue's stream.
  void commit(QueueSlot& queue, std::span<const ArrayUse> arrays);
  /// Records an event after the queue's work so far. The event can be timed.
  std::shared_ptr<StreamEvent> mark(QueueSlot& queue);

  /// Records an event on the current queue, so that other queues can wait for its work so far without waiting for later
  /// work.
  void checkpoint();

  /// The queue's scratch memory. If it has none, `make` gives that.
  ViewPtr scratch(QueueSlot& queue, Callback<ViewPtr()> make);

  /// Waits for all queues.
  void synchronize();
  /// Whether no queue but `queue` still uses the memory. If so, its past uses become ones that no queue may overtake.
  bool hand_over(History& history, const QueueSlot& queue);

 private:
  static QueueSlot::Mark& covering(QueueSlot& queue, SequenceNumber sequence_number);
  static QueueSlot::Mark& remember(QueueSlot& queue, SequenceNumber sequence_number,
                                   std::shared_ptr<StreamEvent> event);
  void finish(QueueSlot& queue);

  const DeviceState& device_;
  bool tracks_;  // false on a synchronous backend, whose work needs no ordering
  // Until a second queue is opened nothing is noted, which keeps a launch cheap. Every further queue first waits for
  // `end_of_unnoted_`, the event after that work.
  std::atomic<bool> has_others_ = false;
  std::unique_ptr<StreamEvent> end_of_unnoted_;

  std::mutex mutex_;  // never held while waiting for the device
  std::deque<QueueSlot> queues_;
  QueueSlot* own_;
  SequenceNumber clock_ = 0;
};

/// What a Queue refers to.
struct QueueState {
  DeviceState& device;
  QueueSlot& queue;
};

}  // namespace isokern::detail
