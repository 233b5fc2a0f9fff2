#pragma once

#include <memory>

#include "core/runtime/backend.hpp"

namespace isokern::reference {

/// A program that runs an expanded kernel one item after another, and checks every access. A read out of range gives
/// poison, which spreads through arithmetic and is a KernelError once it reaches a store or a branch.
std::unique_ptr<detail::Program> interpret(const ir::Kernel& kernel);

}  // namespace isokern::reference
