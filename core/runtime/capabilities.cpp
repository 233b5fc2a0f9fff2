#include "core/runtime/capabilities.hpp"

#include <algorithm>

#include "core/support/fail.hpp"

namespace isokern::detail {

void require_capabilities(const ir::Kernel& kernel, const DeviceState& device) {
  const DeviceInfo& info = device.info();
  const std::string name = fmt::format("{} ({})", device.id(), info.name);
  if (!info.fp64 && ir::uses(kernel, Type::f64)) {
    fail<DeviceError>("the kernel uses double, but {} has no fp64; use float, or another device", name);
  }
  const auto is_wide_atomic = [](const ir::Instr& instr) {
    return ir::is_atomic(instr.op) && ir::bytes(instr.type) == 8;
  };
  if (!info.atomics64 && std::ranges::any_of(kernel.code, is_wide_atomic)) {
    fail<DeviceError>("the kernel has a 64-bit atomic, but {} has none; use 32 bits, or another device", name);
  }
  if (kernel.group_size > info.max_group_size) {
    fail<DeviceError>("a group has {} items, but {} runs at most {}; use smaller groups", kernel.group_size, name,
                      info.max_group_size);
  }

  int64_t own = 0;
  int64_t collectives = 0;
  for (const ir::ArrayInfo& array : kernel.arrays) {
    if (array.space == ir::Space::shared)
      (array.internal ? collectives : own) += (array.local_bytes() + ir::wide_bytes - 1) & -ir::wide_bytes;
  }
  if (own + collectives > info.max_shared_bytes) {
    fail<DeviceError>(
        "a group needs {} bytes of shared memory for its arrays and {} for its collectives, but {} has {}; use smaller "
        "arrays",
        own, collectives, name, info.max_shared_bytes);
  }
}

}  // namespace isokern::detail
