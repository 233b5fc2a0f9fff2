// The `cuda` backend's target, and its access to NVRTC and to the CUDA driver, both of which are opened at run time.
#pragma once

#include <string>

#include "backends/cuda_hip/api.hpp"
#include "backends/cuda_hip/dialect.hpp"
#include "core/ir/target.hpp"

namespace isokern::cuda {

inline constexpr ir::Target target{.model = ir::Target::Model::threads,
                                   .max_parameters = cuda_hip::max_parameters,
                                   .max_threads = int64_t{INT32_MAX} * cuda_hip::block_size,
                                   .has_fast_functions = true,
                                   .refines_sqrt_and_reciprocal = true,
                                   .has_float_abs = true,
                                   .has_float_min_max = true,
                                   .has_half_conversions = true,
                                   .has_shuffles = true,
                                   .has_float_atomic_add = true,
                                   .workarounds = {ir::Workaround::signs, ir::Workaround::unit_waits}};

inline ir::Target target_for(int compute_capability) {
  ir::Target own = target;
  own.has_float_atomic_add = compute_capability >= 60;  // earlier GPUs lack it for double
  own.has_float_min_max = compute_capability >= 80;
  own.matrix_units = cuda_hip::nvidia_units(compute_capability);
  return own;
}

struct Architecture {
  int compute_capability;  // 90 for sm_90
  int driver_version;      // 13000 for CUDA 13.0
};

/// Returns the names to try for a library of the toolkit, such as "libnvrtc", up to the major version `latest`: those
/// in CUDA_HOME, and then the others. Among each, the newest come first.
std::vector<std::string> toolkit_library_names(std::string_view stem, int latest);

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, Architecture architecture);

/// Returns a string that identifies the installed NVRTC, for cache keys. As a rule it does not load NVRTC, which would
/// take longer than the rest of a cached start.
std::string toolchain(Architecture architecture);

/// Compiles to a cubin, or to PTX if the GPU is newer than NVRTC. It opens NVRTC at the first call, and needs no GPU.
/// Throws DeviceError.
std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, Architecture architecture);

/// Returns the driver's functions. Throws DeviceError if there is no driver.
const cuda_hip::Api& api();

/// Starts the driver, and returns the number of GPUs.
int count_devices();
int count_multiprocessors(int ordinal);
Architecture architecture_of(int ordinal);

/// Opens a GPU. It retains for good the device's primary context, which the CUDA runtime and the libraries on it share.
cuda_hip::Gpu open_gpu(int ordinal);

/// cuBLAS, for the current GPU; empty if it is not installed.
cuda_hip::Blas open_blas(Architecture architecture);

/// A timer from CUPTI; null if that is not installed, or another profiler needs it.
std::unique_ptr<detail::WorkTimer> make_timer(const Architecture& architecture);

}  // namespace isokern::cuda
