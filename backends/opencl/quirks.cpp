#include "backends/opencl/quirks.hpp"

#include <cstdio>
#include <utility>

#include "backends/settings.hpp"
#include "core/platform/processor.hpp"

namespace isokern::opencl {
namespace {

constexpr std::string_view pocl = "Portable Computing Language";

std::string platform_of(cl_device_id device) {
  return query<std::string>(api().clGetPlatformInfo, device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM),
                            cl_uint{CL_PLATFORM_NAME});
}

}  // namespace

bool has_unfit_binaries(cl_device_id device) { return platform_of(device) == pocl; }

ir::Workarounds workarounds_for(cl_device_id device) {
  using enum ir::Workaround;
  if (!uses_workarounds()) return {};

  const auto name = device_info<std::string>(device, CL_DEVICE_NAME);
  // Oclgrind 21.10 lacks intrinsics that its own optimiser introduces, shares one LLVM context among threads with no
  // lock, and converts by way of double.
  if (name.starts_with("Oclgrind")) return {optimizer, parallel_builds, double_rounding};
  // Mesa 22.3 crashes in LLVM on an 8-bit select with a constant, lets a queue overtake an event that it awaits,
  // simplifies floats as if they were integers, compares widened integers wrongly, gives all events one time, and lets
  // clFinish return while flushed work still runs.
  if (name.starts_with("llvmpipe"))
    return {byte_selects, queue_order, float_zeros, widened_integers, event_times, early_finish};

  const std::string vendor = platform_of(device);
  if (vendor == "NVIDIA CUDA") return {signs};
  if ((device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) == 0) return {};

  std::pair version{0, 0};
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): what is not a version counts as the oldest
  std::sscanf(device_info<std::string>(device, CL_DRIVER_VERSION).c_str(), "%d.%d", &version.first, &version.second);
  // PoCL lets all items follow the first one's branch after a conditional barrier. Version 7 also repeats a load after
  // a barrier, when memory may have changed. Its pull request 2269 mends both.
  if (vendor == pocl) {
    ir::Workarounds all{rounded_constants};
    if (platform::this_processor().instruction_set->llvm_workarounds.has(bit_merges))
      all = all | ir::Workarounds{bit_merges};
    if (version > std::pair(7, 1)) return all;
    return all | (version.first == 7 ? ir::Workarounds{conditional_barriers, barrier_loads}
                                     : ir::Workarounds{conditional_barriers});
  }
  // Intel's runtime crashes while it compiles some conditional barriers, loses the sign of a negated 16-bit
  // integer, and loses negated floats at a barrier.
  if (vendor == "Intel(R) OpenCL" && version.first <= 2026) return {signs, conditional_barriers, negations};
  return {};
}

}  // namespace isokern::opencl
