// The `cpu` backend, which compiles kernels for this machine and runs them on a thread pool.
#pragma once

#include <memory>

#include "core/device/backend.hpp"

namespace isokern::cpu {

inline constexpr ir::Target target{.model = ir::Target::Model::loops, .has_half_conversions = true};

std::unique_ptr<detail::Backend> open(int threads);

}  // namespace isokern::cpu
