#include <array>

#include "backends/cuda/api.hpp"
#include "backends/cuda/compiler.hpp"
#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

using cuda::api;
using cuda::check;

// NVRTC's defaults apply: contraction is on, and expf is the vendor's.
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

class CudaBaseline final : public Baseline {
 public:
  explicit CudaBaseline(NativeDevice native)
      : context_(static_cast<CUcontext>(native.context)), stream_(static_cast<CUstream>(native.queue)) {
    const cuda::UseContext use(context_);
    CUdevice device = 0;
    check(api().cuCtxGetDevice(&device), "finding the device");
    module_ = cuda::load_module(cuda::compile(source, {}, cuda::architecture_of(device)));
  }

  [[nodiscard]] const char* name() const override { return "CUDA"; }

  std::vector<Submit> tunings(const std::string& kernel, const Operands& operands) override {
    const cuda::UseContext use(context_);
    CUfunction function = cuda::find_function(module_, "baseline_" + kernel);
    const auto threads = static_cast<unsigned>(kernel == "small" ? operands.count : operands.count / 4);
    std::vector<Submit> all;
    for (const unsigned block : {128U, 256U, 512U, 1024U}) {
      all.emplace_back([this, function, block, on = operands, n = threads](int64_t times) mutable {
        const cuda::UseContext use_once(context_);
        const auto launch = api().cuLaunchKernel;
        std::array<void*, 5> arguments{&on.out, &on.x, &on.y, &on.scalar, &n};
        for (int64_t k = 0; k < times; ++k) {
          check(launch(function, (n + block - 1) / block, 1, 1, block, 1, 1, 0, stream_, arguments.data(), nullptr),
                "launching a baseline");
        }
      });
    }
    return all;
  }

 private:
  CUcontext context_;
  CUstream stream_;
  cuda::Module module_;
};

}  // namespace

std::unique_ptr<Baseline> make_cuda_baseline(const Device& device) {
  return std::make_unique<CudaBaseline>(device.native());
}

}  // namespace isokern::bench
