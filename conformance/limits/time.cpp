// Long work and long pauses: each kind of wait must last until the work is done, and the device's clock must agree with
// the host's. Every check is a bound that holds however busy the machine is.
#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "conformance/limits/limits.hpp"

namespace isokern::conformance {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A counter on the device that slow launches raise. The launches are many and short, which no watchdog stops.
class SlowCounter {
 public:
  SlowCounter() {
    raise(1);
    std::ignore = read();
    // The quickest of a few trials is the least disturbed.
    for (int trial = 0; trial < 3; ++trial) {
      const Clock::time_point start = Clock::now();
      raise(2);
      std::ignore = read();
      launch_time_ = std::min(launch_time_, Seconds(Clock::now() - start) / 2);
    }
  }

  void raise(int64_t launches) {
    for (int64_t k = 0; k < launches; ++k, ++submitted_) {
      launch(items,
             [&](const Index& i) {
               Val<uint32_t> odd = 1;
               for (const Int step : range(param(60000))) odd = odd * odd + 2 * cast<uint32_t>(step + i);
               counts_[i] += cast<int32_t>(select(odd != 0, 1, 0));
             },
             {.name = "conform", .specialize = Specialize::always});
    }
  }
  /// Submits work that takes about this long.
  void raise(Seconds time) { raise(std::clamp<int64_t>(std::llround(time / launch_time_), 1, 10000)); }

  [[nodiscard]] const Array<int32_t>& counts() const { return counts_; }
  [[nodiscard]] int32_t submitted() const { return submitted_; }
  [[nodiscard]] int32_t read() const { return counts_.to_vector().back(); }

  static constexpr int64_t items = 32;

