#pragma once

#include <vector>

#include "core/runtime/kernel_cache.hpp"

namespace isokern::detail {

/// Works out the variant's parameters and runs it, in parts if the launch is past the device's limit. `words` is
/// scratch space.
void dispatch(DeviceState& device, const Variant& variant, const Shape& shape, const Recording& recording, Plan& plan,
              std::vector<uint64_t>& words);

}  // namespace isokern::detail
