// Queues, which let work on one device overlap, and events, which mark points in them.
#pragma once

#include <isokern/device.hpp>
#include <memory>

namespace isokern {
namespace detail {
struct EventState;
struct QueueState;
class Timeline;
}  // namespace detail

/// @addtogroup api_queues
/// @{

/// A point in a queue, from Queue::record() or a copy.
class ISOKERN_API Event {
 public:
  /// Makes an event that has already passed, and has no time.
  Event() = default;
  /// @private Wraps an event that the library has recorded.
  explicit Event(std::shared_ptr<const detail::EventState> state) : state_(std::move(state)) {}

  /// Blocks until the work before the event is done. Throws KernelError if a kernel that this thread launched on its
  /// queue has failed, or, for the event of Array::copy_to(), one that wrote the array.
  void wait(Location where = Location::here()) const;
  /// Whether the work before the event is done. It does not block. For the event of Array::copy_to(), it throws the
  /// failure of a kernel that wrote the array.
  [[nodiscard]] bool done(Location where = Location::here()) const;
  /// The time on the device from `start` to this event, in seconds. Waits for both. Throws Error unless a queue
  /// recorded both, and DeviceError if they are of different devices.
  [[nodiscard]] double seconds_since(const Event& start, Location where = Location::here()) const;

 private:
  friend class Queue;
  std::shared_ptr<const detail::EventState> state_;
};

/// How a queue's work is ordered with that of the device's other queues.
enum class Ordering : uint8_t {
  automatic,  ///< work waits for earlier work on other queues if both touch one allocation and either writes it
  manual,     ///< work waits for other queues only through Queue::wait
};

/// A shared handle to a sequence of work on one device. Work on different queues may overlap; UseQueue chooses the one
/// that gets it. On `cpu` and `reference`, work is done when the call that submits it returns.
class ISOKERN_API Queue {
 public:
  /// Makes a new queue on `device`, with a stream of its own.
  explicit Queue(const Device& device, Ordering ordering = Ordering::automatic, Location where = Location::here());
  /// Makes another handle to the same queue.
  Queue(const Queue&) = default;  // a move copies, so no handle is ever empty
  /// Rebinds the handle to another queue.
  Queue& operator=(const Queue&) = default;
  /// Drops the handle. Dropping the last one waits for the queue's work.
  ~Queue() = default;

  /// A queue that submits to the application's own `CUstream`, `hipStream_t` or in-order `cl_command_queue`, which
  /// stays the application's to destroy. On `cpu` and `reference`, `stream` is null.
  static Queue adopt(const Device& device, void* stream, Ordering ordering = Ordering::automatic,
                     Location where = Location::here());
  /// The queue that the calling thread submits to on `device`: that of a UseQueue in scope, else the device's own.
  static Queue current(const Device& device, Location where = Location::here());

  /// The device that runs the queue's work.
  [[nodiscard]] Device device() const;
  /// The driver's stream or command queue; null on `cpu` and `reference`.
  [[nodiscard]] void* native() const;

  /// An event at the end of the work submitted so far. It does not wait. It throws inside isokern::record().
  [[nodiscard]] Event record(Location where = Location::here()) const;
  /// Makes the queue's later work wait for `event`. The host blocks only if the event is of another device.
  void wait(const Event& event, Location where = Location::here()) const;
  /// Blocks until the work submitted so far is done. Throws KernelError if a kernel that this thread launched on the
  /// queue has failed since its last wait.
  void synchronize(Location where = Location::here()) const;

 private:
  friend class UseQueue;
  explicit Queue(std::shared_ptr<const detail::QueueState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::QueueState> state_;
};

/// Sends the calling thread's work on a device to a chosen queue, until the end of the scope.
class ISOKERN_API UseQueue {
 public:
  /// Makes `queue` the calling thread's queue on its device, and that device the default one.
  explicit UseQueue(const Queue& queue);
  UseQueue(const UseQueue&) = delete;
  UseQueue& operator=(const UseQueue&) = delete;
  /// Restores the previous queue and default device.
  ~UseQueue();

 private:
  friend class Queue;
  friend class detail::Timeline;
  /// The calling thread's innermost choice for a device; null if it has made none.
  static const std::shared_ptr<const detail::QueueState>* chosen(const detail::DeviceState& device);

  Queue queue_;
  UseDevice device_;
  const UseQueue* outer_;
};

/// @}

}  // namespace isokern
