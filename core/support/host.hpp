#pragma once

#include <sched.h>
#include <unistd.h>

#include <cstdint>
#include <optional>

namespace isokern::detail {

/// The machine's physical memory.
inline int64_t host_memory_bytes() {
  static const int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

/// The cores in this thread's affinity mask, if that can be read.
inline std::optional<int> allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::nullopt;
  return CPU_COUNT(&allowed);
}

}  // namespace isokern::detail
