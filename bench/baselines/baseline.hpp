// What a user would write without isokern. Baselines are compiled at run time, for the machine that they run on, and
// work on the same memory and queue as the kernels that they are compared with.
#pragma once

#include <array>
#include <functional>
#include <isokern/device.hpp>
#include <memory>
#include <string>
#include <vector>

#include "backends/cuda_hip/api.hpp"

namespace isokern::bench {

/// Every native kernel has these parameters, and uses those that it needs.
struct Operands {
  float* out;
  const float* x;
  const float* y;
  float scalar;
  int64_t count;  // a multiple of 4096, unless the kernel is narrow
};

/// An elementwise kernel.
struct Native {
  /// C statements that turn `v`, which starts as x[i], into out[i]. They may use `y`, `s`, and the names of <math.h>.
  std::string statements;
  bool fast = false;    // with the vendor's approximate functions, where it has them
  bool narrow = false;  // one element a thread, not 16 bytes
};

/// A kernel with groups, in what CUDA and OpenCL C have in common.
struct NativeGroups {
  /// The body of a kernel with the parameters `out`, `x`, `y` (to floats) and `int n`. It may use SHARED, GLOBAL,
  /// BARRIER, GROUP_X, GROUP_Y, LOCAL_X, LOCAL_Y, and RSQRT, which is the hardware's.
  std::string body;
  std::array<size_t, 2> grid;  // x first
  std::array<size_t, 2> group;
};

/// Submits a kernel this many times.
using Submit = std::function<void(int64_t times)>;

class Baseline {
 public:
  Baseline() = default;
  Baseline(const Baseline&) = delete;
  Baseline& operator=(const Baseline&) = delete;
  virtual ~Baseline() = default;

  [[nodiscard]] virtual const char* name() const = 0;
  /// The ways to run the kernel. The benchmark takes the fastest.
  virtual std::vector<Submit> tunings(const Native& kernel, const Operands& operands) = 0;
  /// OpenMP loops over `out`, `x` and `y`, which may use `long n` and `int threads`. Empty except on `cpu`.
  virtual Submit loops(const std::string& /*statements*/, const Operands& /*operands*/) { return {}; }
  /// Empty where there are no groups.
  virtual Submit grouped(const NativeGroups& /*kernel*/, const Operands& /*operands*/) { return {}; }
};

/// Throws DeviceError if the device has none, or it cannot be compiled.
std::unique_ptr<Baseline> make_baseline(const Device& device);

std::unique_ptr<Baseline> make_openmp_baseline(const Device& device);
std::unique_ptr<Baseline> make_module_baseline(const Device& device, cuda_hip::Gpu (*open_gpu)(int ordinal));
std::unique_ptr<Baseline> make_opencl_baseline(const Device& device);

}  // namespace isokern::bench
