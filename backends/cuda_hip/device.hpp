// The backend that CUDA and HIP share: memory, streams, events, graphs and launches, on either vendor's table of
// functions.
#pragma once

#include "backends/cuda_hip/api.hpp"
#include "core/device/backend.hpp"

namespace isokern::cuda_hip {

/// Describes a GPU. It leaves `driver` and `compute_units` to the caller, since the vendors differ there.
DeviceInfo describe(const Api& api, int ordinal);

/// Returns a precompiler for one section of a bundle. `compute_units` are those of a typical GPU of the architecture.
detail::Precompiler precompiler(const std::string& section, const ir::Target& target, int compute_units,
                                const std::function<std::string(const std::string&)>& compile);

std::unique_ptr<detail::Backend> open(Gpu gpu);

}  // namespace isokern::cuda_hip
