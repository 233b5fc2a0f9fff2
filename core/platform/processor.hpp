// What differs between families of processors: their instruction sets, and how their code is compiled and linked.
// x86_64.cpp and aarch64.cpp each describe one. No file outside this folder tests which processor it is built for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/target.hpp"

namespace isokern::platform {

/// An instruction set that kernels can be compiled for.
struct InstructionSet {
  const char* name;  // as -march takes it
  ir::VectorUnit vectors;
  /// Whether the plain target "cpu" includes this set.
  bool is_default;
  /// The attributes of an LLVM function that choose the set.
  const char* llvm_attributes;
  /// The faults of LLVM's code generator for this set, which the printer of its IR avoids.
  ir::Workarounds llvm_workarounds = {};
};

struct Family {
  std::span<const InstructionSet> instruction_sets;  // the oldest first; each has all of the one before
  /// The number of those that this machine runs, which is at least 1.
  size_t (*count_supported)();

  const char* llvm_triple;
  /// LLVM's intrinsic that orders non-temporal stores before later ones; null if they are ordered as any store is.
  const char* store_fence;

  uint16_t elf_machine;
  /// Code that jumps to the address in the 8 bytes after it, however far away that is.
  std::string_view far_jump;
  /// The 32 bits `word`, at the offset `place` of an image, changed to refer to the offset `target`; or nothing for an
  /// unknown kind of relocation. The image starts at a multiple of 4096.
  std::optional<uint32_t> (*relocate)(uint32_t kind, uint32_t word, uint64_t place, uint64_t target);
};

/// The family that the library is built for.
const Family& family();

struct Processor {
  std::string name;
  const InstructionSet* instruction_set;  // the best that it runs
  /// The sections of a bundle whose code this processor runs, the best first.
  std::vector<std::string> bundle_targets;
};

const Processor& this_processor();

}  // namespace isokern::platform
