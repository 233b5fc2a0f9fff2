// The native baseline for CUDA and HIP: kernels compiled by NVRTC or hipRTC and launched through the driver API.
#include <array>

#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

constexpr const char* groups_head = R"c(#define SHARED __shared__
#define GLOBAL
#define BARRIER __syncthreads()
#define GROUP_X blockIdx.x
#define GROUP_Y blockIdx.y
#define LOCAL_X threadIdx.x
#define LOCAL_Y threadIdx.y
#ifdef __AMDGCN__
#define RSQRT rsqrtf
#else
__device__ float RSQRT(float x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#endif
extern "C" __global__ void baseline(float* __restrict__ out, const float* __restrict__ x, const float* __restrict__ y, int n) {
)c";

class CudaHipBaseline final : public Baseline {
 public:
  CudaHipBaseline(cuda_hip::Gpu gpu, void* stream) : gpu_(std::move(gpu)), stream_(stream) {}

  [[nodiscard]] const char* name() const override { return gpu_.api.vendor; }

  std::vector<Submit> tunings(const Native& kernel, const Operands& operands) override {
    modules_.push_back(gpu_.load(gpu_.compile(cuda_hip_source(kernel), cuda_hip::Arithmetic::vendor_default)));
    void* function = gpu_.find(modules_.back(), "baseline");
    const auto threads = static_cast<unsigned>(kernel.narrow ? operands.count : operands.count / 4);
    std::vector<Submit> all;
    for (const unsigned block : {128U, 256U, 512U, 1024U}) {
      all.emplace_back([this, function, block, on = operands, n = threads](int64_t times) mutable {
        const cuda_hip::Gpu::Use use(gpu_);
        const cuda_hip::Api& api = gpu_.api;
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

  Submit grouped(const NativeGroups& kernel, const Operands& operands) override {
    modules_.push_back(gpu_.load(gpu_.compile(cuda_hip_source(kernel), cuda_hip::Arithmetic::vendor_default)));
    return [this, kernel, function = gpu_.find(modules_.back(), "baseline"), on = operands,
            n = static_cast<int>(operands.count)](int64_t times) mutable {
      const cuda_hip::Gpu::Use use(gpu_);
      std::array<void*, 4> arguments{&on.out, &on.x, &on.y, &n};
      for (int64_t k = 0; k < times; ++k) {
        gpu_.api.check(
            gpu_.api.launch(function, unsigned(kernel.grid[0]), unsigned(kernel.grid[1]), 1, unsigned(kernel.group[0]),
                            unsigned(kernel.group[1]), 1, 0, stream_, arguments.data(), nullptr),
            "launching a baseline");
      }
    };
  }

 private:
  cuda_hip::Gpu gpu_;
  void* stream_;
  std::vector<std::shared_ptr<void>> modules_;
};

}  // namespace

// The compiler's defaults apply: contraction is on, and expf is the vendor's.
std::string cuda_hip_source(const Native& kernel) {
  const char* const approximations =
      "#define expf __expf\n#define logf __logf\n#define sinf __sinf\n#define powf __powf\n";
  return std::string(kernel.fast ? approximations : "") + "typedef " + (kernel.narrow ? "float" : "float4") + R"( T;
__device__ float f(float v, float y, float s) { )" +
         kernel.statements + R"( return v; }
__device__ float4 f(float4 a, float4 b, float s) {
  return make_float4(f(a.x, b.x, s), f(a.y, b.y, s), f(a.z, b.z, s), f(a.w, b.w, s));
}
extern "C" __global__ void baseline(T* __restrict__ out, const T* __restrict__ x, const T* __restrict__ y, float s, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = f(x[i], y[i], s);
})";
}

std::string cuda_hip_source(const NativeGroups& kernel) { return groups_head + kernel.body + '}'; }

std::unique_ptr<Baseline> make_cuda_hip_baseline(const Device& device, cuda_hip::Gpu (*open_gpu)(int ordinal)) {
  const int ordinal = std::stoi(device.id().substr(device.id().find(':') + 1));
  return std::make_unique<CudaHipBaseline>(open_gpu(ordinal), device.native().queue);
}

}  // namespace isokern::bench
