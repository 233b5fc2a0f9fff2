#include "core/device/timeline.hpp"

#include <algorithm>
#include <isokern/error.hpp>
#include <isokern/queue.hpp>

#include "core/device/view.hpp"

namespace isokern::detail {
namespace {

constexpr size_t kept_marks = 16;

}  // namespace

Timeline::Timeline(const DeviceState& device, Backend& backend)
    : device_(device),
      tracks_(!backend.is_synchronous()),
      own_(&queues_.emplace_back(QueueSlot{0, backend.create_stream()})) {}

QueueSlot& Timeline::current() {
  if (!has_others_.load(std::memory_order_relaxed)) return *own_;
  const auto* const chosen = UseQueue::chosen(device_);
  return chosen != nullptr ? (*chosen)->queue : *own_;
}

QueueSlot& Timeline::open(std::unique_ptr<Stream> stream, bool manual, bool adopted) {
  const std::scoped_lock lock(mutex_);
  has_others_ = true;
  if (end_of_unnoted_ == nullptr) end_of_unnoted_ = own_->stream->mark(false);
  if (!end_of_unnoted_->is_reached()) stream->await(*end_of_unnoted_);

  const auto closed = std::ranges::find_if(queues_, [](const QueueSlot& queue) { return queue.stream == nullptr; });
  QueueSlot& queue = closed != queues_.end() ? *closed : queues_.emplace_back(QueueSlot{queues_.size()});
  queue.stream = std::move(stream);
  queue.manual = manual;
  queue.adopted = adopted;
  return queue;
}

void Timeline::note_kept(QueueSlot& queue) {
  const std::scoped_lock lock(mutex_);
  queue.is_kept = true;
}

void Timeline::close(QueueSlot& queue) noexcept {
  try {
    finish(queue);
  } catch (const Error&) {
    // A failed device runs nothing any more, and its next use reports the failure.
  }
  const std::scoped_lock lock(mutex_);
  queue = {
      .number = queue.number, .submitted = queue.submitted, .completed = queue.submitted, .scratch = queue.scratch};
}

QueueSlot::Mark& Timeline::remember(QueueSlot& queue, SequenceNumber sequence_number,
                                    std::shared_ptr<StreamEvent> event) {
  if (queue.marks.size() == kept_marks) queue.marks.pop_front();
  return queue.marks.emplace_back(QueueSlot::Mark{sequence_number, std::move(event)});
}

QueueSlot::Mark& Timeline::covering(QueueSlot& queue, SequenceNumber sequence_number) {
  const auto known = std::ranges::find_if(
      queue.marks, [&](const QueueSlot::Mark& mark) { return mark.sequence_number >= sequence_number; });
  return known != queue.marks.end() ? *known : remember(queue, queue.submitted, queue.stream->mark(false));
}

void Timeline::order(QueueSlot& queue, std::span<const ArrayUse> arrays, bool forced) {
  if (!tracks_ || !has_others_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  queue.awaited.resize(queues_.size());
  for (const ArrayUse& array : arrays) {
    if (array.view->history == nullptr) continue;
    for (const History::OnQueue& use : array.view->history->queues) {
      const SequenceNumber conflict = queue.manual && !forced ? 0 : array.written ? use.used : use.written;
      const SequenceNumber needed = std::max(conflict, use.inherited);
      QueueSlot& other = queues_[use.queue];
      if (&other == &queue || needed <= other.completed || needed <= queue.awaited[use.queue]) continue;
      const QueueSlot::Mark& mark = covering(other, needed);
      queue.stream->await(*mark.event);
      queue.awaited[use.queue] = mark.sequence_number;
    }
  }
}

void Timeline::commit(QueueSlot& queue, std::span<const ArrayUse> arrays) {
  if (!tracks_ || !has_others_) return;
  const std::scoped_lock lock(mutex_);
  const SequenceNumber sequence_number = clock_ + 1;
  if (queue.adopted && !queue.is_kept) remember(queue, sequence_number, queue.stream->mark(false));
  queue.submitted = clock_ = sequence_number;
  for (const ArrayUse& array : arrays) {
    if (array.view->history == nullptr) continue;
    std::vector<History::OnQueue>& uses = array.view->history->queues;
    const auto known = std::ranges::find(uses, queue.number, &History::OnQueue::queue);
    History::OnQueue& use = known != uses.end() ? *known : uses.emplace_back(History::OnQueue{queue.number});
    use.used = sequence_number;
    if (array.written) use.written = sequence_number;
  }
}

std::shared_ptr<StreamEvent> Timeline::mark(QueueSlot& queue) {
  const std::scoped_lock lock(mutex_);
  return remember(queue, queue.submitted, queue.stream->mark(true)).event;
}

ViewPtr Timeline::scratch(QueueSlot& queue, Callback<ViewPtr()> make) {
  std::unique_lock lock(mutex_);
  if (queue.scratch != nullptr) return queue.scratch;
  lock.unlock();
  const ViewPtr made = make();
  lock.lock();
  return queue.scratch != nullptr ? queue.scratch : queue.scratch = made;
}

void Timeline::checkpoint() {
  if (!tracks_ || !has_others_) return;
  QueueSlot& queue = current();
  const std::scoped_lock lock(mutex_);
  covering(queue, queue.submitted);
}

void Timeline::finish(QueueSlot& queue) {
  std::unique_lock lock(mutex_);
  const SequenceNumber sequence_number = queue.submitted;
  const std::shared_ptr<Stream> stream = queue.adopted ? nullptr : queue.stream;
  const std::shared_ptr<StreamEvent> event =
      queue.adopted && sequence_number > queue.completed ? covering(queue, sequence_number).event : nullptr;
  lock.unlock();
  if (stream != nullptr) stream->synchronize();
  if (event != nullptr) event->wait();
  lock.lock();
  queue.completed = std::max(queue.completed, sequence_number);
}

void Timeline::synchronize() {
  for (size_t k = 0; tracks_; ++k) {
    std::unique_lock lock(mutex_);
    if (k == queues_.size()) return;
    QueueSlot& queue = queues_[k];
    lock.unlock();
    finish(queue);
  }
}

bool Timeline::hand_over(History& history, const QueueSlot& queue) {
  if (!tracks_ || !has_others_) return true;
  const std::scoped_lock lock(mutex_);
  for (const History::OnQueue& use : history.queues) {
    QueueSlot& other = queues_[use.queue];
    if (&other == &queue || use.used <= other.completed) continue;
    const QueueSlot::Mark& mark = covering(other, use.used);
    if (!mark.event->is_reached()) return false;
    other.completed = mark.sequence_number;
  }
  for (History::OnQueue& use : history.queues) use.inherited = use.used;
  return true;
}

}  // namespace isokern::detail
