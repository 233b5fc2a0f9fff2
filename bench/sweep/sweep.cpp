#include "bench/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/measure.hpp"
#include "bench/sweep/job.hpp"

namespace isokern::bench {
namespace {

double least_seconds(const std::function<void()>& once, const Device& device) {
  const Match match{{"isokern", repeated(once), empty<float>(1, device), [] {}}, {}, 0};
  Contest contest(match, Contest::short_batch);
  return std::min({contest.sample().ours, contest.sample().ours, contest.sample().ours});
}

/// The rate of independent chains of `fma` in registers.
template <class T>
double measure_flops(const Device& device) {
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
  return 2.0 * chains * unrolled * steps * static_cast<double>(out.size()) / least_seconds(run, device);
}

}  // namespace

std::vector<Workload> sweep_workloads(uint64_t seed, bool quick) {
  std::vector<Workload> all;
  for (const sweep::Call& call : sweep::draw_calls(seed, quick)) {
    all.push_back(
        {fmt::format("sweep/{:03}/{}/{}", all.size(), call.family, call.function),
         [call](const Device& device, Baseline& /*baseline*/, bool /*quick*/) { return prepare_call(call, device); },
         Workload::Drawn{call.description(), call.json(), sweep::epsilon_of(call.type) == 0x1p-52}});
  }
  return all;
}

Ceilings Ceilings::measure(const Device& device, double copy_rate) {
  const Array<float> one = empty<float>(1, device);
  return {copy_rate * 1e9, least_seconds([=] { one.fill(0); }, device), measure_flops<float>(device),
          device.info().fp64 ? measure_flops<double>(device) : 0};
}

double Ceilings::seconds_for(const Match& match, bool is_double) const {
  return std::max(
      {launch_seconds, match.bytes / bytes_per_second, match.flops / (is_double ? double_flops : float_flops)});
}

std::string summarize_sweep(const Results& results, const std::string& device) {
  std::vector<Result> own;
  std::ranges::copy_if(results.all, std::back_inserter(own),
                       [&](const Result& result) { return result.device == device; });
  if (own.empty()) return "";
  std::ranges::stable_sort(own, {}, [](const Result& result) { return result["share"]; });
  double logarithms = 0;
  for (const Result& result : own) logarithms += std::log(result["share"]);
  std::string text = fmt::format("\n{}: over {} calls, the geometric mean of the shares is {:.1f}%. The worst:\n",
                                 device, own.size(), 100 * std::exp(logarithms / static_cast<double>(own.size())));
  own.resize(std::min<size_t>(own.size(), 10));
  for (const Result& result : own)
    text += fmt::format("  {:>5.1f}%  {:<32} {}\n", 100 * result["share"], result.workload, result.baseline);
  return text;
}

}  // namespace isokern::bench
