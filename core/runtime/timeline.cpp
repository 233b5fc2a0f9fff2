#include "core/runtime/timeline.hpp"

#include <algorithm>
#include <isokern/error.hpp>
#include <isokern/queue.hpp>

#include "core/array/view.hpp"

namespace isokern::detail {
namespace {

constexpr size_t kept_marks = 16;

}  // namespace

Timeline::Timeline(const DeviceState& device, Backend& backend)
    : device_(device),
      tracks_(!backend.is_synchronous()),
      own_(&lanes_.emplace_back(Lane{0, backend.create_stream()})) {}

Lane& Timeline::current() {
  if (!has_others_.load(std::memory_order_relaxed)) return *own_;
  const auto* const chosen = UseQueue::chosen(device_);
  return chosen != nullptr ? (*chosen)->lane : *own_;
}

Lane& Timeline::open(std::unique_ptr<Stream> stream, bool manual, bool adopted) {
  const std::scoped_lock lock(mutex_);
  has_others_ = true;
  if (end_of_unnoted_ == nullptr) end_of_unnoted_ = own_->stream->mark(false);
  if (!end_of_unnoted_->is_reached()) stream->await(*end_of_unnoted_);

  const auto closed = std::ranges::find_if(lanes_, [](const Lane& lane) { return lane.stream == nullptr; });
  Lane& lane = closed != lanes_.end() ? *closed : lanes_.emplace_back(Lane{lanes_.size()});
  lane.stream = std::move(stream);
  lane.manual = manual;
  lane.adopted = adopted;
  return lane;
}

void Timeline::close(Lane& lane) noexcept {
  try {
    finish(lane);
  } catch (const Error&) {
    // A failed device runs nothing any more, and its next use reports the failure.
  }
  const std::scoped_lock lock(mutex_);
  lane = {.number = lane.number, .submitted = lane.submitted, .completed = lane.submitted};
}

Lane::Mark& Timeline::remember(Lane& lane, Ticket ticket, std::shared_ptr<Marker> marker) {
  if (lane.marks.size() == kept_marks) lane.marks.pop_front();
  return lane.marks.emplace_back(Lane::Mark{ticket, std::move(marker)});
}

Lane::Mark& Timeline::covering(Lane& lane, Ticket ticket) {
  const auto known = std::ranges::find_if(lane.marks, [&](const Lane::Mark& mark) { return mark.ticket >= ticket; });
  return known != lane.marks.end() ? *known : remember(lane, lane.submitted, lane.stream->mark(false));
}

void Timeline::order(Lane& lane, std::span<const ArrayUse> arrays, bool forced) {
  if (!tracks_ || !has_others_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  lane.awaited.resize(lanes_.size());
  for (const ArrayUse& array : arrays) {
    if (array.view->history == nullptr) continue;
    for (const History::OnLane& use : array.view->history->lanes) {
      const Ticket conflict = lane.manual && !forced ? 0 : array.written ? use.used : use.written;
      const Ticket needed = std::max(conflict, use.inherited);
      Lane& other = lanes_[use.lane];
      if (&other == &lane || needed <= other.completed || needed <= lane.awaited[use.lane]) continue;
      const Lane::Mark& mark = covering(other, needed);
      lane.stream->await(*mark.marker);
      lane.awaited[use.lane] = mark.ticket;
    }
  }
}

void Timeline::commit(Lane& lane, std::span<const ArrayUse> arrays) {
  if (!tracks_ || !has_others_) return;
  const std::scoped_lock lock(mutex_);
  const Ticket ticket = clock_ + 1;
  if (lane.adopted) remember(lane, ticket, lane.stream->mark(false));
  lane.submitted = clock_ = ticket;
  for (const ArrayUse& array : arrays) {
    if (array.view->history == nullptr) continue;
    std::vector<History::OnLane>& uses = array.view->history->lanes;
    const auto known = std::ranges::find(uses, lane.number, &History::OnLane::lane);
    History::OnLane& use = known != uses.end() ? *known : uses.emplace_back(History::OnLane{lane.number});
    use.used = ticket;
    if (array.written) use.written = ticket;
  }
}

std::shared_ptr<Marker> Timeline::mark(Lane& lane) {
  const std::scoped_lock lock(mutex_);
  return remember(lane, lane.submitted, lane.stream->mark(true)).marker;
}

void Timeline::checkpoint() {
  if (!tracks_ || !has_others_) return;
  Lane& lane = current();
  const std::scoped_lock lock(mutex_);
  covering(lane, lane.submitted);
}

void Timeline::finish(Lane& lane) {
  std::unique_lock lock(mutex_);
  const Ticket ticket = lane.submitted;
  const std::shared_ptr<Stream> stream = lane.adopted ? nullptr : lane.stream;
  const std::shared_ptr<Marker> marker =
      lane.adopted && ticket > lane.completed ? covering(lane, ticket).marker : nullptr;
  lock.unlock();
  if (stream != nullptr) stream->synchronize();
  if (marker != nullptr) marker->wait();
  lock.lock();
  lane.completed = std::max(lane.completed, ticket);
}

void Timeline::synchronize() {
  for (size_t k = 0; tracks_; ++k) {
    std::unique_lock lock(mutex_);
    if (k == lanes_.size()) return;
    Lane& lane = lanes_[k];
    lock.unlock();
    finish(lane);
  }
}

bool Timeline::hand_over(History& history, const Lane& lane) {
  if (!tracks_ || !has_others_) return true;
  const std::scoped_lock lock(mutex_);
  for (const History::OnLane& use : history.lanes) {
    Lane& other = lanes_[use.lane];
    if (&other == &lane || use.used <= other.completed) continue;
    const Lane::Mark& mark = covering(other, use.used);
    if (!mark.marker->is_reached()) return false;
    other.completed = mark.ticket;
  }
  for (History::OnLane& use : history.lanes) use.inherited = use.used;
  return true;
}

}  // namespace isokern::detail
