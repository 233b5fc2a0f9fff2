#include "backends/cuda_hip/device.hpp"
#include "backends/hip/api.hpp"
#include "backends/hip/target.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::hip {

detail::Precompiler precompiler(const std::string& name) {
  const std::string architecture = name.substr(std::min(name.size(), sizeof "hip"));
  if (architecture.empty() || architecture.find(':') != std::string::npos)
    detail::fail<DeviceError>("expected an architecture without features, as in hip:gfx942, got \"{}\"", name);

  const int compute_units = architecture == "gfx942" ? 304 : 104;  // an MI300X, or an MI210
  return cuda_hip::precompiler(name, target_for(architecture), compute_units, [=](const std::string& source) {
    return compile(source, cuda_hip::Arithmetic::exact, architecture);
  });
}

}  // namespace isokern::hip
