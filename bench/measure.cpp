#include "bench/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <thread>

namespace isokern::bench {
namespace {

/// A batch lasts about this long, so that waiting for the device once is a negligible part of it.
constexpr double batch_seconds = 0.02;

int floor_log2(int64_t n) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) - 1; }

int log_count(Size size, const DeviceInfo& info, bool quick) {
  if (size == Size::tiny) return 8;
  const bool on_cpu = info.kind != DeviceKind::gpu;
  if (size != Size::memory && on_cpu) return 15 + floor_log2(info.compute_units);  // 256 KiB a core
  const int fitting = floor_log2(std::min(info.memory_bytes / 6, info.max_allocation_bytes) / 4);
  return std::min(fitting, (on_cpu ? 26 : 28) - (quick || size == Size::compute ? 2 : 0));
}

}  // namespace

Contest::Contest(const Workload& workload, const Device& device, Baseline& baseline, bool quick)
    : workload_(workload),
      device_(device),
      arrays_(make_arrays(log_count(workload.size, device.info(), quick), workload.rank, device)),
      ours_([this](int64_t times) {
        for (int64_t k = 0; k < times; ++k) workload_.run(arrays_);
      }) {
  check(ours_, "isokern");
  while (time(ours_, batch_) * static_cast<double>(batch_) < batch_seconds / 2) batch_ *= 2;

  const Operands operands{arrays_.out.data(), arrays_.x.data(), arrays_.y.data(), arrays_.scalar, arrays_.out.size()};
  double best = INFINITY;
  for (const Submit& tuning : baseline.tunings(workload.baseline, operands)) {
    check(tuning, "the baseline");
    const double seconds = std::min(time(tuning, batch_), time(tuning, batch_));
    if (seconds < best) native_ = tuning;
    best = std::min(best, seconds);
  }
  if (!native_) throw DeviceError("the baseline has no group size that suits " + device.id());
}

Contest::Sample Contest::sample() {
  Sample result{};
  if (ours_first_) result.ours = settle_and_time(ours_);
  result.native = settle_and_time(native_);
  if (!ours_first_) result.ours = settle_and_time(ours_);
  ours_first_ = !ours_first_;
  return result;
}

double Contest::time(const Submit& submit, int64_t times) const {
  device_.synchronize();
  const auto start = std::chrono::steady_clock::now();
  submit(times);
  device_.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / static_cast<double>(times);
}

double Contest::settle_and_time(const Submit& submit) const {
  // Idle threads of the other side spin for a while, and would take cores from this one.
  if (device_.info().kind == DeviceKind::cpu) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  submit((batch_ + 1) / 2);
  return time(submit, batch_);
}

/// Checks about a thousand elements, from the last one down, in an output that is poisoned first.
void Contest::check(const Submit& submit, const char* who) const {
  arrays_.out.fill(NAN);
  submit(1);
  const int64_t count = arrays_.out.size();
  const auto some = [&](const Array<float>& array) {
    return array.reshape(count).slice(0, -1, INT64_MIN, -(count / 1000 | 1)).to_vector();
  };
  const std::vector<float> out = some(arrays_.out);
  const std::vector<float> x = some(arrays_.x);
  const std::vector<float> y = some(arrays_.y);
  for (size_t k = 0; k < out.size(); ++k) {
    const double expected = workload_.expected(x[k], y[k], arrays_.scalar);
    if (std::abs(out[k] - expected) <= 1e-5 * (1 + std::abs(expected))) continue;
    throw Error(fmt::format("{} gave {} where {} is right", who, out[k], expected));
  }
}

}  // namespace isokern::bench
