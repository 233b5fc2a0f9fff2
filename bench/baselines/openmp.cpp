// The native baseline for `cpu`: C loops with OpenMP, compiled by the system's compiler.
#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"
#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

constexpr const char* head = R"(float expf(float), logf(float), sinf(float), tanhf(float), powf(float, float);
void baseline(float* restrict out, const float* restrict x, const float* restrict y, float s, long n, int threads) {
)";

constexpr const char* elementwise_head = R"(const float *xs = x, *ys = y;
#pragma omp parallel for num_threads(threads)
for (long i = 0; i < n; ++i) {
  float v = xs[i], y = ys[i];
)";

class OpenMpBaseline final : public Baseline {
 public:
  explicit OpenMpBaseline(int threads) : threads_(threads) {}

  [[nodiscard]] const char* name() const override { return "OpenMP"; }

  std::vector<Submit> tunings(const Native& kernel, const Operands& on) override {
    return {loops(elementwise_head + kernel.statements + "out[i] = v; }", on)};
  }

  Submit loops(const std::string& statements, const Operands& on) override {
    const auto library =
        detail::load_library(cpu::compile(head + statements + '}', {"-O3", "-march=native", "-fopenmp", "-lm"}));
    library->keep_open();  // unloading it would leave OpenMP's threads without their code
    auto* function = library->function<void(float*, const float*, const float*, float, int64_t, int)>("baseline");
    return [function, on, threads = threads_](int64_t times) {
      for (int64_t k = 0; k < times; ++k) function(on.out, on.x, on.y, on.scalar, on.count, threads);
    };
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Baseline> make_openmp_baseline(const Device& device) {
  return std::make_unique<OpenMpBaseline>(device.info().compute_units);
}

}  // namespace isokern::bench
