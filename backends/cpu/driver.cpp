#include <charconv>
#include <fstream>
#include <thread>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/device.hpp"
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

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

int vector_bytes() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return 64;
  if (__builtin_cpu_supports("avx")) return 32;
#endif
  return 16;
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
  DeviceInfo info = detail::HostBackend::describe(processor_name(), compiler);
  info.compute_units = thread_count();
  info.vector_bytes = vector_bytes();
  found.devices.push_back({info, {.model = ir::Target::Model::loops, .cannot_negate_fma = true}, [info] {
                             return open(info.compute_units);
                           }});
  return found;
}

}  // namespace isokern::cpu
