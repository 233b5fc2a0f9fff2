// 128-bit integers, and the step of the hash that in-memory tables use.
#pragma once

#include <cstdint>

namespace isokern::detail {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

/// Mixes a word into a hash. The hash is weak, so it suits tables that also compare their entries in full.
constexpr uint64_t mix(uint64_t hash, uint64_t word) {
  const uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 32);
}

}  // namespace isokern::detail
