// `isokern replay`: runs a captured launch on devices, and compares each result with that of `reference`.
#include "cli/trial.hpp"
#include "conformance/faults/investigation.hpp"
#include "core/support/fail.hpp"

namespace isokern::cli {
namespace {

using Kind = conformance::Verdict::Kind;

detail::Capture load(const std::string& path) {
  try {
    return detail::read_ikr(path);
  } catch (const FileError& error) {
    detail::fail<FileError>("cannot replay {}: {}", path, error.what());
  }
}

}  // namespace

int run_replay(const std::string& path, const std::vector<std::string>& device_ids, const TrialOptions& options) {
  const detail::Capture launch = load(path);
  const Trial trial(device_ids, options);
  say(fmt::format("{}, from {}: {}", path, launch.device, conformance::size_of(launch)));
  bool failed = false;
  for (const conformance::DeviceResults& device : trial.devices) {
    conformance::Investigation investigation(device, conformance::Seconds(options.timeout));
    conformance::Finding finding =
        device.cases.empty() ? investigation.examine(launch) : conformance::Finding{launch, device.cases[0].verdict};
    if (finding.verdict.kind == Kind::skipped && !finding.verdict.symptom.empty())
      detail::fail<Error>("reference cannot run {}: {}", path, finding.verdict.detail);
    if (finding.verdict.kind == Kind::skipped) {
      say("  FAILED on reference, so no device is to blame:\n" + finding.verdict.detail);
      return exit_fault;
    }
    failed = failed || finding.verdict.kind == Kind::failed;
    say_verdict(fmt::format("on {}, {} ({})", device.id, device.name, device.driver), finding.verdict);
    if (!finding.output.empty()) say("    reference, and then the device, printed:\n" + finding.output);
    if (options.report.empty() || !device.cases.empty()) continue;
    if (finding.verdict.kind != Kind::passed) finding = investigation.shrink(finding);
    say(fmt::format(
        "    wrote {}: {}",
        investigation.write_report(options.report, std::filesystem::path(path).stem(), "From " + path, &finding),
        conformance::size_of(finding.launch)));
  }
  return failed ? exit_fault : exit_ok;
}

}  // namespace isokern::cli
