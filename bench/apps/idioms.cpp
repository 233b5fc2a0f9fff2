// Small things that many applications do: reading a sum on the host, counting values into bins, and adding to slots.
#include <memory>
#include <numeric>

#include "bench/apps/apps.hpp"

namespace isokern::bench::apps {
namespace {
namespace idioms {

// `sum_alone` is for one block or one thread, and needs no memset.
constexpr const char* sum_source = R"c(
KERNEL(sum_together, const float* __restrict__ x, float* result) {
  float total = 0;
  EACH_REDUCING(i, + : total) total += x[i];
  ADD_TOTAL(result, total);
}
KERNEL(sum_alone, const float* __restrict__ x, float* result) {
  float total = 0;
#if GPU
  EACH_REDUCING(i, + : total) total += x[i];
  total = reduce_block(total, Add());
  if (threadIdx.x == 0) *result = total;
#else
  OMP(simd reduction(+ : total))
  for (int i = 0; i < n; ++i) total += x[i];
  *result = total;
#endif
}
)c";

Match prepare_sum_item(const Device& device, Baseline& baseline, bool /*quick*/) {
  constexpr int count = 10000;
  const Array<float> x = noise(count, 1, device);
  const auto version = [&](std::function<float()> total) {
    const auto result = std::make_shared<float>(NAN);
    const auto verify = [x, result] {
      const std::vector<float> values = x.to_vector();
      require_within("the sum", *result, std::accumulate(values.begin(), values.end(), 0.0), 0.01);
      return std::vector<double>();
    };
    return Version{[=] { *result = total(); }, verify};
  };
  Versions versions(device, version([x] { return sum(x).item(); }), 0);
  if (Twin* const twin = baseline.twin(sum_source, Math::exact)) {
    const Array<float> own = x.copy();
    for (const bool alone : {false, true}) {
      const Array<float> result = zeros<float>(1, device);
      const TwinKernel geometry = alone ? TwinKernel{"sum_alone", 1024, 1} : TwinKernel{"sum_together", 256};
      const auto total = [own, result, alone, clear = twin->zeroing(result),
                          kernel = twin->kernel(geometry, own, result), read = twin->reading(result)] {
        if (!alone) clear();
        kernel(count);
        return read();
      };
      versions.add_twin(baseline, *twin, version(total));
    }
  }
  return versions.match(4.0 * count);
}

constexpr const char* histogram_source = R"c(
KERNEL(histogram, const int* __restrict__ values, int* bins) {
#if GPU
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  EACH_REDUCING(i, + : own) atomicAdd(own + values[i], 1);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
#else
  OMP(parallel for num_threads(THREADS) reduction(+ : bins[:256]))
  for (int i = 0; i < n; ++i) ++bins[values[i]];
#endif
}
)c";

std::vector<double> verify_histogram(const Array<int>& values, const Array<int>& bins) {
  std::array<int, 256> expected{};
  for (const int value : values.to_vector()) ++expected.at(size_t(value));
  const std::vector<int> got = bins.to_vector();
  for (size_t k = 0; k < got.size(); ++k) require_within("a bin", got[k], expected[k], 0);
  return {};
}

Match prepare_histogram(const Device& device, Baseline& baseline, bool quick) {
  const int count = size_for(device, quick, 1 << 26, 1 << 22, 1 << 16);
  const Array<int> values = cast<int>(256 * random::uniform<float>(count, 1, device));
  const Array<int> bins = zeros<int>(256, device);
  const auto run = [=] {
    bins.fill(0);
    launch(count, [&](const Index& i) { atomic_add(bins[values[i]], 1); });
  };
  Versions versions(device, {run, [=] { return verify_histogram(values, bins); }}, 0);
  if (Twin* const twin = baseline.twin(histogram_source, Math::exact)) {
    const Array<int> own_values = values.copy();
    const Array<int> own_bins = zeros_like(bins);
    const TwinKernel geometry{"histogram", 256, 8 * device.info().compute_units};
    const auto run_twin = [count, clear = twin->zeroing(own_bins),
                           kernel = twin->kernel(geometry, own_values, own_bins)] {
      clear();
      kernel(count);
    };
    versions.add_twin(baseline, *twin, {run_twin, [=] { return verify_histogram(own_values, own_bins); }});
  }
  return versions.match(4.0 * count);
}

/// An Accumulator, from clearing it to its result. Its baseline is the same launch with atomic_add.
template <class T>
Match prepare_tally(bool has_many_slots, const Device& device, Baseline& /*baseline*/, bool quick) {
  if (!device.info().atomics64 || (sizeof(T) == 8 && !device.info().fp64)) return {};
  const int count = size_for(device, quick, 1 << 26, 1 << 22, 1 << 16);
  const int slots = has_many_slots ? count / 64 : 16;
  const Array<int> places = cast<int>(slots * random::uniform<float>(count, 1, device));
  const Array<T> terms = random::normal<T>(count, 2, device);
  const auto version = [&](std::function<Array<T>()> add_up) {
    const auto sums = std::make_shared<Array<T>>();
    const auto verify = [=] {
      std::vector<double> expected(static_cast<size_t>(slots));
      const std::vector<int> at = places.to_vector();
      const std::vector<T> values = terms.to_vector(), got = sums->to_vector();
      for (size_t k = 0; k < at.size(); ++k) expected.at(size_t(at[k])) += values[k];
      for (size_t k = 0; k < got.size(); ++k) require_within("a sum", got[k], expected[k], 1e-5 * count / slots);
      return std::vector<double>();
    };
    return Version{[=] { *sums = add_up(); }, verify};
  };
  const auto exactly = [=] {
    const Accumulator<T> sums(slots, device);
    launch(count, [&](const Index& i) { sums.add(places[i], terms[i]); });
    return sums.result();
  };
  const auto by_atomics = [=] {
    Array<T> sums = zeros<T>(slots, device);
    launch(count, [&](const Index& i) { atomic_add(sums[places[i]], terms[i]); });
    return sums;
  };
  Versions versions(device, version(exactly), 0);
  versions.add_rival("atomic_add", version(by_atomics));
  return versions.match((4.0 + sizeof(T)) * count);
}

}  // namespace idioms
}  // namespace

void add_idioms(std::vector<Workload>& all) {
  all.push_back({"library/sum_item", idioms::prepare_sum_item});
  all.push_back({"library/histogram", idioms::prepare_histogram});
  for (const bool many : {true, false}) {
    const std::string name = many ? "library/accumulator/many" : "library/accumulator/few";
    all.push_back({name + "/f32", std::bind_front(idioms::prepare_tally<float>, many)});
    all.push_back({name + "/f64", std::bind_front(idioms::prepare_tally<double>, many)});
  }
}

}  // namespace isokern::bench::apps
