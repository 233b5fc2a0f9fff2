// The entry points of the `cpu` backend: finding devices, and compiling for one that is not present.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <isokern/detail/runtime.hpp>
#include <thread>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/device.hpp"
#include "backends/cpu/dialect.hpp"
#include "backends/cpu/processor.hpp"
#include "backends/registry.hpp"
#include "backends/settings.hpp"
#include "core/support/fail.hpp"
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

detail::Precompiler precompiler(const std::string& name) {
  DeviceInfo info = detail::HostBackend::describe({}, {});
  std::vector<std::string> sections;
  std::vector<std::string> known{"cpu"};
  for (const InstructionSet& set : instruction_sets()) {
    known.push_back(fmt::format("cpu:{}", set.name));
    if (name != known.back() && !(name == "cpu" && set.is_default)) continue;
    sections.push_back(known.back());
    info.vector_bytes = set.vector_bytes;
  }
  if (sections.empty()) detail::fail<DeviceError>("expected one of {}, got \"{}\"", fmt::join(known, ", "), name);

  const auto translate = [](const ir::Kernel& kernel) { return codegen::print_c(kernel, dialect); };
  return {info, {target}, translate, sections, [](const std::string& source, const std::string& section) {
            std::vector<std::string> options = kernel_options(section.substr(sizeof "cpu"));
            // An old instruction set needs fma and floor from libm, which the application may not have loaded globally.
            options.insert(options.end(), {"-lm", "-s", "-Wl,-z,noseparate-code"});
            return compile(source, options);
          }};
}

}  // namespace isokern::cpu
