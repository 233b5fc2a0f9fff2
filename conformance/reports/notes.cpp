// The wording of a case's symptom and of a device's workarounds, which the terminal, JUnit and the HTML page share.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "conformance/reports/reports.hpp"

namespace isokern::conformance {

std::string symptom_of(const CaseResult& result) {
  std::string text(gist(result.verdict));
  if (result.is_flaky())
    text += fmt::format("; flaky, in {} of {} runs", result.runs - result.passed_runs, result.runs);
  return result.is_expected ? text + "; expected" : text;
}

std::vector<std::string> workaround_notes(const DeviceResults& device) {
  if (!device.workarounds) return {};
  std::vector<std::string> notes;
  if (device.workarounds->empty()) notes.emplace_back("No workaround was in force.");
  for (const WorkaroundUse& use : *device.workarounds) {
    const char* const need = !use.is_needed   ? "; this run did not try all of its cases without it"
                             : *use.is_needed ? ", and the driver still needs it"
                                              : ", but its cases pass without it";
    notes.push_back(fmt::format("The workaround {} was in force{}.", use.name, need));
  }
  std::map<std::string_view, std::vector<std::string_view>> shown;
  for (const CaseResult& result : device.cases) {
    if (!result.known_fault.empty()) shown[result.known_fault].push_back(result.name);
  }
  for (const auto& [fault, cases] : shown)
    notes.push_back(fmt::format("Cases of the known fault {} have failed: {}.", fault, fmt::join(cases, ", ")));
  return notes;
}

}  // namespace isokern::conformance
