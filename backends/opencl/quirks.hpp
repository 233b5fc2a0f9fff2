// How OpenCL drivers differ: their known faults, which the backend and generated code steer around, and the target that
// each is lowered for.
#pragma once

#include <algorithm>

#include "backends/opencl/api.hpp"
#include "core/ir/target.hpp"

namespace isokern::opencl {

struct Quirks {
  bool cannot_run_optimized_code = false;
  bool cannot_build_in_parallel = false;
  bool rounds_i64_to_f32_twice = false;
  bool cannot_select_bytes = false;
  bool cannot_order_queues = false;
  bool mistakes_signs = false;
  bool cannot_round_constants = false;
  bool folds_float_zeros = false;
  bool misorders_widened = false;
  bool has_unfit_binaries = false;
  ir::FaultyBarriers faulty_barriers = ir::FaultyBarriers::none;
};

/// Returns the known faults of the device's driver, or none if ISOKERN_OPENCL_WORKAROUNDS is off.
Quirks quirks_of(cl_device_id device);

/// How one driver differs from another, as far as generated code can tell.
struct Profile {
  bool is_gpu;
  bool rounds_roughly;  // whether float division and square roots are not correctly rounded
  bool lacks_fma;
  size_t parameter_bytes;
  Quirks quirks;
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
                      .i64_to_f32 = profile.quirks.rounds_i64_to_f32_twice},
          .has_fast_functions = profile.is_gpu,
          .has_large_groups = profile.max_group_size >= ir::large_group_size,
          .cannot_select_bytes = profile.quirks.cannot_select_bytes,
          .mistakes_signs = profile.quirks.mistakes_signs,
          .cannot_round_constants = profile.quirks.cannot_round_constants,
          .folds_float_zeros = profile.quirks.folds_float_zeros,
          .misorders_widened = profile.quirks.misorders_widened,
          .faulty_barriers = profile.quirks.faulty_barriers};
}

}  // namespace isokern::opencl
