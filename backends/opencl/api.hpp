// OpenCL 1.2, through the ICD loader, opened at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>

#include "backends/common/shared_library.hpp"

namespace isokern::opencl {

struct Api {
  detail::SharedLibrary library{{"libOpenCL.so.1"}, "install an OpenCL driver and the ICD loader"};

  ISOKERN_IMPORT(clGetPlatformIDs);
  ISOKERN_IMPORT(clGetPlatformInfo);
  ISOKERN_IMPORT(clGetExtensionFunctionAddressForPlatform);
  ISOKERN_IMPORT(clGetDeviceIDs);
  ISOKERN_IMPORT(clGetDeviceInfo);
  ISOKERN_IMPORT(clCreateContext);
  ISOKERN_IMPORT(clGetContextInfo);
  ISOKERN_IMPORT(clReleaseContext);
  ISOKERN_IMPORT(clCreateCommandQueue);
  ISOKERN_IMPORT(clGetCommandQueueInfo);
  ISOKERN_IMPORT(clRetainCommandQueue);
  ISOKERN_IMPORT(clReleaseCommandQueue);
  ISOKERN_IMPORT(clEnqueueMarkerWithWaitList);
  ISOKERN_IMPORT(clEnqueueBarrierWithWaitList);
  ISOKERN_IMPORT(clWaitForEvents);
  ISOKERN_IMPORT(clGetEventInfo);
  ISOKERN_IMPORT(clGetEventProfilingInfo);
  ISOKERN_IMPORT(clSetEventCallback);
  ISOKERN_IMPORT(clCreateUserEvent);
  ISOKERN_IMPORT(clSetUserEventStatus);
  ISOKERN_IMPORT(clRetainEvent);
  ISOKERN_IMPORT(clReleaseEvent);
  ISOKERN_IMPORT(clFlush);
  ISOKERN_IMPORT(clFinish);
  ISOKERN_IMPORT(clCreateBuffer);
  ISOKERN_IMPORT(clGetMemObjectInfo);
  ISOKERN_IMPORT(clReleaseMemObject);
  ISOKERN_IMPORT(clEnqueueMigrateMemObjects);
  ISOKERN_IMPORT(clEnqueueMapBuffer);
  ISOKERN_IMPORT(clEnqueueUnmapMemObject);
  ISOKERN_IMPORT(clEnqueueWriteBuffer);
  ISOKERN_IMPORT(clEnqueueReadBuffer);
  ISOKERN_IMPORT(clEnqueueCopyBuffer);
  ISOKERN_IMPORT(clCreateProgramWithSource);
  ISOKERN_IMPORT(clCreateProgramWithBinary);
  ISOKERN_IMPORT(clBuildProgram);
  ISOKERN_IMPORT(clGetProgramInfo);
  ISOKERN_IMPORT(clGetProgramBuildInfo);
  ISOKERN_IMPORT(clReleaseProgram);
  ISOKERN_IMPORT(clCreateKernel);
  ISOKERN_IMPORT(clGetKernelWorkGroupInfo);
  ISOKERN_IMPORT(clSetKernelArg);
  ISOKERN_IMPORT(clReleaseKernel);
  ISOKERN_IMPORT(clEnqueueNDRangeKernel);
};

/// Returns the ICD loader's functions. Throws DeviceError if there is no loader.
const Api& api();

[[noreturn]] void fail_call(cl_int status, const char* action);

inline void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) fail_call(status, action);
}

inline bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
}

struct Release {
  void operator()(cl_context context) const { api().clReleaseContext(context); }
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue(queue); }
  void operator()(cl_event event) const { api().clReleaseEvent(event); }
  void operator()(cl_mem buffer) const { api().clReleaseMemObject(buffer); }
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the clCreate functions, which take the status last.
template <class Handle, class... Parameters, class... Arguments>
Owned<Handle> create(const char* action, Handle (*function)(Parameters...), Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> object(function(arguments..., &status));
  check(status, action);
  return object;
}

/// Calls one of the clGet...Info functions for a value of fixed size, or a std::string.
template <class T, class... Parameters, class... Arguments>
T query(cl_int (*function)(Parameters...), Arguments... arguments) {
  const char* const action = "a query";
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), action);
    value.resize(size);
    if (size > 0) check(function(arguments..., size, value.data(), nullptr), action);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    check(function(arguments..., sizeof value, &value, nullptr), action);  // NOLINT(bugprone-sizeof-expression)
  }
  return value;
}

template <class T>
T device_info(cl_device_id device, cl_device_info which) {
  return query<T>(api().clGetDeviceInfo, device, which);
}

}  // namespace isokern::opencl
