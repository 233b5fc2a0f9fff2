// A device's queues, and the order between them. Each submission gets a ticket from one rising count. An allocation
// remembers its latest tickets on each queue, and a queue what it has waited for, so events are made only when needed.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/runtime/backend.hpp"

namespace isokern::detail {

class DeviceState;
class Watch;

using Ticket = uint64_t;

/// The work that has touched an allocation. Its device's Timeline guards it.
struct History {
  struct OnLane {
    size_t lane;
    Ticket used = 0;
    Ticket written = 0;
    Ticket inherited = 0;  // the last use by an earlier owner of the memory
  };

  std::vector<OnLane> lanes;

  // Watch guards these.
  std::atomic<bool> is_watched = false;
  std::unordered_set<Watch*> watches;
  /// The application has the memory's address, so it may write it with no notice.
  std::atomic<bool> is_exposed = false;
};

/// A queue's place in its Timeline. It is reused once the queue is closed.
struct Lane {
  struct Mark {
    Ticket ticket;
    std::shared_ptr<Marker> marker;
  };

  size_t number = 0;
  std::shared_ptr<Stream> stream = {};  // null if closed
  bool manual = false;
  /// The application may destroy the stream once its work is done, so each submission is marked at once.
  bool adopted = false;

  Ticket submitted = 0;
  Ticket completed = 0;              // as far as is known
  std::vector<Ticket> awaited = {};  // for each other lane
  std::deque<Mark> marks = {};       // the latest few
};

class Timeline {
 public:
  Timeline(const DeviceState& device, Backend& backend);

  /// The device's own queue.
  Lane& own() { return *own_; }
  /// The one that the calling thread submits to.
  Lane& current();
  Lane& open(std::unique_ptr<Stream> stream, bool manual, bool adopted);
  /// Waits for the lane's work.
  void close(Lane& lane) noexcept;

  /// Makes the lane's next work wait for conflicting work on others. A manual lane does only if `forced`.
  void order(Lane& lane, std::span<const ArrayUse> arrays, bool forced);
  /// Notes work that has just been given to the lane's stream.
  void commit(Lane& lane, std::span<const ArrayUse> arrays);
  /// A marker after the lane's work so far, which can be timed.
  std::shared_ptr<Marker> mark(Lane& lane);

  /// Lets other lanes wait for the current one's work so far, and no more.
  void checkpoint();

  /// Waits for all lanes.
  void synchronize();
  /// Whether no lane but `lane` still uses the memory. If so, its past uses become ones that no lane may overtake.
  bool hand_over(History& history, const Lane& lane);

 private:
  static Lane::Mark& covering(Lane& lane, Ticket ticket);
  static Lane::Mark& remember(Lane& lane, Ticket ticket, std::shared_ptr<Marker> marker);
  void finish(Lane& lane);

  const DeviceState& device_;
  bool tracks_;  // not where work is done by the time it is submitted
  // Until a second queue is opened nothing is noted, which keeps a launch cheap. All others then start after that
  // point.
  std::atomic<bool> has_others_ = false;
  std::unique_ptr<Marker> end_of_unnoted_;

  std::mutex mutex_;  // never held while waiting for the device
  std::deque<Lane> lanes_;
  Lane* own_;
  Ticket clock_ = 0;
};

/// What a Queue refers to.
struct QueueState {
  DeviceState& device;
  Lane& lane;
};

}  // namespace isokern::detail
