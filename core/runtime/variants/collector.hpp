// The workload's side of `isokern precompile`. A proxy device reports a target's limits and runs kernels on the CPU,
// while each launch is also lowered for the target. The sources go to a folder, from which the command compiles them,
// so no vendor's compiler and no code for the target ever enters the workload's process.
#pragma once

#include "core/device/backend.hpp"
#include "core/runtime/store/settings.hpp"

namespace isokern::detail {

/// The driver that a target such as "cuda:sm_90" belongs to. Throws DeviceError.
const Driver& driver_for(const std::string& target);

/// The proxy device for a target. Each file that it writes is a bundle of one kernel, whose code is source text.
DeviceDescription proxy_for(const std::string& target);

}  // namespace isokern::detail
