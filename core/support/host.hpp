#pragma once

#include <unistd.h>

#include <cstdint>

namespace isokern::detail {

/// The machine's physical memory.
inline int64_t host_memory_bytes() {
  static const int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace isokern::detail
