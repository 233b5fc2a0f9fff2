// The entry points of the `hip` backend: finding devices, and compiling for one that is not present.
#include <fmt/format.h>

#include "backends/cuda_hip/device.hpp"
#include "backends/hip/api.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::hip {

// hipInit is not called: its status with no GPU differs between versions, and any call starts the runtime.
detail::Discovery discover() {
  const cuda_hip::Api& api = runtime().api;
  int count = 0;
  if (api.fails_with(cuda_hip::no_device, api.count_devices(&count), "counting devices") || count == 0) {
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

detail::Precompiler precompiler(const std::string& name) {
  const std::string architecture = name.substr(std::min(name.size(), sizeof "hip"));
  if (architecture.empty() || architecture.find(':') != std::string::npos)
    detail::fail<DeviceError>("expected an architecture without features, as in hip:gfx942, got \"{}\"", name);

  const int compute_units = architecture == "gfx942" ? 304 : 104;  // an MI300X, or an MI210
  return cuda_hip::precompiler(name, target_for(architecture), compute_units, [=](const std::string& source) {
    return compile(source, cuda_hip::Arithmetic::exact, architecture);
  });
}

}  // namespace isokern::hip
