// Native baselines: what a user would write without isokern. They are compiled at run time, for the machine that they
// run on, and work on the same memory and queue as the kernels that they are compared with.
#pragma once

#include <array>
#include <functional>
#include <isokern/device.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/cuda_hip/api.hpp"
#include "bench/baselines/twin.hpp"

namespace isokern::bench {

/// The arguments of a native kernel. Every native kernel has all of these parameters, and uses those that it needs.
struct Operands {
  float* out;
  const float* x;
  const float* y;
  float scalar;
  int64_t count;  // a multiple of 4096, unless the kernel is narrow
};

/// The source of a native elementwise kernel.
struct Native {
  /// C statements that turn `v`, which starts as x[i], into out[i]. They may use `y`, `s`, and the names of <math.h>.
  std::string statements;
  bool fast = false;    // whether to use the vendor's approximate functions, where it has them
  bool narrow = false;  // whether a thread takes one element instead of a 16-byte vector
};

/// The source and geometry of a native kernel with work-groups, in the language that CUDA and OpenCL C have in common.
struct NativeGroups {
  /// The body of a kernel with the parameters `out`, `x`, `y` (to floats) and `int n`. It may use SHARED, GLOBAL,
  /// BARRIER, GROUP_X, GROUP_Y, LOCAL_X, LOCAL_Y, and RSQRT, which is the hardware's.
  std::string body;
  std::array<size_t, 2> grid;  // the number of groups along x and y
  std::array<size_t, 2> group;
};

/// A function that submits a kernel `times` times, without waiting for it.
using Submit = std::function<void(int64_t times)>;

/// Compiles native kernels for one device, with its vendor's own compiler.
class Baseline {
 public:
  Baseline() = default;
  Baseline(const Baseline&) = delete;
  Baseline& operator=(const Baseline&) = delete;
  virtual ~Baseline() = default;

  [[nodiscard]] virtual const char* name() const = 0;
  /// Compiles an elementwise kernel, and returns a Submit for each group size worth trying. The benchmark takes the
  /// fastest.
  virtual std::vector<Submit> tunings(const Native& kernel, const Operands& operands) = 0;
  /// Compiles C statements with OpenMP loops over `out`, `x` and `y`, which may use `long n` and `int threads`. Returns
  /// an empty function except on `cpu`.
  virtual Submit loops(const std::string& /*statements*/, const Operands& /*operands*/) { return {}; }
  /// Compiles a kernel with work-groups. Returns an empty function on `cpu`, whose baseline has no groups.
  virtual Submit grouped(const NativeGroups& /*kernel*/, const Operands& /*operands*/) { return {}; }
  /// Compiles a twin, which lives as long as the baseline. Math::fast turns on the compiler's fast math. Returns null
  /// on OpenCL.
  virtual Twin* twin(const std::string& /*source*/, Math /*math*/) { return nullptr; }
};

/// The baseline for the device's backend. Throws DeviceError if the backend has none, or it cannot be compiled.
std::unique_ptr<Baseline> make_baseline(const Device& device);

std::unique_ptr<Baseline> make_openmp_baseline(const Device& device);
std::unique_ptr<Baseline> make_cuda_hip_baseline(const Device& device, cuda_hip::Gpu (*open_gpu)(int ordinal));
std::unique_ptr<Baseline> make_opencl_baseline(const Device& device);

/// The source of a native kernel, in CUDA C++ that is valid HIP too.
std::string cuda_hip_source(const Native& kernel);
std::string cuda_hip_source(const NativeGroups& kernel);
std::string cuda_hip_twin_source(const std::string& source);

/// Compiles the baselines from rocPRIM with hipcc, to the bytes of a library. Throws DeviceError.
std::string compile_rocprim_baselines(const std::string& architecture);

/// Returns the name of the best native library for `algorithm` on the device, and a function that runs it, which is
/// empty if this machine has no such library. The algorithms are "sum", "dot", "scan", "sort" and "matmul", for which
/// `on.count` is the side of the square. The CPU also has sums along an axis: "square0" and "square1" of a square, and
/// "narrow0" and "narrow1" of 4 columns.
std::pair<std::string, Submit> library_baseline(const Device& device, const std::string& algorithm, const Operands& on);

}  // namespace isokern::bench
