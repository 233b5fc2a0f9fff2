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
  const std::string message = fmt::format("CUDA failed at {}: {} ({})", action, meaning != nullptr ? meaning : "unknown",
                                          name != nullptr ? name : std::to_string(result));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message + "; drop some arrays, or call trim()");
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS) {
    throw DeviceError(message + "; an earlier kernel indexed out of range, and ISOKERN_DEVICE=reference finds its line");
  }
  throw DeviceError(message);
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
