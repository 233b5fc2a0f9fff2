#include "backends/codegen/spirv_tools.hpp"
#include "backends/opencl/form.hpp"
#include "backends/opencl/target.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::opencl {
namespace {

/// Returns the targets of the known drivers that take SPIR-V. For most kernels they all give the same code, which is
/// then stored once.
std::vector<ir::Target> likely_targets() {
  using enum ir::FaultyBarriers;
  std::vector<ir::Target> targets;
  for (const bool rough : {false, true}) {
    for (const size_t parameter_bytes : {size_t{1024}, size_t{2048}}) {
      targets.push_back(target_for({true, rough, false, parameter_bytes, {}}));
      for (const Quirks quirks : {Quirks{}, Quirks{.faulty_barriers = conditional}, Quirks{.faulty_barriers = all},
                                  Quirks{.mistakes_signs = true, .faulty_barriers = conditional}}) {
        targets.push_back(target_for({false, rough, false, parameter_bytes, quirks}));
      }
    }
  }
  return targets;
}

}  // namespace

detail::Precompiler precompiler(const std::string& name) {
  if (name != "spirv") detail::fail<DeviceError>("expected spirv, which has no architectures, got \"{}\"", name);
  if (!codegen::has_spirv) throw DeviceError("this build has no SPIR-V; install SPIRV-Tools and rebuild");
  DeviceInfo info;
  info.kind = DeviceKind::gpu;
  info.compute_units = 32;
  info.max_shared_bytes = 32 << 10;  // the least that OpenCL allows
  return {info, likely_targets(), to_spirv, {name}, [](const std::string& module, const std::string& /*section*/) {
            return module;
          }};
}

}  // namespace isokern::opencl
