#include "cli/trial.hpp"

#include <fmt/format.h>

#include "cli/settings.hpp"
#include "conformance/processes/worker.hpp"
#include "conformance/reports/text.hpp"
#include "core/ir/workarounds.hpp"

namespace isokern::cli {

Trial::Trial(const std::vector<std::string>& device_ids, const TrialOptions& options) {
  conformance::throw_on_interrupts();
  // Development builds of a driver share a version, so a kernel from its cache may be another build's.
  for (const char* name : {"TMPDIR", "POCL_CACHE_DIR"}) setenv(name, scratch_.path().c_str(), 1);
  for (const char* name : {"CUDA_CACHE_DISABLE", "MESA_SHADER_CACHE_DISABLE"}) setenv(name, "1", 1);
  for (const char* name : {"AMD_COMGR_CACHE", "NEO_CACHE_PERSISTENT"}) setenv(name, "0", 1);
  compile_afresh();
  ir::is_bare = options.bare;
  if (!options.il.empty()) setenv("ISOKERN_OPENCL_IL", options.il.c_str(), 1);
  make_folder("--report", options.report);

  std::vector<std::string> unavailable;
  devices = conformance::find_devices(device_ids, conformance::Seconds(options.timeout), unavailable);
  for (const std::string& reason : unavailable) say("not run: " + without_line(Error(reason)));
  for (const conformance::DeviceResults& device : devices) {
    if (options.il == "spirv" && device.id.starts_with("opencl:") && !device.driver.ends_with("SPIR-V")) {
      detail::fail<Error>("--il spirv: {} ({}) does not accept SPIR-V, or isokern was built without SPIRV-Tools",
                          device.id, conformance::printable(device.name));
    }
  }
}

void say(const std::string& text) {
  std::string lines;
  for (const char c : conformance::printable(text.substr(0, text.find_last_not_of('\n') + 1)))
    lines += c == '\n' ? "\n      " : std::string(1, c);
  fmt::print("{}\n", lines);
  std::fflush(stdout);
}

void say_verdict(const std::string& subject, const conformance::Verdict& verdict) {
  const bool failed = verdict.kind == conformance::Verdict::Kind::failed;
  std::string text = fmt::format("  {} {}", failed ? "FAILED" : name_of(verdict.kind), subject);
  if (!verdict.symptom.empty()) text += ": " + verdict.symptom;
  if (!verdict.detail.empty()) text += (verdict.symptom.empty() ? ": " : "\n") + verdict.detail;
  say(text);
}

}  // namespace isokern::cli
