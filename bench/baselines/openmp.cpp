// The native baseline for `cpu`: C loops with OpenMP, compiled by the system's compiler.
#include <cstring>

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

constexpr const char* openmp_twin_head = R"c(#include <math.h>
#include <string.h>
#define GPU 0
#define LANES 32
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define OMP(...) PRAGMA(omp __VA_ARGS__)
#define KERNEL(name, ...) void name(int n, __VA_ARGS__)
#define FUNCTION static inline __attribute__((always_inline))
#define EACH(i) OMP(parallel for num_threads(THREADS)) for (int i = 0; i < n; ++i)
#define EACH_SIMD(i) OMP(parallel for simd num_threads(THREADS)) for (int i = 0; i < n; ++i)
#define EACH_BATCH(i) OMP(parallel for num_threads(THREADS)) for (int i = 0; i < n; i += LANES)
#define EACH_LANE(k) OMP(simd) for (int k = 0; k < LANES; ++k)
#define EACH_CELL(row, x, width) OMP(parallel for num_threads(THREADS)) for (int row = 0; row < n / (width); ++row) \
  OMP(simd) for (int x = 0; x < (width); ++x)
#define EACH_REDUCING(i, ...) \
  OMP(parallel for simd num_threads(THREADS) reduction(__VA_ARGS__)) for (int i = 0; i < n; ++i)
#define ATOMIC_ADD(to, v) do { OMP(atomic) *(to) += (v); } while (0)
#define FETCH_ADD(to, v) __atomic_fetch_add(to, v, __ATOMIC_RELAXED)
#define CAS __sync_val_compare_and_swap
FUNCTION float MIN(float a, float b) { return a < b ? a : b; }
FUNCTION float MAX(float a, float b) { return a > b ? a : b; }
#define ADD_TOTAL(to, v) *(to) += v
#define RAISE_TO_MAX(to, v) *(to) = MAX(*(to), v)
typedef struct { float x, y, z, w; } float4;
KERNEL(clear_words, int* words) {
  if (n < 1 << 16) memset(words, 0, n * sizeof(int));
  else EACH_SIMD(i) words[i] = 0;
}
)c";

class OpenMpTwin final : public Twin {
 public:
  explicit OpenMpTwin(const std::string& image) : Twin(true), library_(detail::load_library(image)) {
    library_->keep_open();  // unloading it would leave OpenMP's threads without their code
  }

 private:
  void* find(const char* name) override { return reinterpret_cast<void*>(library_->function<void()>(name)); }
  void read(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }

  std::unique_ptr<detail::SharedLibrary> library_;
};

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

  Twin* twin(const std::string& source, Math math) override {
    // Without the two -fno options gcc vectorises no loop with a square root or a float select. They change no result.
    std::vector<std::string> options{"-O3",
                                     "-march=native",
                                     "-fopenmp",
                                     "-fno-math-errno",
                                     "-fno-trapping-math",
                                     "-lm",
                                     "-DTHREADS=" + std::to_string(threads_)};
    // The start files of -ffast-math would make the whole process flush subnormals.
    if (math == Math::fast) options.insert(options.end(), {"-ffast-math", "-nostartfiles"});
    return twins_.emplace_back(std::make_unique<OpenMpTwin>(cpu::compile(openmp_twin_head + source, options))).get();
  }

 private:
  int threads_;
  std::vector<std::unique_ptr<Twin>> twins_;
};

}  // namespace

std::unique_ptr<Baseline> make_openmp_baseline(const Device& device) {
  return std::make_unique<OpenMpBaseline>(device.info().compute_units);
}

}  // namespace isokern::bench
