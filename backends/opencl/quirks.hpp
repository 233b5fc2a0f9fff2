// Known faults of drivers, which generated code steers around.
#pragma once

#include "backends/opencl/api.hpp"

namespace isokern::opencl {

struct Quirks {
  bool cannot_run_optimized_code = false;
  bool rounds_i64_to_f32_twice = false;
  bool cannot_select_bytes = false;
};

inline Quirks quirks_of(cl_device_id device) {
  const auto name = device_info<std::string>(device, CL_DEVICE_NAME);
  // Oclgrind 21.10 lacks intrinsics that its own optimiser introduces, and converts by way of double.
  if (name.starts_with("Oclgrind")) return {.cannot_run_optimized_code = true, .rounds_i64_to_f32_twice = true};
  // Mesa 22.3 crashes in LLVM on an 8-bit select with a constant.
  return {.cannot_select_bytes = name.starts_with("llvmpipe")};
}

}  // namespace isokern::opencl
