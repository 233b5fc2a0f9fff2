#include "bench/roofline.hpp"

#include <algorithm>

#include "bench/measure.hpp"

namespace isokern::bench {
namespace {

/// The best time of any entrant in any sample. Notes in `roofline` if the measurement is in doubt.
double least_seconds(const Match& match, Roofline& roofline) {
  Measurement times = measure(match, {3, 0.01});
  // Scatter does not spoil the best of the times.
  if (times.doubt != Doubt::none && times.doubt != Doubt::unsteady) roofline.doubt = times.doubt;
  times.ours.insert(times.ours.end(), times.native.begin(), times.native.end());
  return std::ranges::min(times.ours);
}

Match match_of(const std::function<void()>& once, const Device& device) {
  return {{"isokern", repeated(once), empty<float>(1, device), [] {}}, {}, 0};
}

/// The rate of independent chains of `fma` in registers.
template <class T>
double measure_flops(const Device& device, Roofline& roofline) {
  constexpr int chains = 12;
  constexpr int unrolled = 4;
  constexpr int steps = 256;
  const Array<T> out = zeros<T>(int64_t{device.info().compute_units} * 4096, device);
  const auto run = [=] {
    launch(out.shape(), [&](const Index& i) {
      const Val<T> x = out[i];
      std::array<Val<T>, chains> sums;
      for (int k = 0; k < chains; ++k) sums[static_cast<size_t>(k)] = x * T(k + 2);
      for ([[maybe_unused]] const Int step : range(steps)) {
        for (size_t k = 0; k < size_t{unrolled} * chains; ++k) sums[k % chains] = fma(x, x, sums[k % chains]);
      }
      for (const Val<T>& sum : sums) out[i] += sum;
    });
  };
  return 2.0 * chains * unrolled * steps * static_cast<double>(out.size()) /
         least_seconds(match_of(run, device), roofline);
}

}  // namespace

Roofline measure_roofline(const Device& device, Baseline& baseline, bool quick) {
  Roofline roofline;
  const Match copy = copies(device, baseline, quick);
  roofline.bytes_per_second = copy.bytes / least_seconds(copy, roofline);
  const Array<float> one = empty<float>(1, device);
  roofline.launch_seconds = least_seconds(match_of([=] { one.fill(0); }, device), roofline);
  roofline.float_flops = measure_flops<float>(device, roofline);
  roofline.double_flops = device.info().fp64 ? measure_flops<double>(device, roofline) : 0;
  return roofline;
}

}  // namespace isokern::bench
