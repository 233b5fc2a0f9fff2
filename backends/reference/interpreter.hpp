#pragma once

#include <memory>

#include "backends/reference/written.hpp"

namespace isokern::reference {

/// A program that runs an expanded kernel and checks every access. A read out of range, or of memory that was never
/// written, gives poison, which spreads through arithmetic and is a KernelError once it reaches a store or a branch.
std::unique_ptr<detail::Program> interpret(const ir::Kernel& kernel, WrittenBytes& written);

}  // namespace isokern::reference
