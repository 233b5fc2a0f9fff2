#include "backends/opencl/compiler.hpp"

#include "backends/opencl/quirks.hpp"
#include "core/support/fail.hpp"

namespace isokern::opencl {

std::string kernel_options(cl_device_id device) {
  const auto single = device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  std::string options = "-w";
  if ((single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) options += " -cl-fp32-correctly-rounded-divide-sqrt";
  if (workarounds_for(device).has(ir::Workaround::optimizer)) options += " -cl-opt-disable";
  return options;
}

Owned<cl_program> from_source(const std::string& source, cl_context context) {
  const char* text = source.c_str();
  return create("creating a program", api().clCreateProgramWithSource, context, 1U, &text, nullptr);
}

Owned<cl_program> from_binary(const std::string& binary, cl_context context, cl_device_id device) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return create("loading a program", api().clCreateProgramWithBinary, context, 1U, &device, &size, &bytes, nullptr);
}

std::string binary_of(const Owned<cl_program>& program) {
  size_t size = 0;
  if (api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS)
    return "";
  std::string binary(size, '\0');
  char* target = binary.data();
  if (api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof target, &target, nullptr) != CL_SUCCESS)
    return "";
  return binary;
}

std::string build_log(const Owned<cl_program>& program, cl_device_id device) {
  return query<std::string>(api().clGetProgramBuildInfo, program.get(), device, cl_uint{CL_PROGRAM_BUILD_LOG});
}

Owned<cl_kernel> compile(const Owned<cl_program>& program, const std::string& options, const std::string& name,
                         cl_device_id device) {
  const cl_int status = api().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    detail::fail<DeviceError>(
        "the OpenCL driver refused the kernel; set ISOKERN_DUMP to see the source. It said:\n{:.2000}",
        build_log(program, device));
  }
  check(status, "building a program");
  return create("creating a kernel", api().clCreateKernel, program.get(), name.c_str());
}

}  // namespace isokern::opencl
