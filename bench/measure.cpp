#include "bench/measure.hpp"
#include "core/device/device_state.hpp"
#include "core/runtime/store/compile_service.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace isokern::bench {

Contest::Contest(const Match& match, double batch_seconds) : ours_(admit(match.ours, batch_seconds)) {
  double best = INFINITY;
  for (const Entrant& rival : match.rivals) {
    const Timed timed = admit(rival, batch_seconds);
    const double seconds = std::min(timed.seconds(), timed.seconds());
    if (seconds < best) native_ = timed;
    best = std::min(best, seconds);
  }
}

Contest::Timed Contest::admit(const Entrant& entrant, double batch_seconds) {
  entrant.out.fill(NAN);
  Timed timed{&entrant, 1};
  timed.first_seconds = timed.seconds();
  try {
    entrant.check();
  } catch (const Error& error) {
    throw Error(entrant.name + ' ' + error.what());
  }
  entrant.out.device().state().compiler().wait_for_all();  // a faster variant may still be compiling
  while (timed.seconds() * static_cast<double>(timed.batch) < batch_seconds / 2) timed.batch *= 2;
  return timed;
}

Contest::Sample Contest::sample() {
  if (native_.entrant == nullptr) return {ours_.seconds(), 0};
  Sample result{};
  if (ours_first_) result.ours = ours_.settled_seconds();
  result.native = native_.settled_seconds();
  if (!ours_first_) result.ours = ours_.settled_seconds();
  ours_first_ = !ours_first_;
  return result;
}

double Contest::Timed::seconds() const {
  const Device device = entrant->out.device();
  device.synchronize();
  const Queue queue = Queue::current(device);
  const auto host_start = std::chrono::steady_clock::now();
  const Event start = queue.record();
  entrant->submit(batch);
  const double on_device = queue.record().seconds_since(start);
  const std::chrono::duration<double> on_host = std::chrono::steady_clock::now() - host_start;
  // A driver with no clock gives all events one time.
  return (on_device > 0 ? on_device : on_host.count()) / static_cast<double>(batch) / entrant->work;
}

double Contest::Timed::settled_seconds() const {
  // The other entrant's idle threads spin for a while, and would take cores from this one.
  if (entrant->out.device().info().kind == DeviceKind::cpu) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  entrant->submit((batch + 1) / 2);
  return seconds();
}

}  // namespace isokern::bench
