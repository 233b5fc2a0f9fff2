#pragma once

#include "core/runtime/device_state.hpp"

namespace isokern::detail {

/// Throws DeviceError if an expanded kernel needs what the device lacks.
void require_capabilities(const ir::Kernel& kernel, const DeviceState& device);

}  // namespace isokern::detail
