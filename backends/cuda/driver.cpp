// The entry points of the `cuda` backend: finding devices, and compiling for one that is not present.
#include <cuda.h>
#include <fmt/format.h>

#include <charconv>

#include "backends/cuda/api.hpp"
#include "backends/cuda_hip/device.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {

detail::Discovery discover() {
  const int count = count_devices();
  detail::Discovery found;
  if (count == 0) found.problem = "the NVIDIA driver is installed, but shows no GPU; check CUDA_VISIBLE_DEVICES";
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const auto [capability, version] = architecture_of(ordinal);
    DeviceInfo info = cuda_hip::describe(api(), ordinal);
    info.driver = fmt::format("CUDA {}.{}, sm_{}", version / 1000, version % 1000 / 10, capability);
    info.compute_units = count_multiprocessors(ordinal);
    found.devices.push_back({info,
                             target_for(capability),
                             [ordinal] { return cuda_hip::open(open_gpu(ordinal)); },
                             {fmt::format("cuda:sm_{}", capability)},
                             true});
  }
  return found;
}

detail::Precompiler precompiler(const std::string& name) {
  constexpr std::string_view prefix = "cuda:sm_";
  Architecture architecture{0, CUDA_VERSION};
  if (name.starts_with(prefix))
    std::from_chars(&name[prefix.size()], &name[name.size()], architecture.compute_capability);
  if (name != fmt::format("{}{}", prefix, architecture.compute_capability))
    detail::fail<DeviceError>("expected a compute capability, as in cuda:sm_90, got \"{}\"", name);

  const int multiprocessors = architecture.compute_capability == 90 ? 132 : 108;  // an H100, or an A100
  return cuda_hip::precompiler(
      name, target_for(architecture.compute_capability), multiprocessors, [=](const std::string& source) {
        const auto exact = cuda_hip::Arithmetic::exact;
        if (!compile_options(exact, architecture)[0].ends_with(name.substr(name.find(':') + 1)))
          detail::fail<DeviceError>("this NVRTC does not know {}; check the number, or install a newer toolkit", name);
        return compile(source, exact, architecture);
      });
}

}  // namespace isokern::cuda
