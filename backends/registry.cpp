#include "backends/registry.hpp"

#include <array>

namespace isokern {

#ifndef ISOKERN_HAS_CUDA
detail::Discovery cuda::discover() {
  return {.problem = "not in this build, which did not find cuda.h and nvrtc.h; install the CUDA toolkit and rebuild"};
}
detail::Precompiler cuda::precompiler(const std::string& /*name*/) {
  throw DeviceError("CUDA is " + discover().problem);
}
#endif

#ifndef ISOKERN_HAS_OPENCL
detail::Discovery opencl::discover() {
  return {.problem = "not in this build, which did not find CL/cl.h; install the OpenCL headers and rebuild"};
}
detail::Precompiler opencl::precompiler(const std::string& /*name*/) {
  throw DeviceError("OpenCL is " + discover().problem);
}
#endif

std::span<const detail::Driver> detail::drivers() {
  static constexpr auto all = std::to_array<Driver>({
      {"reference", false, reference::discover},
      {"cpu", false, cpu::discover, "cpu", cpu::precompiler},
      {"cuda", true, cuda::discover, "cuda", cuda::precompiler},
      {"hip", true, hip::discover, "hip", hip::precompiler},
      {"opencl", true, opencl::discover, "spirv", opencl::precompiler},
  });
  return all;
}

}  // namespace isokern
