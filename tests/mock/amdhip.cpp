// A libamdhip64.so.MAJOR with one GPU that can only be described. Offsets are those of AMD's headers for 5.2, 6.1
// and 7.1.
#include <cstdio>
#include <cstring>

namespace {

int describe(char* properties, size_t architecture, size_t multiprocessors) {
  const int count = 304;
  std::snprintf(properties + architecture, 256, "gfx942:sramecc+:xnack-");
  std::memcpy(properties + multiprocessors, &count, sizeof count);
  return 0;
}

template <class T>
int give(T* target, T value) {
  *target = value;
  return 0;
}

}  // namespace

extern "C" {

int hipRuntimeGetVersion(int* version) { return give(version, MAJOR * 10000000 + 2 * 100000 + 21153); }
int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int hipDeviceTotalMem(size_t* bytes, int /*device*/) { return give(bytes, size_t{192} << 30); }
int hipDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, static_cast<size_t>(size), "Mock") > 0 ? 0 : 1;
}
const char* hipGetErrorName(int /*status*/) { return "hipErrorNotSupported"; }

#if MAJOR >= 6
int hipGetDevicePropertiesR0600(char* properties, int /*ordinal*/) { return describe(properties, 1160, 388); }
#endif
int hipGetDeviceProperties(char* properties, int /*ordinal*/) { return describe(properties, 396, 336); }

#define UNSUPPORTED(name) \
  int name() { return 801; }

UNSUPPORTED(hipGetDevice)
UNSUPPORTED(hipSetDevice)
UNSUPPORTED(hipStreamCreateWithFlags)
UNSUPPORTED(hipStreamDestroy)
UNSUPPORTED(hipStreamSynchronize)
UNSUPPORTED(hipMalloc)
UNSUPPORTED(hipFree)
UNSUPPORTED(hipPointerGetAttribute)
UNSUPPORTED(hipMemcpyHtoDAsync)
UNSUPPORTED(hipMemcpyDtoHAsync)
UNSUPPORTED(hipMemcpyDtoDAsync)
UNSUPPORTED(hipModuleLoadData)
UNSUPPORTED(hipModuleUnload)
UNSUPPORTED(hipModuleGetFunction)
UNSUPPORTED(hipModuleLaunchKernel)
UNSUPPORTED(hipHostMalloc)
UNSUPPORTED(hipHostFree)
UNSUPPORTED(hipEventCreateWithFlags)
UNSUPPORTED(hipEventDestroy)
UNSUPPORTED(hipEventRecord)
UNSUPPORTED(hipEventQuery)
UNSUPPORTED(hipEventSynchronize)
UNSUPPORTED(hipStreamWaitEvent)
UNSUPPORTED(hipEventElapsedTime)
UNSUPPORTED(hipStreamBeginCapture)
UNSUPPORTED(hipStreamEndCapture)
UNSUPPORTED(hipGraphDestroy)
UNSUPPORTED(hipGraphInstantiateWithFlags)
UNSUPPORTED(hipGraphExecDestroy)
UNSUPPORTED(hipGraphLaunch)
}
