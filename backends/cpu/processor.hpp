#pragma once

#include <span>
#include <string>
#include <vector>

namespace isokern::cpu {

/// One that a bundle can be made for.
struct InstructionSet {
  const char* name;  // as -march takes it
  int vector_bytes;
  /// What it needs beyond the one before, as Linux names it.
  const char* flags;
  bool is_default;
};

/// Those of this family of processors, the oldest first.
std::span<const InstructionSet> instruction_sets();

struct Processor {
  std::string name = "CPU";
  std::string features = {};  // all that -march=native goes by
  int vector_bytes = 16;
  std::vector<std::string> bundle_targets = {};
};

const Processor& this_processor();

}  // namespace isokern::cpu
