#include "bench/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/sweep/job.hpp"

namespace isokern::bench {

std::vector<Workload> sweep_workloads(uint64_t seed, bool quick) {
  std::vector<Workload> all;
  for (const sweep::Call& call : sweep::draw_calls(seed, quick)) {
    all.push_back({fmt::format("sweep/{:03}/{}/{}", all.size(), call.family, call.function),
                   [call](const Device& device, Baseline& /*baseline*/, bool /*quick*/) {
                     Match match = prepare_call(call, device);
                     match.is_double = sweep::epsilon_of(call.type) == 0x1p-52;
                     return match;
                   },
                   Workload::Drawn{call.description(), call.json()}});
  }
  return all;
}

std::string summarize_sweep(const Results& results, const std::string& device) {
  std::vector<Result> own;
  std::ranges::copy_if(results.all, std::back_inserter(own),
                       [&](const Result& result) { return result.device == device && result.has("share"); });
  const auto doubted = std::ranges::count(results.all, device, &Result::device) - std::ssize(own);
  std::string text =
      doubted == 0 ? "" : fmt::format("\n{}: {} calls are in doubt, and have no share.\n", device, doubted);
  if (own.empty()) return text;
  std::ranges::stable_sort(own, {}, [](const Result& result) { return result["share"]; });
  double logarithms = 0;
  for (const Result& result : own) logarithms += std::log(result["share"]);
  text += fmt::format("\n{}: over {} calls, the geometric mean of the shares is {:.1f}%. The worst:\n", device,
                      own.size(), 100 * std::exp(logarithms / static_cast<double>(own.size())));
  own.resize(std::min<size_t>(own.size(), 10));
  for (const Result& result : own)
    text += fmt::format("  {:>5.1f}%  {:<32} {}\n", 100 * result["share"], result.workload, result.baseline);
  return text;
}

}  // namespace isokern::bench
