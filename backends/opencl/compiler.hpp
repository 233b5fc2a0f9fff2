#pragma once

#include <string>

#include "backends/opencl/api.hpp"

namespace isokern::opencl {

/// The options under which the device's arithmetic is as exact as it can be.
std::string kernel_options(cl_device_id device);

/// Builds OpenCL C and returns its kernel `name`. Throws DeviceError.
Owned<cl_kernel> compile(const std::string& source, const std::string& options, const std::string& name,
                         cl_context context, cl_device_id device);

}  // namespace isokern::opencl
