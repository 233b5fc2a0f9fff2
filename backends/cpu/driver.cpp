#include <algorithm>
#include <isokern/detail/runtime.hpp>
#include <thread>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/device.hpp"
#include "backends/cpu/processor.hpp"
#include "backends/registry.hpp"
#include "backends/settings.hpp"
#include "core/support/process.hpp"

namespace isokern::cpu {
namespace {

int thread_count() {
  if (const std::optional chosen = chosen_threads()) return *chosen;
  const int cores = detail::allowed_cores().value_or(static_cast<int>(std::thread::hardware_concurrency()));
  return std::clamp(cores / detail::processes_on_cores(), 1, max_threads);
}

}  // namespace

detail::Discovery discover() {
  // Without a compiler the device still holds arrays. The compiler is looked for again at each compilation.
  detail::Discovery found;
  std::string compiler = "no C compiler";
  try {
    compiler = find_compiler();
  } catch (const DeviceError& error) {
    found.problem = error.what();
  }
  DeviceInfo info = detail::HostBackend::describe(this_processor().name, compiler);
  info.compute_units = thread_count();
  info.vector_bytes = this_processor().vector_bytes;
  found.devices.push_back({info, target, [info] { return open(info.compute_units); }, this_processor().bundle_targets});
  return found;
}

}  // namespace isokern::cpu
