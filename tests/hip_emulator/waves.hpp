// Runs a retargeted kernel: group after group, and in a group wave after wave, up to each barrier.
#pragma once

#include <array>

#include "tests/hip_emulator/emulator.hpp"

namespace hip_emulator {

struct Kernel {
  Description description;
  void (*entry)(const char* arguments);
  void (*poison_shared)();
};

using Extents = std::array<unsigned, 3>;

/// A module has one copy of its shared memory, so only one of its kernels may run at a time.
void run(const Kernel& kernel, const Extents& grid, const Extents& group, const char* arguments);

}  // namespace hip_emulator
