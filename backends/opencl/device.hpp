#pragma once

#include <memory>

#include "backends/opencl/form.hpp"
#include "core/device/backend.hpp"

namespace isokern::opencl {

std::unique_ptr<detail::Backend> open(cl_platform_id platform, cl_device_id device, const ProgramFormat& format);

}  // namespace isokern::opencl
