// A libamdhip64.so.MAJOR with one GPU that can only be described. Offsets are those of AMD's headers for 5.2, 6.1
// and 7.1. With $MOCK_ARCHITECTURE it also serves as hipRTC and comgr, and pretends to work: code is the name of its
// architecture, no other is loaded, and nothing runs. $MOCK_BUS is a part of the GPU's PCI address.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

const char* const chosen = std::getenv("MOCK_ARCHITECTURE");
const int idle = chosen != nullptr ? 0 : 801;
thread_local int current = 7;  // as if the application had chosen another GPU

int describe(char* properties, size_t architecture, size_t multiprocessors) {
  const int count = 304;
  std::snprintf(properties + architecture, 256, "%s:sramecc+:xnack-", chosen != nullptr ? chosen : "gfx942");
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

int mock_downloads = 0;

int hipRuntimeGetVersion(int* version) { return give(version, MAJOR * 10000000 + 2 * 100000 + 21153); }
int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int hipDeviceTotalMem(size_t* bytes, int /*device*/) { return give(bytes, size_t{192} << 30); }
int hipDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, static_cast<size_t>(size), "Mock") > 0 ? 0 : 1;
}
int hipGetLastError() { return 0; }
const char* hipGetErrorName(int /*status*/) { return "hipErrorNotSupported"; }

#if MAJOR >= 6
int hipGetDevicePropertiesR0600(char* properties, int /*ordinal*/) { return describe(properties, 1160, 388); }
#endif
int hipGetDeviceProperties(char* properties, int /*ordinal*/) { return describe(properties, 396, 336); }

int hipGetDevice(int* device) { return give(device, current) + idle; }
int hipSetDevice(int device) { return give(&current, device) + idle; }

int hipMalloc(void** memory, size_t bytes) { return give(memory, std::calloc(bytes, 1)) + idle; }
int hipFree(void* memory) {
  std::free(memory);
  return idle;
}
int hipHostMalloc(void** memory, size_t bytes) { return hipMalloc(memory, bytes); }
int hipMemcpyDtoHAsync() {
  ++mock_downloads;
  return idle;
}
int hipHostFree(void* memory) { return hipFree(memory); }
int hipDeviceGetPCIBusId(char* address, int size, int /*device*/) {
  const char* const bus = std::getenv("MOCK_BUS");
  return std::snprintf(address, static_cast<size_t>(size), "0000:%s:00.0", bus != nullptr ? bus : "01") > 0 ? idle : 1;
}
int hipModuleLoadData(void** /*module*/, const char* code) {
  return idle != 0 || std::strcmp(code, chosen) == 0 ? idle : 209;
}

// NOLINTBEGIN(readability-identifier-naming)
int amd_comgr_get_isa_count(size_t* count) { return give(count, size_t{3}); }
int amd_comgr_get_isa_name(size_t k, const char** name) {
  return give(name, k == 0 ? "gfx906" : k == 1 ? "gfx908" : "gfx942");
}
// NOLINTEND(readability-identifier-naming)

const char* hiprtcGetErrorString(int /*status*/) { return "HIPRTC_ERROR_INTERNAL_ERROR"; }
int hiprtcCreateProgram(std::string** program) { return give(program, new std::string); }
int hiprtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}
int hiprtcCompileProgram(std::string* program, int /*count*/, const char** options) {
  return give(program, std::string(std::strchr(options[0], '=') + 1));
}
int hiprtcGetCodeSize(const std::string* program, size_t* size) { return give(size, program->size()); }
int hiprtcGetCode(const std::string* program, char* code) { return program->copy(code, program->size()) > 0 ? 0 : 1; }

#define UNSUPPORTED(name) \
  int name() { return idle; }

UNSUPPORTED(hiprtcGetProgramLogSize)
UNSUPPORTED(hiprtcGetProgramLog)
UNSUPPORTED(hipStreamCreateWithFlags)
UNSUPPORTED(hipStreamDestroy)
UNSUPPORTED(hipStreamSynchronize)
UNSUPPORTED(hipPointerGetAttribute)
UNSUPPORTED(hipMemcpyHtoDAsync)
UNSUPPORTED(hipMemcpyDtoDAsync)
UNSUPPORTED(hipMemcpyPeerAsync)
UNSUPPORTED(hipDeviceCanAccessPeer)
UNSUPPORTED(hipDeviceEnablePeerAccess)
UNSUPPORTED(hipStreamIsCapturing)
UNSUPPORTED(hipModuleUnload)
UNSUPPORTED(hipModuleGetFunction)
UNSUPPORTED(hipFuncGetAttribute)
UNSUPPORTED(hipModuleLaunchKernel)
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
