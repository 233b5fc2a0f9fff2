// What the backend knows of AMD's ABI beyond backends/module_api, so that it builds with no ROCm installed and serves
// every version. tests/internal/hip_headers.cpp checks it against the headers at hand.
#pragma once

#include <cstddef>
#include <cstdint>

namespace isokern::hip {

inline constexpr uintptr_t launch_end = 3;

/// hipDeviceProp_t.
struct PropertiesLayout {
  const char* function;
  size_t bytes;
  size_t architecture;     // the offset of gcnArchName
  size_t multiprocessors;  // the offset of multiProcessorCount
};

inline constexpr size_t architecture_bytes = 256;

/// HIP 6 and 7 keep a function of the old name too, which fills the old layout or the new, depending on the release.
constexpr PropertiesLayout properties_layout(int major_version) {
  if (major_version >= 6) return {"hipGetDevicePropertiesR0600", 1472, 1160, 388};
  return {"hipGetDeviceProperties", 792, 396, 336};
}

}  // namespace isokern::hip
