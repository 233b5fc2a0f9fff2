// A device's queues, and the order between them. Each submission gets a sequence_number from one rising count. An
// allocation remembers its latest numbers on each queue, and a queue what it has waited for, so events are made only
// when needed.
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

/// A queue's place in its Timeline. It is reused once the queue is closed.
struct QueueSlot {
  struct Mark {
    SequenceNumber sequence_number;
    std::shared_ptr<StreamEvent> event;
  };

  size_t number = 0;
  std::shared_ptr<Stream> stream = {};  // null if closed
  bool manual = false;
  /// The application may destroy the stream once its work is done, so each submission is marked at once.
  bool adopted = false;

  SequenceNumber submitted = 0;
  SequenceNumber completed = 0;              // as far as is known
  std::vector<SequenceNumber> awaited = {};  // for each other queue
  std::deque<Mark> marks = {};               // the latest few
};

class Timeline {
 public:
  Timeline(const DeviceState& device, Backend& backend);

  /// The device's own queue.
  QueueSlot& own() { return *own_; }
  /// The one that the calling thread submits to.
  QueueSlot& current();
  QueueSlot& open(std::unique_ptr<Stream> stream, bool manual, bool adopted);
  /// Waits for the queue's work.
  void close(QueueSlot& queue) noexcept;

  /// Makes the queue's next work wait for conflicting work on others. A manual queue does only if `forced`.
  void order(QueueSlot& queue, std::span<const ArrayUse> arrays, bool forced);
  /// Notes work that has just been given to the queue's stream.
  void commit(QueueSlot& queue, std::span<const ArrayUse> arrays);
  /// A event after the queue's work so far, which can be timed.
  std::shared_ptr<StreamEvent> mark(QueueSlot& queue);

  /// Lets other queues wait for the current one's work so far, and no more.
  void checkpoint();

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
  bool tracks_;  // not where work is done by the time it is submitted
  // Until a second queue is opened nothing is noted, which keeps a launch cheap. All others then start after that
  // point.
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
