// HIP on one of its two platforms: amd.cpp opens AMD's libraries at run time, and nvidia.cpp is compiled against the
// wrappers that map HIP to CUDA.
#pragma once

#include <string>

#include "backends/cuda_hip/gpu.hpp"

namespace isokern::hip {

/// The functions of HIP's runtime: those that match CUDA's in `api`, and its own beside them.
struct Runtime {
  cuda_hip::Api api;
  int (*get_current)(int* ordinal) = nullptr;
  int (*set_current)(int ordinal) = nullptr;
  const char* (*error_name)(int status) = nullptr;
  std::string version = {};
};

struct Properties {
  std::string architecture;  // "gfx90a", without features; "sm_90"
  int multiprocessors;
};

// amd.cpp or nvidia.cpp defines the next five functions. Each throws DeviceError.
Runtime load_runtime();
Properties properties_of(int ordinal);
std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, const std::string& architecture);
/// Returns a string that identifies the installed compiler, for cache keys.
std::string compiler_stamp();
/// Compiles `source` with hipRTC to a loadable image. It needs no GPU.
std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, const std::string& architecture);

const Runtime& runtime();
cuda_hip::Gpu open_gpu(int ordinal);

}  // namespace isokern::hip
