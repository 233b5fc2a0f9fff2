// HIP on NVIDIA's platform. It runs this backend's host logic and kernel text where there is no AMD GPU.
#include <fmt/format.h>

#include "backends/hip/api.hpp"
#include "backends/hip/nvidia_headers.hpp"

#define ISOKERN_BIND(member, cuda_name, name, parameters) cuda_hip::bind(table.member, &name);

namespace isokern::hip {

Runtime load_runtime() {
  Runtime loaded{.api = {.launch_end = reinterpret_cast<uintptr_t>(HIP_LAUNCH_PARAM_END)},
                 .version = fmt::format("HIP {}.{} on CUDA", HIP_VERSION_MAJOR, HIP_VERSION_MINOR)};
  cuda_hip::Api& table = loaded.api;
  ISOKERN_DRIVER_FUNCTIONS(ISOKERN_BIND)
  cuda_hip::bind(table.forget_error, hipGetLastError);
  cuda_hip::bind(loaded.get_current, hipGetDevice);
  cuda_hip::bind(loaded.set_current, hipSetDevice);
  cuda_hip::bind(loaded.enable_peer, hipDeviceEnablePeerAccess);
  cuda_hip::bind(loaded.copy_between, hipMemcpyPeerAsync);
  cuda_hip::bind(loaded.error_name, hipGetErrorName);
  return loaded;
}

Properties properties_of(int ordinal) {
  hipDeviceProp_t properties{};
  runtime().api.check(hipGetDeviceProperties(&properties, ordinal), "describing a device");
  return {fmt::format("compute_{}{}", properties.major, properties.minor), properties.multiProcessorCount};
}

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, const std::string& architecture) {
  const bool exact = arithmetic == cuda_hip::Arithmetic::exact;
  std::vector<std::string> options{"--gpu-architecture=" + architecture, "-w", exact ? "--fmad=false" : "--fmad=true"};
  if (arithmetic == cuda_hip::Arithmetic::vendor_fast) options.emplace_back("--use_fast_math");
  return options;
}

// The driver compiles NVRTC's PTX again when it loads it, so NVRTC's version is all that matters.
std::string compiler_stamp() {
  int major = 0;
  int minor = 0;
  hiprtcVersion(&major, &minor);
  return fmt::format("NVRTC {}.{}", major, minor);
}

std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, const std::string& architecture) {
  cuda_hip::Compiler table{"hipRTC"};
  cuda_hip::bind(table.explain, hiprtcGetErrorString);
  ISOKERN_COMPILER_FUNCTIONS(ISOKERN_BIND)
  return table.compile(source, compile_options(arithmetic, architecture));
}

}  // namespace isokern::hip
