// The CUDA driver, opened at run time.
#pragma once

#include <cuda.h>

#include <memory>
#include <string>

#include "backends/common/shared_library.hpp"
#include "backends/cuda/compiler.hpp"

namespace isokern::cuda {

struct Api {
  detail::SharedLibrary library{{"libcuda.so.1"}, "install the NVIDIA driver"};

  ISOKERN_IMPORT(cuInit);
  ISOKERN_IMPORT(cuDriverGetVersion);
  ISOKERN_IMPORT(cuGetErrorName);
  ISOKERN_IMPORT(cuGetErrorString);
  ISOKERN_IMPORT(cuDeviceGetCount);
  ISOKERN_IMPORT(cuDeviceGet);
  ISOKERN_IMPORT(cuDeviceGetName);
  ISOKERN_IMPORT(cuDeviceGetAttribute);
  ISOKERN_IMPORT(cuDeviceTotalMem);
  ISOKERN_IMPORT(cuDevicePrimaryCtxRetain);
  ISOKERN_IMPORT(cuDevicePrimaryCtxRelease);
  ISOKERN_IMPORT(cuCtxGetCurrent);
  ISOKERN_IMPORT(cuCtxGetDevice);
  ISOKERN_IMPORT(cuCtxPushCurrent);
  ISOKERN_IMPORT(cuCtxPopCurrent);
  ISOKERN_IMPORT(cuStreamCreate);
  ISOKERN_IMPORT(cuStreamDestroy);
  ISOKERN_IMPORT(cuStreamSynchronize);
  ISOKERN_IMPORT(cuMemAlloc);
  ISOKERN_IMPORT(cuMemFree);
  ISOKERN_IMPORT(cuPointerGetAttribute);
  ISOKERN_IMPORT(cuMemcpyHtoDAsync);
  ISOKERN_IMPORT(cuMemcpyDtoHAsync);
  ISOKERN_IMPORT(cuMemcpyDtoDAsync);
  ISOKERN_IMPORT(cuModuleLoadData);
  ISOKERN_IMPORT(cuModuleUnload);
  ISOKERN_IMPORT(cuModuleGetFunction);
  ISOKERN_IMPORT(cuLaunchKernel);
};

/// Throws DeviceError if there is no driver.
const Api& api();

[[noreturn]] void fail_call(CUresult result, const char* action);

inline void check(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) fail_call(result, action);
}

struct Release {
  void operator()(CUmodule module) const { api().cuModuleUnload(module); }
  void operator()(CUstream stream) const { api().cuStreamDestroy(stream); }
};

using Module = std::unique_ptr<CUmod_st, Release>;
using Stream = std::unique_ptr<CUstream_st, Release>;

int attribute(CUdevice device, CUdevice_attribute which);
Architecture architecture_of(CUdevice device);

/// Loads what `compile` made into the current context.
Module load_module(const std::string& image);
CUfunction find_function(const Module& module, const std::string& name);

/// Makes a context current until the end of the scope, and then leaves the caller's as it was.
class UseContext {
 public:
  explicit UseContext(CUcontext context);
  UseContext(const UseContext&) = delete;
  UseContext& operator=(const UseContext&) = delete;
  ~UseContext();

 private:
  bool pushed_ = false;
};

}  // namespace isokern::cuda
