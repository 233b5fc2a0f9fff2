#include "cli/trial.hpp"

#include "cli/commands.hpp"
#include "conformance/processes/worker.hpp"
#include "conformance/reports/reports.hpp"

namespace isokern::cli {

Trial::Trial(const std::vector<std::string>& device_ids, const TrialOptions& options) {
  conformance::throw_on_interrupts();
  // Development builds of a driver share a version, so a kernel from its cache may be another build's.
  for (const char* name : {"TMPDIR", "POCL_CACHE_DIR"}) setenv(name, scratch_.path().c_str(), 1);
  for (const char* name : {"CUDA_CACHE_DISABLE", "MESA_SHADER_CACHE_DISABLE"}) setenv(name, "1", 1);
  for (const char* name : {"AMD_COMGR_CACHE", "NEO_CACHE_PERSISTENT"}) setenv(name, "0", 1);
  compile_afresh();
  if (!options.il.empty()) setenv("ISOKERN_OPENCL_IL", options.il.c_str(), 1);

  // A bad setting must not look like a fault of every device.
  if (const std::string check = detail::environment("ISOKERN_CHECK"); !check.empty() && check != "0" && check != "1")
    detail::fail<Error>("ISOKERN_CHECK is \"{}\"; expected 1 or 0", check);
  for (const std::string& folder :
       {options.report, detail::environment("ISOKERN_CAPTURE"), detail::environment("ISOKERN_DUMP")}) {
    std::error_code error;
    if (!folder.empty()) std::filesystem::create_directories(folder, error);
    if (error) detail::fail<FileError>("cannot make the folder {}: {}", folder, error.message());
  }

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
  say(fmt::format("  {} {}{}{}",
                  failed ? "FAILED" : conformance::Verdict::kind_names.at(static_cast<size_t>(verdict.kind)), subject,
                  verdict.symptom.empty() ? "" : ": " + verdict.symptom,
                  verdict.detail.empty() ? "" : (verdict.symptom.empty() ? ": " : "\n") + verdict.detail));
}

}  // namespace isokern::cli
