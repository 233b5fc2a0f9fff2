// The native baseline for OpenCL: kernels in OpenCL C, compiled by the device's driver.
#include <array>

#include "backends/opencl/compiler.hpp"
#include "bench/baselines/baseline.hpp"

namespace isokern::bench {
namespace {

using opencl::api;
using opencl::check;

std::string opencl_source(const Native& kernel) {
  const char* const functions =
      kernel.fast ? "#define expf native_exp\n#define logf native_log\n#define sinf native_sin\n#define powf(a, b) "
                    "native_powr(a, (T)(b))\n"
                  : "#define expf exp\n#define logf log\n#define sinf sin\n#define powf(a, b) pow(a, (T)(b))\n";
  return std::string(functions) + "#define tanhf tanh\ntypedef " + (kernel.narrow ? "float" : "float4") + R"( T;
__kernel void baseline(__global T* restrict out, __global const T* restrict xs, __global const T* restrict ys, float s) {
  const size_t i = get_global_id(0);
  T v = xs[i], y = ys[i];
  )" + kernel.statements +
         R"(
  out[i] = v;
})";
}

constexpr const char* opencl_groups_head = R"(#define SHARED __local
#define GLOBAL __global
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_X get_group_id(0)
#define GROUP_Y get_group_id(1)
#define LOCAL_X get_local_id(0)
#define LOCAL_Y get_local_id(1)
#define RSQRT native_rsqrt
__kernel void baseline(__global float* restrict out, __global const float* restrict x, __global const float* restrict y, int n) {
)";

class OpenClBaseline final : public Baseline {
 public:
  explicit OpenClBaseline(NativeDevice native)
      : context_(static_cast<cl_context>(native.context)),
        queue_(static_cast<cl_command_queue>(native.queue)),
        device_(opencl::query<cl_device_id>(api().clGetContextInfo, context_, cl_uint{CL_CONTEXT_DEVICES})) {}

  [[nodiscard]] const char* name() const override { return "OpenCL C"; }

  std::vector<Submit> tunings(const Native& kernel, const Operands& on) override {
    const std::shared_ptr<_cl_kernel> compiled = build(opencl_source(kernel), on);
    check(api().clSetKernelArg(compiled.get(), 3, sizeof on.scalar, &on.scalar), "passing a float");

    const auto threads = static_cast<size_t>(kernel.narrow ? on.count : on.count / 4);
    const auto most = opencl::device_info<size_t>(device_, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    std::vector<Submit> all;
    for (const size_t group : {size_t{64}, size_t{256}, size_t{1024}}) {
      if (group > most || group > threads) continue;
      all.emplace_back([this, compiled, threads, group](int64_t times) {
        for (int64_t k = 0; k < times; ++k) {
          check(api().clEnqueueNDRangeKernel(queue_, compiled.get(), 1, nullptr, &threads, &group, 0, nullptr, nullptr),
                "launching a baseline");
        }
      });
    }
    return all;
  }

  Submit grouped(const NativeGroups& kernel, const Operands& on) override {
    const std::shared_ptr<_cl_kernel> compiled = build(opencl_groups_head + kernel.body + '}', on);
    const auto n = static_cast<cl_int>(on.count);
    check(api().clSetKernelArg(compiled.get(), 3, sizeof n, &n), "passing a size");
    return [this, compiled, kernel](int64_t times) {
      const std::array threads{kernel.grid[0] * kernel.group[0], kernel.grid[1] * kernel.group[1]};
      for (int64_t k = 0; k < times; ++k) {
        check(api().clEnqueueNDRangeKernel(queue_, compiled.get(), 2, nullptr, threads.data(), kernel.group.data(), 0,
                                           nullptr, nullptr),
              "launching a baseline");
      }
    };
  }

 private:
  /// Compiles the kernel in `text`, and sets its three buffer arguments.
  [[nodiscard]] std::shared_ptr<_cl_kernel> build(const std::string& text, const Operands& on) const {
    std::shared_ptr<_cl_kernel> compiled =
        opencl::compile(opencl::from_source(text, context_), "-w", "baseline", device_);
    const std::array<const float*, 3> buffers{on.out, on.x, on.y};
    for (cl_uint k = 0; k < buffers.size(); ++k) {
      check(api().clSetKernelArg(compiled.get(), k, sizeof(void*), &buffers[k]), "passing a buffer");
    }
    return compiled;
  }

  cl_context context_;
  cl_command_queue queue_;
  cl_device_id device_;
};

}  // namespace

std::unique_ptr<Baseline> make_opencl_baseline(const Device& device) {
  return std::make_unique<OpenClBaseline>(device.native());
}

}  // namespace isokern::bench
