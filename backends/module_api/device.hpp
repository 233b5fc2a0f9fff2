#pragma once

#include "backends/module_api/gpu.hpp"
#include "core/runtime/backend.hpp"

namespace isokern::module_api {

/// All but `driver` and `compute_units`, on which the vendors differ.
DeviceInfo describe(const Api& api, int ordinal);

std::unique_ptr<detail::Backend> open(Gpu gpu);

}  // namespace isokern::module_api
