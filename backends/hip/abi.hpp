// What the backend knows of AMD's ABI beyond backends/cuda_hip/api.hpp, so that it builds with no ROCm installed and
// serves every version. tests/internal/hip_headers.cpp checks it against the headers at hand.
#pragma once

#include <cstddef>
#include <cstdint>

namespace isokern::hip {

inline constexpr uintptr_t launch_end = 3;

/// The size of hipDeviceProp_t, the offsets of the fields that the backend reads, and the function that fills it.
struct PropertiesLayout {
  const char* function;
  size_t bytes;
  size_t architecture;     // the offset of gcnArchName
  size_t multiprocessors;  // the offset of multiProcessorCount
};

inline constexpr size_t architecture_bytes = 256;

/// Returns the layout for a major version of HIP. HIP 6 and 7 keep a function of the old name too, but that fills the
/// old layout or the new, depending on the release.
constexpr PropertiesLayout properties_layout(int major_version) {
  if (major_version >= 6) return {"hipGetDevicePropertiesR0600", 1472, 1160, 388};
  return {"hipGetDeviceProperties", 792, 396, 336};
}

/// Returns hipMemoryTypeDevice, which HIP 6 renumbered.
constexpr int device_memory_type(int major_version) { return major_version >= 6 ? 2 : 1; }

}  // namespace isokern::hip
