#include "bench/measure.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/device/device_state.hpp"
#include "core/runtime/store/compile_service.hpp"

namespace isokern::bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Finds how much of this process's cores other work has taken since the watch was made.
class CoreWatch {
 public:
  /// The kernel counts in ticks of 10 ms, so a shorter watch shows little.
  static constexpr double least_seconds = 0.12;

  CoreWatch() {
    sched_getaffinity(0, sizeof cores_, &cores_);
    before_ = foreign_seconds();
  }

  [[nodiscard]] double seconds() const { return seconds_since(start_); }

  /// Whether other work has left fewer cores than `needed`, by a quarter of a core or more.
  [[nodiscard]] bool has_lacked(int needed) const {
    const int count = CPU_COUNT(&cores_);
    const double rounding = tick_ * std::sqrt(2 * count);
    return (foreign_seconds() - before_ - rounding) / seconds() > std::max(count - needed, 0) + 0.25;
  }

 private:
  /// The time for which the cores have been busy, or lent to another virtual machine, less that of this process.
  [[nodiscard]] double foreign_seconds() const {
    double ticks = 0;
    std::ifstream stat("/proc/stat");
    for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
      std::istringstream fields(line.substr(3));
      size_t core = 0;
      if (line[3] == ' ' || !(fields >> core) || !CPU_ISSET(core, &cores_)) continue;
      std::array<double, 8> times{};  // user, nice, system, idle, iowait, irq, softirq, steal
      for (double& time : times) fields >> time;
      ticks += times[0] + times[1] + times[2] + times[5] + times[6] + times[7];
    }
    return ticks * tick_ - static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  }

  cpu_set_t cores_{};
  double tick_ = 1 / static_cast<double>(sysconf(_SC_CLK_TCK));
  Clock::time_point start_ = Clock::now();
  double before_;
};

/// An entrant that has been checked, with the size of its batches.
class Timer {
 public:
  Timer(const Entrant& entrant, double batch_seconds) : entrant_(&entrant), device_(entrant.out.device()) {
    entrant.out.fill(NAN);
    first_seconds_ = seconds();
    try {
      entrant.check();
    } catch (const Error& error) {
      throw Error(entrant.name + ' ' + error.what());
    }
    device_.state().compiler().wait_for_all();  // a faster variant may still be compiling
    for (;; batch_ *= 2) {
      const Clock::time_point start = Clock::now();
      // Restoring an entrant's arrays may take far longer than its runs.
      if (seconds() * static_cast<double>(batch_) >= batch_seconds / 2 ||
          (entrant.restore && seconds_since(start) > batch_seconds))
        break;
    }
    intervals_ = implausible_ = 0;
  }

  /// The time of one run, from one batch.
  double seconds() {
    double total = 0;
    for (int64_t k = 0; k < (entrant_->restore ? batch_ : 1); ++k) total += interval(entrant_->restore ? 1 : batch_);
    return total / static_cast<double>(batch_) / entrant_->work;
  }

  /// Likewise, after another entrant has run.
  double settled_seconds() {
    // The other entrant's idle threads spin for a while, and would take cores from this one.
    if (device_.info().kind == DeviceKind::cpu) std::this_thread::sleep_for(std::chrono::milliseconds(30));
    entrant_->submit((batch_ + 1) / 2);
    return seconds();
  }

  [[nodiscard]] const std::string& name() const { return entrant_->name; }
  [[nodiscard]] double first_seconds() const { return first_seconds_; }
  [[nodiscard]] bool has_wrong_clock() const { return 2 * implausible_ > intervals_; }

 private:
  /// The time of `runs` runs by the device's clock, or by the host's if that is not plausible.
  double interval(int64_t runs) {
    if (entrant_->restore) entrant_->restore();
    device_.synchronize();
    const Queue queue = Queue::current(device_);
    const Clock::time_point host_start = Clock::now();
    const Event start = queue.record();
    entrant_->submit(runs);
    const double on_device = queue.record().seconds_since(start);
    const double on_host = seconds_since(host_start);
    ++intervals_;
    if (is_plausible(on_device, on_host)) return on_device;
    ++implausible_;
    return on_host;
  }

  const Entrant* entrant_;
  Device device_;
  int64_t batch_ = 1;
  double first_seconds_ = 0;
  int64_t intervals_ = 0;
  int64_t implausible_ = 0;
};

std::optional<Timer> fastest_rival(const Match& match, const Method& method) {
  std::optional<Timer> fastest;
  double best = INFINITY;
  for (const Entrant& rival : match.rivals) {
    Timer timer(rival, method.batch_seconds);
    const double seconds = std::min(timer.seconds(), timer.seconds());
    if (seconds < best) fastest = timer;
    best = std::min(best, seconds);
  }
  return fastest;
}

Measurement measure_once(const Match& match, const Method& method) {
  Timer ours(match.ours, method.batch_seconds);
  std::optional<Timer> native = fastest_rival(match, method);
  Measurement result{.baseline = native ? native->name() : "", .first_seconds = ours.first_seconds()};
  const DeviceInfo info = match.ours.out.device().info();
  const bool on_host = info.kind == DeviceKind::cpu;
  const CoreWatch watch;
  // The two run back to back, and take turns to be first, so that both meet the same state of the machine.
  for (int k = 0; k < method.samples || (on_host && watch.seconds() < CoreWatch::least_seconds); ++k) {
    if (native && k % 2 == 1) result.native.push_back(native->settled_seconds());
    result.ours.push_back(native ? ours.settled_seconds() : ours.seconds());
    if (native && k % 2 == 0) result.native.push_back(native->settled_seconds());
  }
  result.doubt = watch.has_lacked(on_host ? info.compute_units : 1)                ? Doubt::busy_cores
                 : ours.has_wrong_clock() || (native && native->has_wrong_clock()) ? Doubt::wrong_clock
                 : is_unsteady(result.ours) || is_unsteady(result.native)          ? Doubt::unsteady
                                                                                   : Doubt::none;
  return result;
}

}  // namespace

Measurement measure(const Match& match, const Method& method) {
  Measurement result = measure_once(match, method);
  while (result.doubt != Doubt::none && result.attempts < 3) {
    Measurement again = measure_once(match, method);
    again.first_seconds = result.first_seconds;
    again.attempts = result.attempts + 1;
    result = std::move(again);
  }
  return result;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::lround(share * static_cast<double>(values.size() - 1)))];
}

bool is_unsteady(const std::vector<double>& times) {
  // A baseline that collapses in most samples is steady between its quartiles, but far from its best.
  return !times.empty() && (quantile(times, 0.75) - quantile(times, 0.25) > 0.3 * quantile(times, 0.5) ||
                            quantile(times, 0.5) > 3 * quantile(times, 0));
}

bool is_plausible(double on_device, double on_host) {
  return on_device > 0 && on_device <= 1.05 * on_host + 1e-5 && on_device >= on_host / 2 - 1e-3;
}

}  // namespace isokern::bench
