// CUDA's driver API and HIP's module API, which are twins, as one table of functions. Handles are void*, statuses and
// enumerations are int, and device addresses are uint64_t.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

namespace isokern::cuda_hip {

// X(member, CUDA's name, HIP's name, parameters)
// clang-format off
#define ISOKERN_DRIVER_FUNCTIONS(X)                                                                   \
  X(count_devices,     cuDeviceGetCount,      hipGetDeviceCount,        (int*))                       \
  X(get_device,        cuDeviceGet,           hipDeviceGet,             (int*, int))                  \
  X(device_name,       cuDeviceGetName,       hipDeviceGetName,         (char*, int, int))            \
  X(device_memory,     cuDeviceTotalMem,      hipDeviceTotalMem,        (size_t*, int))               \
  X(create_stream,     cuStreamCreate,        hipStreamCreateWithFlags, (void**, unsigned))           \
  X(destroy_stream,    cuStreamDestroy,       hipStreamDestroy,         (void*))                      \
  X(wait_for_stream,   cuStreamSynchronize,   hipStreamSynchronize,     (void*))                      \
  X(allocate,          cuMemAlloc,            hipMalloc,                (void**, size_t))             \
  X(free,              cuMemFree,             hipFree,                  (void*))                      \
  X(pointer_attribute, cuPointerGetAttribute, hipPointerGetAttribute,   (void*, int, uint64_t))       \
  X(upload,            cuMemcpyHtoDAsync,     hipMemcpyHtoDAsync,       (uint64_t, const void*, size_t, void*)) \
  X(download,          cuMemcpyDtoHAsync,     hipMemcpyDtoHAsync,       (void*, uint64_t, size_t, void*)) \
  X(copy,              cuMemcpyDtoDAsync,     hipMemcpyDtoDAsync,       (uint64_t, uint64_t, size_t, void*)) \
  X(load_module,       cuModuleLoadData,      hipModuleLoadData,        (void**, const void*))        \
  X(unload_module,     cuModuleUnload,        hipModuleUnload,          (void*))                      \
  X(find_function,     cuModuleGetFunction,   hipModuleGetFunction,     (void**, void*, const char*)) \
  X(allocate_pinned,   cuMemHostAlloc,        hipHostMalloc,            (void**, size_t, unsigned))   \
  X(free_pinned,       cuMemFreeHost,         hipHostFree,              (void*))                      \
  X(create_event,      cuEventCreate,         hipEventCreateWithFlags,  (void**, unsigned))           \
  X(destroy_event,     cuEventDestroy,        hipEventDestroy,          (void*))                      \
  X(record_event,      cuEventRecord,         hipEventRecord,           (void*, void*))               \
  X(query_event,       cuEventQuery,          hipEventQuery,            (void*))                      \
  X(wait_for_event,    cuEventSynchronize,    hipEventSynchronize,      (void*))                      \
  X(await_event,       cuStreamWaitEvent,     hipStreamWaitEvent,       (void*, void*, unsigned))     \
  X(time_between,      cuEventElapsedTime,    hipEventElapsedTime,      (float*, void*, void*))       \
  X(begin_capture,     cuStreamBeginCapture,  hipStreamBeginCapture,    (void*, int))                 \
  X(end_capture,       cuStreamEndCapture,    hipStreamEndCapture,      (void*, void**))              \
  X(destroy_graph,     cuGraphDestroy,        hipGraphDestroy,          (void*))                      \
  X(instantiate,       cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, (void**, void*, uint64_t)) \
  X(destroy_runnable,  cuGraphExecDestroy,    hipGraphExecDestroy,      (void*))                      \
  X(launch_graph,      cuGraphLaunch,         hipGraphLaunch,           (void*, void*))               \
  X(launch,            cuLaunchKernel,        hipModuleLaunchKernel,                                  \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**))
// clang-format on

#define ISOKERN_DECLARE_MEMBER(member, cuda_name, hip_name, parameters) \
  std::add_pointer_t<int parameters> member = nullptr;

// The constants that have the same value in CUDA and in HIP.
inline constexpr int success = 0;
inline constexpr int out_of_memory = 2;
inline constexpr int no_device = 100;
inline constexpr int not_ready = 600;
inline constexpr int illegal_address = 700;
inline constexpr int device_pointer_attribute = 3;
inline constexpr int host_pointer_attribute = 4;
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned portable_pinned = 1;
inline constexpr int relaxed_capture = 2;
inline constexpr uintptr_t launch_buffer = 1;
inline constexpr uintptr_t launch_buffer_size = 2;

/// One vendor's driver functions.
struct Api {
  const char* vendor = nullptr;
  uintptr_t launch_end = 0;  // ends the list of a launch's options
  std::string (*explain)(int status) = nullptr;
  /// Makes a context (CUDA) or a device (HIP) the thread's current one, and returns the previous one. It ignores a
  /// failure, which the next call that needs the context reports.
  uintptr_t (*make_current)(uintptr_t context) = nullptr;
  bool has_graphs = true;
  /// Whether a query that fails leaves an error behind, for the application to find.
  bool keeps_last_error = true;

  ISOKERN_DRIVER_FUNCTIONS(ISOKERN_DECLARE_MEMBER)

  void check(int status, const char* action) const {
    if (status != success) fail(status, action);
  }
  [[noreturn]] void fail(int status, const char* action) const;
};

template <class A, class B>
constexpr bool passed_alike = sizeof(A) == sizeof(B) && !std::is_floating_point_v<A> && !std::is_floating_point_v<B>;

/// Sets a member of a table to a vendor's function, whose declaration must have the same calling convention.
template <class Result, class... Parameters, class VendorResult, class... VendorParameters>
void bind(Result (*&member)(Parameters...), VendorResult (*function)(VendorParameters...)) {
  static_assert(passed_alike<Result, VendorResult> && (passed_alike<Parameters, VendorParameters> && ...));
  member = reinterpret_cast<Result (*)(Parameters...)>(reinterpret_cast<void (*)()>(function));
}

/// A module, a program or a graph, with the function that releases it.
using Owned = std::unique_ptr<void, int (*)(void*)>;

}  // namespace isokern::cuda_hip
