// Measuring a device for the profiler: when its work ran, and how fast it copies.
#pragma once

#include "core/device/device_state.hpp"

namespace isokern::profile {

/// The backend's own timer, or else one that records an event before and after each piece of work.
std::unique_ptr<detail::WorkTimer> make_timer(detail::DeviceState& device);

/// The bytes that the device reads and writes in a nanosecond when it copies a large array; 0 if that cannot be
/// measured.
double measure_copy_rate(detail::DeviceState& device);

}  // namespace isokern::profile
