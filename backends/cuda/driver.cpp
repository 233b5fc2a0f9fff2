#include <fmt/format.h>

#include "backends/cuda/api.hpp"
#include "backends/cuda/target.hpp"
#include "backends/cuda_hip/device.hpp"
#include "backends/registry.hpp"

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
                             target,
                             [ordinal] { return cuda_hip::open(open_gpu(ordinal)); },
                             {fmt::format("cuda:sm_{}", capability)},
                             true});
  }
  return found;
}

}  // namespace isokern::cuda
