#include "backends/cpu/processor.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

namespace isokern::cpu {
namespace {

std::set<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// Describes the processor from the first core's entry in /proc/cpuinfo.
Processor read_processor() {
  Processor processor;
  std::set<std::string> flags;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string field = line.substr(0, line.find_first_of("\t:"));
    if (field == "model name") processor.name = line.substr(colon + 2);
    if (field == "flags" || field == "Features") flags = words_of(line.substr(colon + 1));
  }

  for (const InstructionSet& set : instruction_sets()) {
    if (!std::ranges::includes(flags, words_of(set.flags))) break;
    processor.bundle_targets.insert(processor.bundle_targets.begin(), std::string("cpu:") + set.name);
    processor.instruction_set = &set;
  }
  return processor;
}

}  // namespace

std::span<const InstructionSet> instruction_sets() {
  // The oldest set has no fma instruction, so each fma is a call to the C library: right, but many times slower.
  static constexpr auto all = std::to_array<InstructionSet>({
#if defined(__x86_64__)
    {"x86-64", {16}, "", true}, {"x86-64-v2", {16}, "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3", false},
        {"x86-64-v3", {32, true, false, true}, "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave", true},
        {"x86-64-v4", {64, true, true, true}, "avx512bw avx512cd avx512dq avx512f avx512vl", false},
#else
    {"armv8-a", {16}, "asimd", true},
#endif
  });
  return all;
}

const Processor& this_processor() {
  static const auto& processor = *new Processor(read_processor());  // static destructors may still launch
  return processor;
}

}  // namespace isokern::cpu
