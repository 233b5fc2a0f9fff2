#include <fmt/core.h>

#include <array>

#include "backends/cuda/device.hpp"
#include "backends/cuda/dialect.hpp"
#include "backends/registry.hpp"

namespace isokern::cuda {
namespace {

detail::DeviceDescription describe(int ordinal) {
  const char* const action = "describing a device";
  CUdevice device = 0;
  check(api().cuDeviceGet(&device, ordinal), action);
  std::array<char, 256> name{};
  check(api().cuDeviceGetName(name.data(), name.size() - 1, device), action);
  size_t memory = 0;
  check(api().cuDeviceTotalMem(&memory, device), action);

  const Architecture architecture = architecture_of(device);
  const int version = architecture.driver_version;
  const DeviceInfo info{
      .backend = {},
      .name = name.data(),
      .driver = fmt::format("CUDA {}.{}, sm_{}", version / 1000, version % 1000 / 10, architecture.compute_capability),
      .kind = DeviceKind::gpu,
      .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .memory_bytes = static_cast<int64_t>(memory),
      .max_allocation_bytes = static_cast<int64_t>(memory)};
  return {info, target, [=] { return open(device, architecture); }};
}

}  // namespace

detail::Discovery discover() {
  int count = 0;
  const CUresult started = api().cuInit(0);
  if (started != CUDA_ERROR_NO_DEVICE) {
    check(started, "starting the driver");
    check(api().cuDeviceGetCount(&count), "counting devices");
  }
  detail::Discovery found;
  if (count == 0) found.problem = "the NVIDIA driver is installed, but shows no GPU; check CUDA_VISIBLE_DEVICES";
  for (int ordinal = 0; ordinal < count; ++ordinal) found.devices.push_back(describe(ordinal));
  return found;
}

}  // namespace isokern::cuda
