// CUDA's driver API and HIP's module API, which are twins, as one table of functions; NVRTC and hipRTC as another; and
// an open GPU, which has both. Handles are void*, statuses and enumerations are int, and device addresses are uint64_t.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace isokern::detail {
class WorkTimer;
struct BlasProduct;
}  // namespace isokern::detail

namespace isokern::cuda_hip {

// X(member, CUDA's name, HIP's name, parameters)
// clang-format off
#define ISOKERN_DRIVER_FUNCTIONS(X)                                                                   \
  X(count_devices,     cuDeviceGetCount,      hipGetDeviceCount,        (int*))                       \
  X(get_device,        cuDeviceGet,           hipDeviceGet,             (int*, int))                  \
  X(device_name,       cuDeviceGetName,       hipDeviceGetName,         (char*, int, int))            \
  X(device_memory,     cuDeviceTotalMem,      hipDeviceTotalMem,        (size_t*, int))               \
  X(pci_address,       cuDeviceGetPCIBusId,   hipDeviceGetPCIBusId,     (char*, int, int))            \
  X(can_access_peer,   cuDeviceCanAccessPeer, hipDeviceCanAccessPeer,   (int*, int, int))             \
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
  X(function_attribute, cuFuncGetAttribute,   hipFuncGetAttribute,      (int*, int, void*))           \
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
  X(query_capture,     cuStreamIsCapturing,   hipStreamIsCapturing,     (void*, int*))                \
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
inline constexpr int memory_type_attribute = 2;
inline constexpr int device_pointer_attribute = 3;
inline constexpr int host_pointer_attribute = 4;
inline constexpr int device_ordinal_attribute = 9;
inline constexpr int local_bytes_attribute = 3;
inline constexpr int registers_attribute = 4;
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
  /// Whether the thread has no current context. Null for HIP, where it always has a device.
  bool (*has_no_context)() = nullptr;
  /// Clears the thread's last error. HIP keeps that of any failed call until the application asks, which would then
  /// blame its own latest call.
  int (*forget_error)() = [] { return success; };

  // Where AMD's runtime differs from CUDA, and from HIP on CUDA.
  /// Whether capturing a stream is harmless to other threads. On AMD's runtime, any thread's hipMemcpy or hipMemset
  /// fails meanwhile, in every mode of capture, and spoils the capture too.
  bool can_capture = true;
  /// Whether an event may be used once its stream is destroyed. AMD's runtime would read the freed stream.
  bool events_outlive_streams = true;
  /// The value of memory_type_attribute for a GPU's own memory, if the runtime maps such memory on other GPUs that
  /// cannot reach it.
  std::optional<int> device_memory_type = {};

  ISOKERN_DRIVER_FUNCTIONS(ISOKERN_DECLARE_MEMBER)
  // These two name a GPU as make_current does. The first lets the current GPU reach another's memory.
  int (*enable_peer)(uintptr_t context) = nullptr;
  int (*copy_between)(uint64_t target, uintptr_t target_context, uint64_t source, uintptr_t source_context,
                      size_t bytes, void* stream) = nullptr;

  void check(int status, const char* action) const {
    if (status != success) fail(status, action);
  }
  [[noreturn]] void fail(int status, const char* action) const;
  /// Returns whether the status is `tolerated`, a failure that the caller handles. Throws for any other failure.
  [[nodiscard]] bool fails_with(int tolerated, int status, const char* action) const;
};

template <class A, class B>
constexpr bool passed_alike = sizeof(A) == sizeof(B) && !std::is_floating_point_v<A> && !std::is_floating_point_v<B>;

/// Sets a member of a table to a vendor's function, whose declaration must have the same calling convention.
template <class Result, class... Parameters, class VendorResult, class... VendorParameters>
void bind(Result (*&member)(Parameters...), VendorResult (*function)(VendorParameters...)) {
  static_assert(passed_alike<Result, VendorResult> && (passed_alike<Parameters, VendorParameters> && ...));
  member = reinterpret_cast<Result (*)(Parameters...)>(reinterpret_cast<void (*)()>(function));
}

