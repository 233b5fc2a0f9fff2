#pragma once

#include <memory>

#include "core/runtime/backend.hpp"

namespace isokern::cpu {

std::unique_ptr<detail::Backend> open(int threads);

}  // namespace isokern::cpu
