#include "backends/opencl/api.hpp"

#include "core/support/fail.hpp"

namespace isokern::opencl {
namespace {

const char* status_name(cl_int status) {
#define ISOKERN_NAME(status) \
  case status: return #status
  switch (status) {
    ISOKERN_NAME(CL_DEVICE_NOT_FOUND);
    ISOKERN_NAME(CL_DEVICE_NOT_AVAILABLE);
    ISOKERN_NAME(CL_COMPILER_NOT_AVAILABLE);
    ISOKERN_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ISOKERN_NAME(CL_OUT_OF_RESOURCES);
    ISOKERN_NAME(CL_OUT_OF_HOST_MEMORY);
    ISOKERN_NAME(CL_BUILD_PROGRAM_FAILURE);
    ISOKERN_NAME(CL_INVALID_VALUE);
    ISOKERN_NAME(CL_INVALID_DEVICE);
    ISOKERN_NAME(CL_INVALID_CONTEXT);
    ISOKERN_NAME(CL_INVALID_COMMAND_QUEUE);
    ISOKERN_NAME(CL_INVALID_MEM_OBJECT);
    ISOKERN_NAME(CL_INVALID_BUILD_OPTIONS);
    ISOKERN_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    ISOKERN_NAME(CL_INVALID_KERNEL_NAME);
    ISOKERN_NAME(CL_INVALID_ARG_SIZE);
    ISOKERN_NAME(CL_INVALID_KERNEL_ARGS);
    ISOKERN_NAME(CL_INVALID_WORK_GROUP_SIZE);
    ISOKERN_NAME(CL_INVALID_OPERATION);
    ISOKERN_NAME(CL_INVALID_BUFFER_SIZE);
    ISOKERN_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    default: return "error";
  }
#undef ISOKERN_NAME
}

}  // namespace

const Api& api() {
  static const Api* const loaded = new Api;  // never closed: a driver's threads outlive main
  return *loaded;
}

void fail_call(cl_int status, const char* action) {
  const std::string message = fmt::format("OpenCL failed at {}: {} ({})", action, status_name(status), status);
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) throw OutOfMemory(message + "; drop some arrays, or call trim()");
  throw DeviceError(message);
}

}  // namespace isokern::opencl
