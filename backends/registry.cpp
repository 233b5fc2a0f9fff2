#include "backends/registry.hpp"

#include <array>

namespace isokern {

#ifndef ISOKERN_HAS_CUDA
detail::Discovery cuda::discover() {
  return {.problem = "not in this build, which did not find cuda.h and nvrtc.h; install the CUDA toolkit and rebuild"};
}
#endif

#ifndef ISOKERN_HAS_OPENCL
detail::Discovery opencl::discover() {
  return {.problem = "not in this build, which did not find CL/cl.h; install the OpenCL headers and rebuild"};
}
#endif

std::span<const detail::Driver> detail::drivers() {
  static constexpr auto all = std::to_array<Driver>({
      {"reference", false, reference::discover},
      {"cpu", false, cpu::discover},
      {"cuda", true, cuda::discover},
      {"hip", true, hip::discover},
      {"opencl", true, opencl::discover},
  });
  return all;
}

}  // namespace isokern
