// NVRTC, opened at the first compilation. It needs no GPU.
#pragma once

#include <string>

#include "backends/cuda_hip/compiler.hpp"

namespace isokern::cuda {

struct Architecture {
  int compute_capability;  // 90 for sm_90
  int driver_version;      // 13000 for CUDA 13.0
};

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, Architecture architecture);

/// Returns a string that identifies the installed NVRTC, for cache keys. As a rule it does not load NVRTC, which would
/// take longer than the rest of a cached start.
std::string toolchain(Architecture architecture);

/// Compiles to a cubin, or to PTX if the GPU is newer than NVRTC. It opens NVRTC at the first call, and needs no GPU.
/// Throws DeviceError.
std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, Architecture architecture);

}  // namespace isokern::cuda
