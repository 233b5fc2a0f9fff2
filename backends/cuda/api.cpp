#include "backends/cuda/api.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include <bit>

#include "backends/common/shared_library.hpp"
#include "core/device/backend.hpp"

namespace isokern::cuda {
namespace {

static_assert(cuda_hip::out_of_memory == CUDA_ERROR_OUT_OF_MEMORY && cuda_hip::no_device == CUDA_ERROR_NO_DEVICE &&
              cuda_hip::illegal_address == CUDA_ERROR_ILLEGAL_ADDRESS &&
              cuda_hip::device_pointer_attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER &&
              cuda_hip::host_pointer_attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER &&
              cuda_hip::local_bytes_attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES &&
              cuda_hip::registers_attribute == CU_FUNC_ATTRIBUTE_NUM_REGS &&
              cuda_hip::not_ready == CUDA_ERROR_NOT_READY && cuda_hip::non_blocking_stream == CU_STREAM_NON_BLOCKING &&
              cuda_hip::event_without_timing == CU_EVENT_DISABLE_TIMING &&
              cuda_hip::portable_pinned == CU_MEMHOSTALLOC_PORTABLE &&
              cuda_hip::relaxed_capture == CU_STREAM_CAPTURE_MODE_RELAXED);

/// The driver's library, and its functions that have no counterpart in HIP.
struct Driver {
  detail::SharedLibrary library{{"libcuda.so.1"}, "install the NVIDIA driver"};

  ISOKERN_IMPORT(cuInit);
  ISOKERN_IMPORT(cuDriverGetVersion);
  ISOKERN_IMPORT(cuGetErrorName);
  ISOKERN_IMPORT(cuGetErrorString);
  ISOKERN_IMPORT(cuDeviceGetAttribute);
  ISOKERN_IMPORT(cuDevicePrimaryCtxRetain);
  ISOKERN_IMPORT(cuCtxGetCurrent);
  ISOKERN_IMPORT(cuCtxSetCurrent);
  ISOKERN_IMPORT(cuCtxEnablePeerAccess);
  ISOKERN_IMPORT(cuMemcpyPeerAsync);
};

const Driver& driver() {
  static const Driver* const loaded = new Driver;  // never closed: a driver's threads outlive main
  return *loaded;
}

std::string explain(int status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver().cuGetErrorName(static_cast<CUresult>(status), &name);
  driver().cuGetErrorString(static_cast<CUresult>(status), &meaning);
  return fmt::format("{} ({})", meaning != nullptr ? meaning : "unknown",
                     name != nullptr ? name : std::to_string(status));
}

uintptr_t make_current(uintptr_t context) {
  auto* const wanted = reinterpret_cast<CUcontext>(context);  // NOLINT(performance-no-int-to-ptr)
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  if (current != wanted) driver().cuCtxSetCurrent(wanted);
  return reinterpret_cast<uintptr_t>(current);
}

bool has_no_context() {
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  return current == nullptr;
}

/// Returns the symbol to load in place of `symbol`. cuda.h may name a version of a function that drivers before CUDA
/// 12.8 lack, and the first version has the same signature.
const char* oldest(const char* symbol) {
  return std::string_view(symbol) == "cuEventElapsedTime_v2" ? "cuEventElapsedTime" : symbol;
}

cuda_hip::Api load_api() {
  const detail::SharedLibrary& library = driver().library;
  cuda_hip::Api table{"CUDA", reinterpret_cast<uintptr_t>(CU_LAUNCH_PARAM_END), explain, make_current, has_no_context};
#define ISOKERN_BIND(member, name, hip_name, parameters) \
  cuda_hip::bind(table.member, library.function<decltype(::name)>(oldest(ISOKERN_QUOTE(name))));
  ISOKERN_DRIVER_FUNCTIONS(ISOKERN_BIND)
#undef ISOKERN_BIND
  table.enable_peer = [](uintptr_t context) -> int {
    return driver().cuCtxEnablePeerAccess(std::bit_cast<CUcontext>(context), 0);
  };
  cuda_hip::bind(table.copy_between, driver().cuMemcpyPeerAsync);
  return table;
}

CUdevice device_at(int ordinal) {
  CUdevice device = 0;
  api().check(api().get_device(&device, ordinal), "describing a device");
  return device;
}

int attribute(int ordinal, CUdevice_attribute which) {
  int value = 0;
  api().check(driver().cuDeviceGetAttribute(&value, which, device_at(ordinal)), "describing a device");
  return value;
}

}  // namespace

const cuda_hip::Api& api() {
  static const cuda_hip::Api table = load_api();
  return table;
}

int count_devices() {
  const CUresult started = driver().cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE) return 0;
  api().check(started, "starting the driver");
  int count = 0;
  api().check(api().count_devices(&count), "counting devices");
  return count;
}

int count_multiprocessors(int ordinal) { return attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT); }

Architecture architecture_of(int ordinal) {
  int driver_version = 0;
  api().check(driver().cuDriverGetVersion(&driver_version), "asking the driver's version");
  return {10 * attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          driver_version};
}

cuda_hip::Gpu open_gpu(int ordinal) {
  CUcontext context = nullptr;
  api().check(driver().cuDevicePrimaryCtxRetain(&context, device_at(ordinal)), "opening the device");
  const Architecture architecture = architecture_of(ordinal);
  return {api(),
          ordinal,
          reinterpret_cast<uintptr_t>(context),
          context,
          ".cu",
          [=](const std::string& source, cuda_hip::Arithmetic arithmetic) {
            return compile(source, arithmetic, architecture);
          },
          [=] { return compile_options(cuda_hip::Arithmetic::exact, architecture); },
          [=] { return toolchain(architecture); },
          [=] { return make_timer(architecture); },
          [=] { return open_blas(architecture); }};
}

}  // namespace isokern::cuda
