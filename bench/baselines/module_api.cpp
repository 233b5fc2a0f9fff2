// CUDA and HIP.
#include <array>

#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

// The compiler's defaults apply: contraction is on, and expf is the vendor's.
constexpr const char* source = R"(
#define KERNEL(name, T) extern "C" __global__ void baseline_##name( \
    T* __restrict__ out, const T* __restrict__ x, const T* __restrict__ y, float s, unsigned n)
#define INDEX const unsigned i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= n) return

KERNEL(fill, float4) { INDEX; out[i] = make_float4(s, s, s, s); }
KERNEL(triad, float4) {
  INDEX;
  const float4 a = x[i], b = y[i];
  out[i] = make_float4(a.x + s * b.x, a.y + s * b.y, a.z + s * b.z, a.w + s * b.w);
}
KERNEL(exp, float4) {
  INDEX;
  const float4 a = x[i];
  out[i] = make_float4(expf(a.x) - s, expf(a.y) - s, expf(a.z) - s, expf(a.w) - s);
}
KERNEL(small, float) { INDEX; out[i] = x[i] + s * y[i]; }
)";

class ModuleBaseline final : public Baseline {
 public:
  ModuleBaseline(module_api::Gpu gpu, void* stream)
      : gpu_(std::move(gpu)), stream_(stream), module_(gpu_.load(source, module_api::Arithmetic::vendor_default)) {}

  [[nodiscard]] const char* name() const override { return gpu_.api.vendor; }

  std::vector<Submit> tunings(const std::string& kernel, const Operands& operands) override {
    void* function = gpu_.find(module_, "baseline_" + kernel);
    const auto threads = static_cast<unsigned>(kernel == "small" ? operands.count : operands.count / 4);
    std::vector<Submit> all;
    for (const unsigned block : {128U, 256U, 512U, 1024U}) {
      all.emplace_back([this, function, block, on = operands, n = threads](int64_t times) mutable {
        const module_api::Gpu::Use use(gpu_);
        const module_api::Api& api = gpu_.api;
        std::array<void*, 5> arguments{&on.out, &on.x, &on.y, &on.scalar, &n};
        for (int64_t k = 0; k < times; ++k) {
          api.check(
              api.launch(function, (n + block - 1) / block, 1, 1, block, 1, 1, 0, stream_, arguments.data(), nullptr),
              "launching a baseline");
        }
      });
    }
    return all;
  }

 private:
  module_api::Gpu gpu_;
  void* stream_;
  module_api::Owned module_;
};

}  // namespace

std::unique_ptr<Baseline> make_module_baseline(const Device& device, module_api::Gpu (*open_gpu)(int ordinal)) {
  const int ordinal = std::stoi(device.id().substr(device.id().find(':') + 1));
  return std::make_unique<ModuleBaseline>(open_gpu(ordinal), device.native().queue);
}

}  // namespace isokern::bench
