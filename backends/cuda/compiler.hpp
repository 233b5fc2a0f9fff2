// NVRTC, opened at the first compilation. It needs no GPU.
#pragma once

#include <string>
#include <vector>

namespace isokern::cuda {

struct Architecture {
  int compute_capability;  // 90 for sm_90
  int driver_version;      // 13000 for CUDA 13.0
};

/// The options under which CUDA arithmetic is exact.
std::vector<std::string> kernel_options();

/// A cubin, or PTX if the GPU is newer than NVRTC. Throws DeviceError.
std::string compile(const std::string& source, const std::vector<std::string>& options, Architecture architecture);

}  // namespace isokern::cuda
