#include "conformance/faults/files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <isokern/error.hpp>

#include "backends/codegen/spirv.hpp"
#include "conformance/faults/reproducer.hpp"
#include "core/device/device_state.hpp"

namespace isokern::conformance {

void make_files(const detail::Capture& launch, const Device& device, int timeout, const TakeFile& take) {
  if (device.state().is_interpreter()) return;
  const Script script = script_of(launch, device);
  detail::Backend& backend = device.state().backend();
  const detail::Source source = backend.translate(script.kernel);
  take("kernel" + source.suffix, source.code);
  if constexpr (codegen::has_spirv) {
    if (source.suffix == ".spv") {
      std::vector<uint32_t> words(source.code.size() / sizeof(uint32_t));
      std::memcpy(words.data(), source.code.data(), source.code.size());
      take("kernel.spvasm", codegen::disassemble_spirv(words));
    }
  }
  take("options.txt", fmt::format("{}\n", fmt::join(source.options, " ")));
  take("reproduce.c", write_reproducer(launch, script, source, device, timeout));
  try {
    take("build.log", backend.compile(script.kernel, {})->build_log());
  } catch (const DeviceError& error) {
    take("build.log", error.what());
  }
}

}  // namespace isokern::conformance
