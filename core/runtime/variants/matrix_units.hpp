// Which of a device's matrix units kernels may use.
#pragma once

#include "core/device/device_state.hpp"

namespace isokern::detail {

/// Whether products of fragments of `operand` run on a matrix unit. With exact math they do only if a probe has found
/// that the unit gives the bits of the chain. The first call for a type runs that probe, and waits for the device.
bool has_matrix_unit(DeviceState& device, Type operand, Math math);

/// The operand types of a traced kernel's products for which has_matrix_unit holds.
ir::MatrixUnits::Types units_for(DeviceState& device, const ir::Kernel& kernel, Math math);

}  // namespace isokern::detail
