#include <cuda.h>

#include <charconv>

#include "backends/cuda/compiler.hpp"
#include "backends/cuda/target.hpp"
#include "backends/cuda_hip/device.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {

detail::Precompiler precompiler(const std::string& name) {
  constexpr std::string_view prefix = "cuda:sm_";
  Architecture architecture{0, CUDA_VERSION};
  if (name.starts_with(prefix))
    std::from_chars(&name[prefix.size()], &name[name.size()], architecture.compute_capability);
  if (name != fmt::format("{}{}", prefix, architecture.compute_capability))
    detail::fail<DeviceError>("expected a compute capability, as in cuda:sm_90, got \"{}\"", name);

  const int multiprocessors = architecture.compute_capability == 90 ? 132 : 108;  // an H100, or an A100
  return cuda_hip::precompiler(name, target, multiprocessors, [=](const std::string& source) {
    const auto exact = cuda_hip::Arithmetic::exact;
    if (!compile_options(exact, architecture)[0].ends_with(name.substr(name.find(':') + 1)))
      detail::fail<DeviceError>("this NVRTC does not know {}; check the number, or install a newer toolkit", name);
    return compile(source, exact, architecture);
  });
}

}  // namespace isokern::cuda
