#pragma once

#include "backends/cuda_hip/gpu.hpp"
#include "core/device/backend.hpp"

namespace isokern::cuda_hip {

/// All but `driver` and `compute_units`, on which the vendors differ.
DeviceInfo describe(const Api& api, int ordinal);

/// `compute_units` are those of a typical GPU of the architecture.
detail::Precompiler precompiler(const std::string& section, const ir::Target& target, int compute_units,
                                const std::function<std::string(const std::string&)>& compile);

std::unique_ptr<detail::Backend> open(Gpu gpu);

}  // namespace isokern::cuda_hip
