#include <charconv>
#include <thread>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/device.hpp"
#include "backends/cpu/processor.hpp"
#include "backends/registry.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/host.hpp"

namespace isokern::cpu {
namespace {

constexpr int max_threads = 1024;

int thread_count() {
  const std::string setting = detail::environment("ISOKERN_THREADS");
  if (setting.empty()) {
    if (const std::optional<int> cores = detail::allowed_cores()) return *cores;
    return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, max_threads);
  }
  int count = 0;
  const char* const end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, count).ptr != end || count < 1 || count > max_threads) {
    detail::fail<DeviceError>("ISOKERN_THREADS is \"{}\"; expected a number from 1 to {}", setting, max_threads);
  }
  return count;
}

}  // namespace

detail::Discovery discover() {
  // Without a compiler the device still holds arrays, and it is looked for again at each compilation.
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
