// Naming a stretch of work for profilers.
#pragma once

#include <cstdint>
#include <isokern/detail/export.hpp>
#include <isokern/location.hpp>
#include <string_view>

namespace isokern {

/// @addtogroup api_devices
/// @{

/// Names the work that the calling thread submits while the Region lives: in the table and the trace of
/// `ISOKERN_PROFILE`, and in Nsight and rocprof. Regions nest. With no profiler, a Region does nothing.
class ISOKERN_API Region {
 public:
  /// Begins the region. `name` is copied. Throws DeviceError if `ISOKERN_PROFILE` is not valid.
  [[nodiscard]] explicit Region(std::string_view name, Location where = Location::here());
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  /// Ends the region, and any that the thread has begun inside it. It does not wait for the device.
  ~Region();

 private:
  uint64_t span_ = 0;
};

/// @}

}  // namespace isokern
