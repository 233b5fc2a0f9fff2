// Creates and builds OpenCL programs.
#pragma once

#include <string>

#include "backends/opencl/api.hpp"

namespace isokern::opencl {

/// The options under which the device's arithmetic is as exact as it can be.
std::string kernel_options(cl_device_id device);

Owned<cl_program> from_source(const std::string& source, cl_context context);

Owned<cl_program> from_binary(const std::string& binary, cl_context context, cl_device_id device);

/// Returns the binary of a program that is built for one device, or an empty string if the driver gives none.
std::string binary_of(const Owned<cl_program>& program);

std::string build_log(const Owned<cl_program>& program, cl_device_id device);

/// Builds the program and returns its kernel `name`. Throws DeviceError.
Owned<cl_kernel> compile(const Owned<cl_program>& program, const std::string& options, const std::string& name,
                         cl_device_id device);

}  // namespace isokern::opencl
