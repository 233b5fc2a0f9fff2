// Whether a device is given OpenCL C or SPIR-V.
#pragma once

#include "backends/opencl/api.hpp"
#include "core/ir/kernel.hpp"

namespace isokern::opencl {

using CreateFromIl = cl_program(cl_context, const void*, size_t, cl_int*);

struct Form {
  CreateFromIl* from_spirv = nullptr;  // null for OpenCL C
  std::string refusal = {};            // if ISOKERN_OPENCL_IL asks for what cannot be had
};

/// SPIR-V if the device and this build have it, unless ISOKERN_OPENCL_IL says otherwise. Throws DeviceError if that
/// holds neither "spirv" nor "source".
Form choose_form(cl_platform_id platform, cl_device_id device);

/// The bytes of a valid module; none in a build without SPIRV-Tools.
std::string to_spirv(const ir::Kernel& kernel);

}  // namespace isokern::opencl
