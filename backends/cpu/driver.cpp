// The entry points of the `cpu` backend: finding devices, and compiling for one that is not present.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <isokern/detail/runtime.hpp>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/device.hpp"
#include "backends/cpu/generator.hpp"
#include "backends/registry.hpp"
#include "backends/settings.hpp"
#include "core/platform/processor.hpp"
#include "core/support/cores.hpp"
#include "core/support/fail.hpp"

namespace isokern::cpu {
namespace {

int thread_count() {
  if (const std::optional chosen = chosen_threads()) return *chosen;
  const int cores = detail::usable_cores();
  return std::clamp(cores / detail::processes_on_cores(), 1, max_threads);
}

}  // namespace

detail::Discovery discover() {
  // Without a compiler the device still holds arrays. The compiler is looked for again at each compilation.
  detail::Discovery found;
  std::string compiler = "no compiler";
  ir::Target own = target;
  try {
    const Generator generator = Generator::find();
    compiler = generator.path();
    own.workarounds = generator.workarounds();
  } catch (const DeviceError& error) {
    found.problem = error.what();
  }
  DeviceInfo info = detail::HostBackend::describe(platform::this_processor().name, compiler);
  info.compute_units = thread_count();
  info.vector_bytes = platform::this_processor().instruction_set->vectors.bytes;
  found.devices.push_back(
      {info, own, [info] { return open(info.compute_units); }, platform::this_processor().bundle_targets});
  return found;
}

detail::Precompiler precompiler(const std::string& name) {
  DeviceInfo info = detail::HostBackend::describe({}, {});
  std::vector<const InstructionSet*> sets;
  std::vector<std::string> sections;
  std::vector<std::string> known{"cpu"};
  for (const InstructionSet& set : platform::family().instruction_sets) {
    known.push_back(fmt::format("cpu:{}", set.name));
    if (name != known.back() && !(name == "cpu" && set.is_default)) continue;
    sections.push_back(known.back());
    sets.push_back(&set);
    info.vector_bytes = set.vectors.bytes;
  }
  if (sections.empty()) detail::fail<DeviceError>("expected one of {}, got \"{}\"", fmt::join(known, ", "), name);

  // Each instruction set has a source of its own. They travel together, each ended by a zero byte.
  const auto translate = [sets](const ir::Kernel& kernel) {
    std::string sources;
    for (const InstructionSet* set : sets) sources += Generator::find().translate(kernel, *set).code + '\0';
    return sources;
  };
  const auto compile = [sets](const std::string& sources, const std::string& section) {
    const char* source = sources.c_str();
    auto set = sets.begin();
    for (; section.substr(sizeof "cpu") != (*set)->name; ++set) source += std::strlen(source) + 1;
    return Generator::find().compile(source, **set);
  };
  ir::Kernel nothing;
  nothing.name = "nothing";
  nothing.stage = ir::Stage::lowered;
  return {info, {target}, translate, sections, compile, translate(nothing)};
}

}  // namespace isokern::cpu
