#include "core/profile/timers.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <thread>

namespace isokern::profile {
namespace {

using detail::steady_nanoseconds;
using detail::Stream;
using detail::StreamEvent;

class EventTimer final : public detail::WorkTimer {
 public:
  explicit EventTimer(detail::Backend& backend) : stream_(backend.create_stream()), origin_(stream_->mark(true)) {
    origin_->wait();
    origin_time_ = steady_nanoseconds();
  }

  void time(Stream& stream, uint64_t id, detail::Callback<void()> submit) override {
    Pending pending{id, stream.mark(true), nullptr};
    submit();
    pending.end = stream.mark(true);
    const std::scoped_lock lock(mutex_);
    pending_.push_back(std::move(pending));
  }

  std::vector<Interval> collect(bool all) override {
    const auto nanoseconds = [](double seconds) { return static_cast<int64_t>(seconds * 1e9); };
    const std::scoped_lock lock(mutex_);
    std::vector<Interval> intervals;
    for (; !pending_.empty() && (all || pending_.front().end->is_reached()); pending_.pop_front()) {
      const auto& [id, start, end] = pending_.front();
      end->wait();
      intervals.push_back(
          {id, origin_time_ + nanoseconds(start->seconds_since(*origin_)), nanoseconds(end->seconds_since(*start))});
    }
    return intervals;
  }

 private:
  struct Pending {
    uint64_t id;
    std::unique_ptr<StreamEvent> start;
    std::unique_ptr<StreamEvent> end;
  };

  std::unique_ptr<Stream> stream_;
  std::unique_ptr<StreamEvent> origin_;
  int64_t origin_time_ = 0;
  std::mutex mutex_;
  std::deque<Pending> pending_;
};

/// Copies the first `bytes` of `memory` to the next. A device on the host takes all its cores for that.
void copy_half(detail::DeviceState& device, Stream& stream, void* memory, int64_t bytes) {
  const int parts = device.backend().is_synchronous() ? device.info().compute_units : 1;
  const int64_t each = bytes / parts;
  const auto copy = [&](int part) {
    stream.copy({memory, bytes + part * each}, {memory, part * each}, static_cast<size_t>(each));
  };
  std::vector<std::jthread> others;
  for (int part = 1; part < parts; ++part) others.emplace_back(copy, part);
  copy(0);
  stream.synchronize();
}

}  // namespace

std::unique_ptr<detail::WorkTimer> make_timer(detail::DeviceState& device) {
  std::unique_ptr<detail::WorkTimer> own = device.backend().make_timer();
  return own != nullptr ? std::move(own) : std::make_unique<EventTimer>(device.backend());
}

double measure_copy_rate(detail::DeviceState& device) {
  if (device.is_interpreter()) return 0;
  const DeviceInfo& info = device.info();
  const int64_t bytes = std::min({int64_t{info.kind == DeviceKind::gpu ? 1024 : 128} << 20, info.memory_bytes / 16,
                                  info.max_allocation_bytes / 2});
  detail::Backend& backend = device.backend();
  const std::shared_ptr<void> memory(backend.allocate(static_cast<size_t>(2 * bytes)), [&](void* block) {
    if (block != nullptr) backend.release(block);
  });
  if (memory == nullptr) return 0;
  // Pages that were never written would all be read from one page of zeros.
  if (backend.is_synchronous()) std::memset(memory.get(), 1, static_cast<size_t>(bytes));
  const std::unique_ptr<Stream> stream = backend.create_stream();
  int64_t best = INT64_MAX;
  for (int repetition = 0; repetition < 4; ++repetition) {
    const int64_t start = steady_nanoseconds();
    copy_half(device, *stream, memory.get(), bytes);
    best = std::min(best, steady_nanoseconds() - start);
  }
  return 2 * static_cast<double>(bytes) / static_cast<double>(best);
}

}  // namespace isokern::profile
