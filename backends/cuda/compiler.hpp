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

/// Tells one NVRTC from another, as a rule without loading it, which would take longer than all else.
std::string toolchain(Architecture architecture);

/// A cubin, or PTX if the GPU is newer than NVRTC. Throws DeviceError.
std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, Architecture architecture);

}  // namespace isokern::cuda
