// What is remembered about each allocation: the work that has touched it, and who wants to know when it is written.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "core/device/view.hpp"

namespace isokern::detail {

class WriteWatch;

/// The number of a submission, from one rising count for each device.
using SequenceNumber = uint64_t;

/// The work that has touched an allocation. The mutex of its device's Timeline guards `queues`.
struct History {
  /// The latest submissions to one queue that have used and written the allocation.
  struct OnQueue {
    size_t queue;
    SequenceNumber used = 0;
    SequenceNumber written = 0;
    SequenceNumber inherited = 0;  // the last use by an earlier owner of the memory
  };

  std::vector<OnQueue> queues;

  // The watches on this allocation, and whether there are any. WriteWatch::mutex guards their list.
  std::atomic<bool> is_watched = false;
  WriteWatch* first_watch = nullptr;
  /// The application has the memory's address, so it may write it with no notice.
  std::atomic<bool> is_exposed = false;
  /// The memory is wrapped, but its owner leaves it alone until `is_exposed` is set: see ForeignMemory::is_lent.
  bool is_lent = false;
};

/// Whether the application can write the view's memory with no notice: it is wrapped, or data() has given its address.
inline bool is_exposed(const View& view) {
  return view.history != nullptr &&
         ((view.is_wrapped && !view.history->is_lent) || view.history->is_exposed.load(std::memory_order_relaxed));
}

/// Notices when isokern writes any element of a view. It is the base of Watch, in core/array.
class WriteWatch {
 public:
  WriteWatch(const WriteWatch&) = delete;
  WriteWatch& operator=(const WriteWatch&) = delete;

  /// Marks the watches that a submission writes to. It must be called with the arrays of each submission.
  static void note(std::span<const ArrayUse> arrays) {
    for (const ArrayUse& array : arrays) {
      if (array.written && array.view->history != nullptr &&
          array.view->history->is_watched.load(std::memory_order_relaxed)) [[unlikely]]
        note_write(*array.view);
    }
  }

 protected:
  explicit WriteWatch(ViewPtr view) : view_(std::move(view)) {}
  ~WriteWatch() = default;

  // Between attach() and detach(), the watch is listed in its History, where other threads can see it.
  void attach() {
    if (view_->history == nullptr) return;
    const std::scoped_lock lock(mutex);
    History& history = *view_->history;
    next_ = std::exchange(history.first_watch, this);
    if (next_ != nullptr) next_->previous_ = this;
    history.is_watched.store(true, std::memory_order_relaxed);
  }
  void detach() {
    if (view_->history == nullptr) return;
    const std::scoped_lock lock(mutex);
    History& history = *view_->history;
    (previous_ != nullptr ? previous_->next_ : history.first_watch) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
    history.is_watched.store(history.first_watch != nullptr, std::memory_order_relaxed);
  }

  static inline std::mutex mutex;  // for the watches of every History

  ViewPtr view_;
  std::atomic<bool> changed_ = false;
  WriteWatch* previous_ = nullptr;
  WriteWatch* next_ = nullptr;

 private:
  __attribute__((noinline)) static void note_write(const View& written) {
    const std::scoped_lock lock(mutex);
    for (WriteWatch* watch = written.history->first_watch; watch != nullptr; watch = watch->next_) {
      if (may_overlap(written, *watch->view_)) watch->changed_.store(true, std::memory_order_relaxed);
    }
  }
};

}  // namespace isokern::detail
