// The host's processor, and the instruction sets that code can target.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/ir/target.hpp"

namespace isokern::cpu {

/// An instruction set that kernels can be compiled for.
struct InstructionSet {
  const char* name;  // as -march takes it
  ir::VectorUnit vectors;
  /// The feature flags that this set needs beyond the previous set's, as /proc/cpuinfo names them.
  const char* flags;
  /// Whether the plain target "cpu" includes this set.
  bool is_default;
};

/// Returns the instruction sets of the host's family of processors, the oldest first.
std::span<const InstructionSet> instruction_sets();

struct Processor {
  std::string name = "CPU";
  const InstructionSet* instruction_set = instruction_sets().data();  // the best that it runs
  /// The sections of a bundle whose code this processor runs, the best first.
  std::vector<std::string> bundle_targets = {};
};

const Processor& this_processor();

}  // namespace isokern::cpu
