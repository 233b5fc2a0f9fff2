// Our types and devices in DLPack's terms, and back.
#pragma once

#include <optional>
#include <string>

#include "kernels/io/dlpack_abi.hpp"

namespace isokern::io {

dl::DataType data_type_of(detail::Type type);

/// The C++ name where we have the type, else DLPack's numbers.
std::string describe(dl::DataType type);

/// Where a device's arrays are. Empty for one that has no addresses.
std::optional<dl::Place> place_of(const Device& device);

/// The device for memory at `place`: `chosen` if that is not null, else the default one if it reaches the memory, else
/// the one that the memory belongs to. Throws DeviceError if there is none.
Device device_for(dl::Place place, const Device* chosen, Location where);

}  // namespace isokern::io
