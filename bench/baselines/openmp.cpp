#include "backends/cpu/compiler.hpp"
#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

constexpr const char* source = R"(
float expf(float);
#define KERNEL(name) \
  void baseline_##name(float* restrict out, const float* restrict x, const float* restrict y, float s, long n, int threads)

KERNEL(fill) {
#pragma omp parallel for num_threads(threads)
  for (long i = 0; i < n; ++i) out[i] = s;
}
KERNEL(triad) {
#pragma omp parallel for num_threads(threads)
  for (long i = 0; i < n; ++i) out[i] = x[i] + s * y[i];
}
KERNEL(exp) {
#pragma omp parallel for num_threads(threads)
  for (long i = 0; i < n; ++i) out[i] = expf(x[i]) - s;
}
KERNEL(small) { baseline_triad(out, x, y, s, n, threads); }
)";

class OpenMpBaseline final : public Baseline {
 public:
  explicit OpenMpBaseline(int threads) : threads_(threads) {}

  [[nodiscard]] const char* name() const override { return "OpenMP"; }

  std::vector<Submit> tunings(const std::string& kernel, const Operands& on) override {
    // Never closed, since OpenMP's threads would be left without their code.
    static const auto* const library = cpu::compile(source, {"-O3", "-march=native", "-fopenmp", "-lm"}).release();
    auto* function = library->function<void(float*, const float*, const float*, float, int64_t, int)>(
        ("baseline_" + kernel).c_str());
    return {[function, on, threads = threads_](int64_t times) {
      for (int64_t k = 0; k < times; ++k) function(on.out, on.x, on.y, on.scalar, on.count, threads);
    }};
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Baseline> make_openmp_baseline(const Device& device) {
  return std::make_unique<OpenMpBaseline>(device.info().compute_units);
}

}  // namespace isokern::bench
