#include <isokern/queue.hpp>
#include <utility>

#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern {
namespace {

using detail::at_line;
using detail::DeviceState;
using detail::QueueState;

__attribute__((tls_model("initial-exec"))) thread_local const UseQueue* innermost = nullptr;

std::shared_ptr<const QueueState> open(DeviceState& device, std::unique_ptr<detail::Stream> stream, Ordering ordering,
                                       bool adopted) {
  detail::QueueSlot& queue = device.timeline().open(std::move(stream), ordering == Ordering::manual, adopted);
  return {new QueueState{device, queue}, [](const QueueState* state) {
            if (!state->device.is_inherited()) {
              const detail::Progress progress = state->device.failures().progress(state->queue.number);
              state->device.timeline().close(state->queue);
              state->device.failures().note_completed(progress);
            }
            delete state;
          }};
}

}  // namespace

void Event::wait(Location where) const {
  detail::require_waitable("Event::wait()", where);
  if (state_ == nullptr) return;
  const profile::Span span(profile::Kind::wait, "wait", where);
  at_line(where, "wait", [&] {
    state_->device.refuse_inherited();
    state_->event->wait();
    state_->device.failures().conclude(state_->progress);
  });
}

bool Event::done(Location where) const {
  return state_ == nullptr || at_line(where, "done", [&] {
           state_->device.refuse_inherited();
           if (!state_->event->is_reached()) return false;
           if (!state_->progress.read.empty()) state_->device.failures().conclude(state_->progress);
           return true;
         });
}

double Event::seconds_since(const Event& start, Location where) const {
  if (state_ == nullptr || start.state_ == nullptr) {
    detail::fail<Error>(
        where, "seconds_since: an event has no time, since no queue recorded it; take both from Queue::record()");
  }
  if (&state_->device != &start.state_->device) {
    detail::fail<DeviceError>(where,
                              "seconds_since: expected events of one device, got {} and {}, whose clocks are apart",
                              state_->device.id(), start.state_->device.id());
  }
  start.wait(where);
  wait(where);
  return at_line(where, "seconds_since", [&] { return state_->event->seconds_since(*start.state_->event); });
}

Queue::Queue(const Device& device, Ordering ordering, Location where)
    : state_(at_line(where, "Queue",
                     [&] { return open(device.state(), device.state().backend().create_stream(), ordering, false); })) {
}

Queue Queue::adopt(const Device& device, void* stream, Ordering ordering, Location where) {
  return Queue(at_line(where, "adopt", [&] {
    return open(device.state(), device.state().backend().adopt_stream(stream), ordering, true);
  }));
}

Queue Queue::current(const Device& device, Location where) {
  if (const auto* const chosen = UseQueue::chosen(device.state())) return Queue(*chosen);
  detail::QueueSlot& own = *at_line(where, "Queue::current", [&] { return &device.state().timeline().own(); });
  return Queue(std::make_shared<const QueueState>(QueueState{device.state(), own}));
}

Device Queue::device() const { return Device(state_->device); }
void* Queue::native() const { return state_->queue.stream->native(); }

Event Queue::record(Location where) const {
  detail::require_waitable("Queue::record()", where);
  const UseQueue use(*this);
  return at_line(where, "record", [&] { return detail::submitted_so_far(state_->device); });
}

void Queue::wait(const Event& event, Location where) const {
  if (event.state_ == nullptr) return;
  detail::require_waitable("Queue::wait()", where);
  if (&event.state_->device != &state_->device) return event.wait(where);
  at_line(where, "wait", [&] {
    state_->device.refuse_inherited();
    state_->queue.stream->await(*event.state_->event);
  });
}

void Queue::synchronize(Location where) const {
  detail::require_waitable("synchronize()", where);
  const profile::Span span(profile::Kind::wait, "wait", where);
  at_line(where, "synchronize", [&] {
    state_->device.refuse_inherited();
    detail::Progress progress = state_->device.failures().progress(state_->queue.number);
    state_->device.failures().peek(progress, *state_->queue.stream);
    state_->queue.stream->synchronize();
    state_->device.failures().conclude(progress);
  });
}

UseQueue::UseQueue(const Queue& queue)
    : queue_(queue), device_(queue.device()), outer_(std::exchange(innermost, this)) {}

UseQueue::~UseQueue() { innermost = outer_; }

const std::shared_ptr<const QueueState>* UseQueue::chosen(const DeviceState& device) {
  for (const UseQueue* use = innermost; use != nullptr; use = use->outer_) {
    if (&use->queue_.state_->device == &device) return &use->queue_.state_;
  }
  return nullptr;
}

}  // namespace isokern
