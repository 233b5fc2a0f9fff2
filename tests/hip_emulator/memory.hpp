// The emulated GPUs' memory, and the host's pinned memory. Addresses are never reused, and each allocation ends at an
// unmapped page, so that a stray access faults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace hip_emulator {

inline constexpr size_t memory_bytes = size_t{6} << 30;

struct Allocation {
  size_t bytes;
  int gpu;
  bool is_on_host;
};

/// Returns the address of poisoned memory, or 0 if there is not enough.
uint64_t allocate(const Allocation& allocation);
void release(uint64_t address);

/// The allocation that holds all of these bytes.
std::optional<Allocation> allocation_at(uint64_t address, size_t bytes = 1);

/// Where the emulator finds the byte at an address that it has handed out.
char* mirror_of(uint64_t address);

}  // namespace hip_emulator