 private:
  Array<int32_t> counts_ = Probe::filled<int32_t>(items, 0);
  int32_t submitted_ = 0;
  Seconds launch_time_ = Seconds::max();
};

void require_all(Probe& probe, const SlowCounter& counter, int32_t seen, const std::string& wait) {
  probe.require(seen == counter.submitted(),
                fmt::format("after {}, the count of launches was {}, not {}", wait, seen, counter.submitted()),
                symptom::too_early);
}

/// A download to pinned memory follows slow work, and the host looks at that memory as soon as `wait` returns.
void host_waits(Probe& probe, const std::string& name, const std::function<void(const Event&)>& wait) {
  SlowCounter counter;
  const Pinned<int32_t> seen = pinned<int32_t>(SlowCounter::items);
  for (const double seconds : {0.02, 0.15, 1.2}) {
    counter.raise(Seconds(seconds));
    seen[0] = 0;
    wait(counter.counts().copy_to(seen));
    require_all(probe, counter, seen[0], name);
    counter.raise(Seconds(0.02));
    require_all(probe, counter, counter.read(), "a download to plain memory");
  }
}

void poll(const Event& event) {
  while (!event.done()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

/// Slow work on one queue is followed by each kind of work that reads its result, on the queue `hops` events further.
/// The queues between the two do nothing but wait and record.
void queue_waits(Probe& probe, size_t hops) {
  SlowCounter counter;
  const Array<int32_t> seen = Probe::filled<int32_t>(SlowCounter::items);
  const Pinned<int32_t> on_host = pinned<int32_t>(1 << 18);
  const Array<int32_t> staged = empty<int32_t>(on_host.size());
  const std::span first_few(on_host.data(), SlowCounter::items);
  const std::array<std::pair<const char*, std::function<void()>>, 3> readers{{
      {"a kernel", [&] { probe.launch(seen.shape(), [&](const Index& i) { seen[i] = counter.counts()[i]; }); }},
      {"a copy", [&] { seen.copy_from(counter.counts()); }},
      {"a download, and an upload of that",
       [&] {
         counter.counts().copy_to(first_few);
         staged.copy_from(on_host);
         seen.copy_from(staged.slice(0, 0, SlowCounter::items));
       }},
  }};
  readers[0].second();
  const std::vector<Queue> queues =
      tabulate(static_cast<int64_t>(hops + 1), [](int64_t) { return Queue(device(), Ordering::manual); });
  for (const double seconds : {0.02, 0.15}) {
    for (const auto& [name, read] : readers) {
      device().synchronize();
      {
        const UseQueue use(queues.front());
        counter.raise(Seconds(seconds));
      }
      for (size_t k = 0; k < hops; ++k) queues[k + 1].wait(queues[k].record());
      const UseQueue use(queues.back());
      read();
      require_all(probe, counter, seen.to_vector().back(), fmt::format("a chain of {} events and {}", hops, name));
    }
  }
}

/// An interval on the device's clock, and the bounds that the host's clock puts on it.
struct Interval {
  double on_device;
  double least;
  double most;

  [[nodiscard]] std::string in_words(const char* what) const {
    return fmt::format("the events around {} are {:.6g} s apart, but by the host's clock {:.6g} to {:.6g} s", what,
                       on_device, least, most);
  }
};

/// Times `work` between two events. A kernel comes before each, since a driver may give an event its kernel's time.
Interval timed(const std::function<void()>& work) {
  const Array<int32_t> word = empty<int32_t>(1);
  const Queue queue = Queue::current(device());
  word.fill(0);
  queue.synchronize();

  const Clock::time_point before = Clock::now();
  word.fill(0);
  const Event start = queue.record();
  std::ignore = start.seconds_since(start);
  const Clock::time_point started = Clock::now();
  work();
  Clock::time_point unfinished = Clock::now();
  word.fill(0);
  const Event stop = queue.record();
  for (Clock::time_point now = Clock::now(); !stop.done(); now = Clock::now()) {
    unfinished = now;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  const double on_device = stop.seconds_since(start);
  return {on_device, Seconds(unfinished - started).count(), Seconds(Clock::now() - before).count()};
}

/// Checks an interval, which may be off by 1% and a millisecond. The host learns late that an event is done if a thread
/// of the driver's has to wait for a core, so only an interval that is too short five times is a fault.
void check_interval(Probe& probe, const char* what, const std::function<void()>& work) {
  for (int attempt = 1; !probe.fault(); ++attempt) {
    const Interval interval = timed(work);
    probe.require(interval.on_device <= 1.01 * interval.most + 1e-3, interval.in_words(what), symptom::wrong_time);
    if (interval.on_device >= 0.99 * interval.least - 1e-3) return;
    probe.require(attempt < 5, interval.in_words(what), symptom::wrong_time);
    probe.still_alive();
  }
}

void check_pause(Probe& probe, double seconds) {
  check_interval(probe, "a pause", [=] { std::this_thread::sleep_for(Seconds(seconds)); });
}

void clock_rate(Probe& probe) {
  for (const double seconds : {0.005, 0.07, 0.3}) check_pause(probe, seconds);
  SlowCounter counter;
  check_interval(probe, "slow kernels", [&] { counter.raise(Seconds(0.2)); });
}

}  // namespace

void add_time_limits(Cases& cases) {
  const auto add_wait = [&](const char* name, const char* words, const std::function<void(const Event&)>& wait) {
    cases.push_back(limit_case(std::string("waits/") + name, [=](Probe& probe) { host_waits(probe, words, wait); }));
  };
  add_wait("synchronize", "Device::synchronize", [](const Event&) { device().synchronize(); });
  add_wait("event", "Event::wait", [](const Event& event) { event.wait(); });
  add_wait("polling", "Event::done has returned true", poll);
  for (const size_t hops : {0U, 1U, 3U})
    cases.push_back(
        limit_case("waits/chain-of-" + std::to_string(hops), [hops](Probe& probe) { queue_waits(probe, hops); }));
  cases.push_back(limit_case("clock/rate", clock_rate));
  // A count of nanoseconds in 32 bits wraps round within this pause.
  cases.push_back(limit_case("clock/wrap", [](Probe& probe) { check_pause(probe, 4.4); }));
}

}  // namespace isokern::conformance
