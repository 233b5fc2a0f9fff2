#include "backends/opencl/quirks.hpp"

#include <cstdio>
#include <utility>

#include "backends/settings.hpp"

namespace isokern::opencl {

Quirks quirks_of(cl_device_id device) {
  using enum ir::FaultyBarriers;
  if (!uses_workarounds()) return {};

  const auto name = device_info<std::string>(device, CL_DEVICE_NAME);
  // Oclgrind 21.10 lacks intrinsics that its own optimiser introduces, shares one LLVM context among threads with no
  // lock, and converts by way of double.
  if (name.starts_with("Oclgrind"))
    return {.cannot_run_optimized_code = true, .cannot_build_in_parallel = true, .rounds_i64_to_f32_twice = true};
  // Mesa 22.3 crashes in LLVM on an 8-bit select with a constant, lets a queue overtake an event that it awaits,
  // simplifies floats as if they were integers, and compares widened integers wrongly.
  if (name.starts_with("llvmpipe"))
    return {
        .cannot_select_bytes = true, .cannot_order_queues = true, .folds_float_zeros = true, .misorders_widened = true};

  const auto platform = query<std::string>(
      api().clGetPlatformInfo, device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM), cl_uint{CL_PLATFORM_NAME});
  if (platform == "NVIDIA CUDA") return {.mistakes_signs = true};
  if ((device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) == 0) return {};

  std::pair version{0, 0};
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): what is not a version counts as the oldest
  std::sscanf(device_info<std::string>(device, CL_DRIVER_VERSION).c_str(), "%d.%d", &version.first, &version.second);
  // PoCL lets all items follow the first one's branch after a conditional barrier. Version 7 also repeats a load after
  // a barrier, when memory may have changed. Its pull request 2269 mends both.
  // Asking it for a binary doubles the time of a compilation, for code that is not specialised to a group's size.
  if (platform == "Portable Computing Language") {
    return {.cannot_round_constants = true,
            .has_unfit_binaries = true,
            .faulty_barriers = version > std::pair(7, 1) ? none
                               : version.first == 7      ? all
                                                         : conditional};
  }
  // Intel's runtime crashes while it compiles some conditional barriers, and loses the sign of a negated 16-bit
  // integer.
  if (platform == "Intel(R) OpenCL" && version.first <= 2026)
    return {.mistakes_signs = true, .faulty_barriers = conditional};
  return {};
}

}  // namespace isokern::opencl
