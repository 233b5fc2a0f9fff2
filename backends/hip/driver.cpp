#include <fmt/format.h>

#include "backends/cuda_hip/device.hpp"
#include "backends/hip/api.hpp"
#include "backends/hip/target.hpp"
#include "backends/registry.hpp"

namespace isokern::hip {

// hipInit is not called: its status with no GPU differs between versions, and any call starts the runtime.
detail::Discovery discover() {
  const cuda_hip::Api& api = runtime().api;
  int count = 0;
  const int status = api.count_devices(&count);
  if (status != cuda_hip::no_device) api.check(status, "counting devices");
  if (status == cuda_hip::no_device || count == 0) {
    return {.problem =
                fmt::format("{} is installed, but shows no GPU; check HIP_VISIBLE_DEVICES, and access to /dev/kfd",
                            runtime().version)};
  }
  detail::Discovery found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const Properties properties = properties_of(ordinal);
    DeviceInfo info = cuda_hip::describe(api, ordinal);
    info.driver = fmt::format("{}, {}", runtime().version, properties.architecture);
    info.compute_units = properties.multiprocessors;
    found.devices.push_back({info,
                             target_for(properties.architecture),
                             [ordinal] { return cuda_hip::open(open_gpu(ordinal)); },
                             {"hip:" + properties.architecture},
                             true});
  }
  return found;
}

}  // namespace isokern::hip
