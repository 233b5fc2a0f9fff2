// The HIP backend's idea of AMD's ABI, against the headers that the build found.
#define __HIP_PLATFORM_AMD__           // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "backends/common/shared_library.hpp"
#include "backends/hip/abi.hpp"
#include "backends/hip/api.hpp"
#include "tests/support.hpp"

namespace hip_headers_tests {

namespace api = ik::cuda_hip;

// As in a call of `bind`, which compiles only for a like signature, but with no need to link the function.
#define CHECK_SIGNATURE(member, cuda_name, name, parameters) \
  api::bind(table.member, static_cast<decltype(&name)>(nullptr));

TEST_CASE("HIP's signatures, constants and offsets are as the backend takes them") {
  [](api::Api table) {
    ISOKERN_DRIVER_FUNCTIONS(CHECK_SIGNATURE)
    CHECK_SIGNATURE(forget_error, , hipGetLastError, )
  }({});
  [](api::Compiler table) {
    ISOKERN_COMPILER_FUNCTIONS(CHECK_SIGNATURE)
    CHECK_SIGNATURE(explain, , hiprtcGetErrorString, )
  }({});
  [](ik::hip::Runtime table) {
    CHECK_SIGNATURE(get_current, , hipGetDevice, )
    CHECK_SIGNATURE(set_current, , hipSetDevice, )
    CHECK_SIGNATURE(enable_peer, , hipDeviceEnablePeerAccess, )
    CHECK_SIGNATURE(copy_between, , hipMemcpyPeerAsync, )
    CHECK_SIGNATURE(error_name, , hipGetErrorName, )
  }({});

  CHECK(api::success == int{hipSuccess});
  CHECK(api::success == int{HIPRTC_SUCCESS});
  CHECK(api::out_of_memory == int{hipErrorOutOfMemory});
  CHECK(api::no_device == int{hipErrorNoDevice});
  CHECK(api::illegal_address == int{hipErrorIllegalAddress});
  CHECK(api::device_pointer_attribute == int{HIP_POINTER_ATTRIBUTE_DEVICE_POINTER});
  CHECK(api::registers_attribute == int{HIP_FUNC_ATTRIBUTE_NUM_REGS});
  CHECK(api::local_bytes_attribute == int{HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES});
  CHECK(api::memory_type_attribute == int{HIP_POINTER_ATTRIBUTE_MEMORY_TYPE});
  CHECK(api::device_ordinal_attribute == int{HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL});
  CHECK(ik::hip::device_memory_type(HIP_VERSION_MAJOR) == int{hipMemoryTypeDevice});
  CHECK(api::launch_buffer == reinterpret_cast<uintptr_t>(HIP_LAUNCH_PARAM_BUFFER_POINTER));
  CHECK(api::launch_buffer_size == reinterpret_cast<uintptr_t>(HIP_LAUNCH_PARAM_BUFFER_SIZE));
  CHECK(ik::hip::launch_end == reinterpret_cast<uintptr_t>(HIP_LAUNCH_PARAM_END));
  CHECK(hipStreamDefault == 0);
  CHECK(api::not_ready == int{hipErrorNotReady});
  CHECK(api::non_blocking_stream == hipStreamNonBlocking);
  CHECK(api::event_without_timing == hipEventDisableTiming);
  CHECK(api::portable_pinned == hipHostMallocPortable);
  CHECK(api::relaxed_capture == int{hipStreamCaptureModeRelaxed});

#define EXPANDED_NAME(name) ISOKERN_QUOTE(name)
  constexpr ik::hip::PropertiesLayout layout = ik::hip::properties_layout(HIP_VERSION_MAJOR);
  CHECK(std::string(layout.function) == EXPANDED_NAME(hipGetDeviceProperties));
  CHECK(layout.bytes == sizeof(hipDeviceProp_t));
  CHECK(layout.architecture == offsetof(hipDeviceProp_t, gcnArchName));
  CHECK(layout.multiprocessors == offsetof(hipDeviceProp_t, multiProcessorCount));
  CHECK(ik::hip::architecture_bytes == sizeof(hipDeviceProp_t::gcnArchName));
}

}  // namespace hip_headers_tests
