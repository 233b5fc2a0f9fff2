// The `opencl` backend, which gives a device its programs as OpenCL C or as SPIR-V.
#pragma once

#include <memory>

#include "backends/opencl/api.hpp"
#include "core/device/backend.hpp"
#include "core/ir/kernel.hpp"

namespace isokern::opencl {

using CreateFromIl = cl_program(cl_context, const void*, size_t, cl_int*);

/// Whether a device is given its programs as OpenCL C or as SPIR-V.
struct ProgramFormat {
  CreateFromIl* from_spirv = nullptr;  // null for OpenCL C
  std::string refusal = {};            // the error, if ISOKERN_OPENCL_IL asks for a format that is not available
};

/// Chooses SPIR-V if the device and this build support it, unless ISOKERN_OPENCL_IL says otherwise. Throws DeviceError
/// if that variable holds neither "spirv" nor "source".
ProgramFormat choose_format(cl_platform_id platform, cl_device_id device);

/// Returns a lowered kernel as the bytes of a validated SPIR-V module, or no bytes in a build without SPIRV-Tools.
std::string to_spirv(const ir::Kernel& kernel);

std::unique_ptr<detail::Backend> open(cl_platform_id platform, cl_device_id device, const ProgramFormat& format);

}  // namespace isokern::opencl
