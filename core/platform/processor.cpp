#include "core/platform/processor.hpp"

#include <sys/utsname.h>

#include <fstream>

namespace isokern::platform {
namespace {

/// Linux has no model's name for an Arm processor, which is then called by its family.
std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  uname(&system);
  return std::string(system.machine) + " CPU";
}

Processor read_processor() {
  const std::span<const InstructionSet> sets = family().instruction_sets.first(family().count_supported());
  Processor processor{processor_name(), &sets.back(), {}};
  for (auto set = sets.rbegin(); set != sets.rend(); ++set)
    processor.bundle_targets.push_back(std::string("cpu:") + set->name);
  return processor;
}

}  // namespace

const Processor& this_processor() {
  static const auto& processor = *new Processor(read_processor());  // static destructors may still launch
  return processor;
}

}  // namespace isokern::platform
