// How OpenCL drivers differ: their known faults, which the backend and generated code steer around, and the target that
// each is lowered for.
#pragma once

#include <algorithm>

#include "backends/opencl/api.hpp"
#include "core/ir/target.hpp"

namespace isokern::opencl {

/// Returns the workarounds that the device's driver is known to need, or none if ISOKERN_OPENCL_WORKAROUNDS is off.
ir::Workarounds workarounds_for(cl_device_id device);

/// Whether the driver's binaries are not worth keeping. Asking PoCL for one doubles the time of a compilation, for code
/// that is not specialised to a group's size.
bool has_unfit_binaries(cl_device_id device);

/// How one driver differs from another, as far as generated code can tell.
struct Profile {
  bool is_gpu;
  bool rounds_roughly;  // whether float division and square roots are not correctly rounded
  bool lacks_fma;
  size_t parameter_bytes;
  ir::Workarounds workarounds;
  int max_group_size = 256;
};

// Returns what lowering may assume of a driver. The limits are cautious: drivers keep some of the parameter bytes that
// they report for themselves, and many count threads in 32 bits.
inline ir::Target target_for(const Profile& profile) {
  return {.model = ir::Target::Model::threads,
          .has_addresses = false,
          .max_parameters = std::min<size_t>(profile.parameter_bytes, 2048) / sizeof(uint64_t),
          .max_threads = int64_t{1} << 31,
          .inexact = {.divide_f32 = profile.rounds_roughly,
                      .sqrt_f32 = profile.rounds_roughly,
                      .fma_f32 = profile.lacks_fma,
                      .i64_to_f32 = profile.workarounds.has(ir::Workaround::double_rounding)},
          .has_fast_functions = profile.is_gpu,
          .has_large_groups = profile.max_group_size >= ir::large_group_size,
          .workarounds = profile.workarounds};
}

}  // namespace isokern::opencl