// clang-format off
#define ISOKERN_COMPILER_FUNCTIONS(X)                                                                        \
  X(create,    nvrtcCreateProgram,     hiprtcCreateProgram,                                                  \
    (void**, const char*, const char*, int, const char**, const char**))                                     \
  X(destroy,   nvrtcDestroyProgram,    hiprtcDestroyProgram,    (void**))                                    \
  X(build,     nvrtcCompileProgram,    hiprtcCompileProgram,    (void*, int, const char**))                  \
  X(log_size,  nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (void*, size_t*))                            \
  X(log,       nvrtcGetProgramLog,     hiprtcGetProgramLog,     (void*, char*))                              \
  X(code_size, nvrtcGetCUBINSize,      hiprtcGetCodeSize,       (void*, size_t*))                            \
  X(code,      nvrtcGetCUBIN,          hiprtcGetCode,           (void*, char*))
// clang-format on

/// The functions of NVRTC or of hipRTC. Neither needs a GPU.
struct Compiler {
  const char* name = nullptr;
  const char* (*explain)(int status) = nullptr;

  ISOKERN_COMPILER_FUNCTIONS(ISOKERN_DECLARE_MEMBER)

  void check(int status) const;
  /// Compiles `source` to the image that Api::load_module takes. Throws DeviceError.
  [[nodiscard]] std::string compile(const std::string& source, const std::vector<std::string>& options) const;
};

/// How a compiler treats floats. isokern's own kernels are `exact`; the others are for the benchmark's baselines.
enum class Arithmetic : uint8_t { exact, vendor_default, vendor_fast };

/// Submits a product to a stream, while its GPU is current.
using Blas = std::function<void(const detail::BlasProduct&, void* stream, std::span<const uint64_t> words)>;

/// One open GPU of either vendor.
struct Gpu {
  const Api& api;
  int ordinal;
  uintptr_t context;  // for Api::make_current
  void* native_context;
  const char* source_suffix;
  std::function<std::string(const std::string& source, Arithmetic arithmetic)> compile;
  std::function<std::vector<std::string>()> exact_options;
  /// Identifies the compiler, for Backend::toolchain.
  std::function<std::string()> toolchain;
  /// For Backend::make_timer; it may be empty.
  std::function<std::unique_ptr<detail::WorkTimer>()> make_timer = {};
  /// Opens the vendor's BLAS for this GPU, which is current. It may be empty, and so may its result.
  std::function<Blas()> open_blas = {};

  /// Makes the GPU current until the end of the scope, and then restores the caller's current one.
  class Use {
   public:
    explicit Use(const Gpu& gpu) : gpu_(gpu), previous_(gpu.api.make_current(gpu.context)) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      if (previous_ != gpu_.context) gpu_.api.make_current(previous_);
    }

   private:
    const Gpu& gpu_;
    uintptr_t previous_;
  };

  /// Takes ownership of a driver's object. It is released with this GPU current, whichever thread drops it.
  [[nodiscard]] std::shared_ptr<void> own(void* object, int (*release)(void*)) const {
    return {object, [this, release](void* last) {
              const Use use(*this);
              release(last);
            }};
  }

  /// Loads a module, which keeps its image: HIP does not copy that.
  [[nodiscard]] std::shared_ptr<void> load(std::string image) const {
    const Use use(*this);
    auto kept = std::make_shared<const std::string>(std::move(image));
    void* module = nullptr;
    api.check(api.load_module(&module, kept->data()), "loading a kernel");
    return {module, [unload = api.unload_module, kept](void* last) { unload(last); }};
  }

  [[nodiscard]] void* find(const std::shared_ptr<void>& module, const std::string& name) const {
    const Use use(*this);
    void* function = nullptr;
    api.check(api.find_function(&function, module.get(), name.c_str()), "loading a kernel");
    return function;
  }
};

}  // namespace isokern::cuda_hip
