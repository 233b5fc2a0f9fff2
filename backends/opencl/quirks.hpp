// Known faults of drivers, which the backend and generated code steer around.
#pragma once

#include "backends/opencl/api.hpp"
#include "core/ir/target.hpp"

namespace isokern::opencl {

struct Quirks {
  bool cannot_run_optimized_code = false;
  bool rounds_i64_to_f32_twice = false;
  bool cannot_select_bytes = false;
  bool cannot_order_queues = false;
  bool mistakes_signs = false;
  bool has_unfit_binaries = false;
  ir::FaultyBarriers faulty_barriers = ir::FaultyBarriers::none;
};

/// Returns the known faults of the device's driver, or none if ISOKERN_OPENCL_WORKAROUNDS is off.
Quirks quirks_of(cl_device_id device);

}  // namespace isokern::opencl
