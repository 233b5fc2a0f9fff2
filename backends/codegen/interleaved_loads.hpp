#pragma once

#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// For each instruction of a lowered kernel, whether it is a load that only some items make, and that moves by a
/// constant of 2 or more with a loop's counter. gcc 12 vectorises neighbouring ones with the wrong masks.
std::vector<bool> find_conditional_interleaved_loads(const ir::Kernel& kernel);

}  // namespace isokern::codegen
