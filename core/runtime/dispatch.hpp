#pragma once

#include <optional>
#include <vector>

#include "core/runtime/kernel_cache.hpp"

namespace isokern::detail {

/// Works out the variant's parameters and runs it, in parts if the launch is past the device's limit. `words` is
/// scratch space. Returns the call to the program, if that one call was all it took.
std::optional<Launch> dispatch(DeviceState& device, const Variant& variant, const Shape& shape,
                               const Recording& recording, Plan& plan, std::vector<uint64_t>& words);

}  // namespace isokern::detail
