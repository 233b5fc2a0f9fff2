#pragma once

#include <memory>

#include "backends/cuda/api.hpp"
#include "backends/cuda/compiler.hpp"
#include "core/runtime/backend.hpp"

namespace isokern::cuda {

std::unique_ptr<detail::Backend> open(CUdevice device, Architecture architecture);

}  // namespace isokern::cuda
