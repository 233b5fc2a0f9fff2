// The workload's side of `isokern precompile`. A proxy device reports a target's limits and runs kernels on the CPU,
// while each launch is also lowered for the target. The sources go to a folder, from which the command compiles them,
// so no vendor's compiler and no code for the target ever enters the workload's process.
#pragma once

#include "core/device/backend.hpp"

namespace isokern::detail {

// The variables through which the command tells the workload.
inline constexpr const char* target_variable = "ISOKERN_PRECOMPILE_TARGET";
inline constexpr const char* folder_variable = "ISOKERN_PRECOMPILE_FOLDER";

/// Empty unless this process is such a workload.
std::string precompiled_target();

/// The driver that a target such as "cuda:sm_90" belongs to. Throws DeviceError.
const Driver& driver_for(const std::string& target);

/// Its one device, in a workload. Each file that it writes is a bundle of one kernel, whose code is source.
DeviceDescription proxy_for(const std::string& target);

}  // namespace isokern::detail
