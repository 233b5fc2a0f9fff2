// NVRTC and hipRTC, as one table of functions. Neither needs a GPU.
#pragma once

#include <string>
#include <vector>

#include "backends/cuda_hip/api.hpp"

namespace isokern::cuda_hip {

// clang-format off
#define ISOKERN_COMPILER_FUNCTIONS(X)                                                                        \
  X(create,    nvrtcCreateProgram,     hiprtcCreateProgram,                                                  \
    (void**, const char*, const char*, int, const char**, const char**))                                     \
  X(destroy,   nvrtcDestroyProgram,    hiprtcDestroyProgram,    (void**))                                    \
  X(build,     nvrtcCompileProgram,    hiprtcCompileProgram,    (void*, int, const char**))                  \
  X(log_size,  nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (void*, size_t*))                            \
  X(log,       nvrtcGetProgramLog,     hiprtcGetProgramLog,     (void*, char*))                              \
  X(code_size, nvrtcGetCUBINSize,      hiprtcGetCodeSize,       (void*, size_t*))                            \
  X(code,      nvrtcGetCUBIN,          hiprtcGetCode,           (void*, char*))
// clang-format on

/// The functions of NVRTC or of hipRTC. Neither needs a GPU.
struct Compiler {
  const char* name = nullptr;
  const char* (*explain)(int status) = nullptr;

  ISOKERN_COMPILER_FUNCTIONS(ISOKERN_DECLARE_MEMBER)

  void check(int status) const;
  /// Compiles `source` to the image that Api::load_module takes. Throws DeviceError.
  [[nodiscard]] std::string compile(const std::string& source, const std::vector<std::string>& options) const;
};

enum class Arithmetic : uint8_t { exact, vendor_default };

}  // namespace isokern::cuda_hip
