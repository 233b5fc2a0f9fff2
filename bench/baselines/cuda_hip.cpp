// The native baseline for CUDA and HIP: kernels compiled by NVRTC or hipRTC and launched through the driver API.
#include <algorithm>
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

constexpr const char* gpu_twin_head = R"c(#define GPU 1
#define LANES 1
#define OMP(...)
#define KERNEL(name, ...) extern "C" __global__ void name(int n, __VA_ARGS__)
#define FUNCTION static __device__ inline
#define THREAD int(blockIdx.x * blockDim.x + threadIdx.x)
#define EACH(i) const int i = THREAD; if (i < n)
#define EACH_SIMD EACH
#define EACH_BATCH EACH
#define EACH_LANE(k) for (int k = 0; k < 1; ++k)
#define EACH_CELL(row, x, width) \
  const int row = unsigned(THREAD) / (width), x = unsigned(THREAD) % (width); if (THREAD < n)
#define EACH_REDUCING(i, ...) for (int i = THREAD; i < n; i += gridDim.x * blockDim.x)
#define ATOMIC_ADD atomicAdd
#define FETCH_ADD atomicAdd
#define CAS atomicCAS
#define MIN fminf
#define MAX fmaxf
#ifdef __AMDGCN__
#define SHUFFLE_DOWN(v, by) __shfl_down(v, by, 32)
#else
#define SHUFFLE_DOWN(v, by) __shfl_down_sync(~0u, v, by)
#endif
struct Add { template <class T> __device__ T operator()(T a, T b) const { return a + b; } };
struct Larger { __device__ float operator()(float a, float b) const { return fmaxf(a, b); } };
// Thread 0 gets the result. 0 must be neutral.
template <class T, class Op> __device__ T reduce_block(T v, Op op) {
  __shared__ T of_warps[32];
  for (int by = 16; by > 0; by /= 2) v = op(v, SHUFFLE_DOWN(v, by));
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x < 32) {
    v = threadIdx.x < blockDim.x / 32 ? of_warps[threadIdx.x] : T(0);
    for (int by = 16; by > 0; by /= 2) v = op(v, SHUFFLE_DOWN(v, by));
  }
  return v;
}
#define ADD_TOTAL(to, v) v = reduce_block(v, Add()); if (threadIdx.x == 0) atomicAdd(to, v)
#define RAISE_TO_MAX(to, v) \
  v = reduce_block(v, Larger()); if (threadIdx.x == 0) atomicMax((int*)(to), __float_as_int(v))
KERNEL(clear_words, int* words) { EACH(i) words[i] = 0; }
)c";

class GpuTwin final : public Twin {
 public:
  GpuTwin(const cuda_hip::Gpu& gpu, void* stream, std::string image)
      : Twin(false), gpu_(gpu), stream_(stream), module_(gpu.load(std::move(image))) {}

  void run(const std::function<void()>& calls) override {
    const cuda_hip::Gpu::Use use(gpu_);
    calls();
  }

 private:
  void* find(const char* name) override { return gpu_.find(module_, name); }

  void read(void* to, const void* from, size_t bytes) override {
    gpu_.api.check(gpu_.api.download(to, reinterpret_cast<uintptr_t>(from), bytes, stream_), "reading from a twin");
    gpu_.api.check(gpu_.api.wait_for_stream(stream_), "waiting for a twin");
  }

  void launch_on_gpu(const TwinKernel& kernel, void* function, int count, void** arguments) override {
    const auto blocks = static_cast<unsigned>(std::min((count - 1) / kernel.block + 1, kernel.most_blocks));
    gpu_.api.check(
        gpu_.api.launch(function, blocks, 1, 1, unsigned(kernel.block), 1, 1, 0, stream_, arguments, nullptr),
        "launching a twin");
  }

  const cuda_hip::Gpu& gpu_;
  void* stream_;
  std::shared_ptr<void> module_;
};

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

  Twin* twin(const std::string& source, Math math) override {
    using cuda_hip::Arithmetic;
    std::string image = gpu_.compile(cuda_hip_twin_source(source),
                                     math == Math::fast ? Arithmetic::vendor_fast : Arithmetic::vendor_default);
    return twins_.emplace_back(std::make_unique<GpuTwin>(gpu_, stream_, std::move(image))).get();
  }

 private:
  cuda_hip::Gpu gpu_;
  void* stream_;
  std::vector<std::shared_ptr<void>> modules_;
  std::vector<std::unique_ptr<Twin>> twins_;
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

std::string cuda_hip_twin_source(const std::string& source) { return gpu_twin_head + source; }

std::unique_ptr<Baseline> make_cuda_hip_baseline(const Device& device, cuda_hip::Gpu (*open_gpu)(int ordinal)) {
  const int ordinal = std::stoi(device.id().substr(device.id().find(':') + 1));
  return std::make_unique<CudaHipBaseline>(open_gpu(ordinal), device.native().queue);
}

}  // namespace isokern::bench
