#include "backends/cuda/api.hpp"

#include "core/support/fail.hpp"

namespace isokern::cuda {

const Api& api() {
  static const Api* const loaded = new Api;  // never closed: a driver's threads outlive main
  return *loaded;
}

void fail_call(CUresult result, const char* action) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  api().cuGetErrorName(result, &name);
  api().cuGetErrorString(result, &meaning);
  const std::string message =
      fmt::format("CUDA failed at {}: {} ({})", action, meaning != nullptr ? meaning : "unknown",
                  name != nullptr ? name : std::to_string(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message + "; drop some arrays, or call trim()");
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS) {
    throw DeviceError(message +
                      "; an earlier kernel indexed out of range, and ISOKERN_DEVICE=reference finds its line");
  }
  throw DeviceError(message);
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "describing a device");
  return value;
}

Architecture architecture_of(CUdevice device) {
  int driver_version = 0;
  check(api().cuDriverGetVersion(&driver_version), "asking the driver's version");
  return {10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          driver_version};
}

Module load_module(const std::string& image) {
  CUmodule module = nullptr;
  check(api().cuModuleLoadData(&module, image.data()), "loading a kernel");
  return Module(module);
}

CUfunction find_function(const Module& module, const std::string& name) {
  CUfunction function = nullptr;
  check(api().cuModuleGetFunction(&function, module.get(), name.c_str()), "loading a kernel");
  return function;
}

// A failure here is left to the call that needs the context, so that destructors can use this too.
UseContext::UseContext(CUcontext context) {
  CUcontext current = nullptr;
  api().cuCtxGetCurrent(&current);
  pushed_ = current != context && api().cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

UseContext::~UseContext() {
  CUcontext popped = nullptr;
  if (pushed_) api().cuCtxPopCurrent(&popped);
}

}  // namespace isokern::cuda
