// Lowered IR as SPIR-V 1.0 for OpenCL: the Kernel model, 64-bit addresses, OpenCL.std, and contraction off.
#pragma once

#include <string>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// Returns the assembly of a lowered kernel, for `assemble_spirv`. The kernel takes the same parameters as in OpenCL C.
std::string write_spirv(const ir::Kernel& kernel);

}  // namespace isokern::codegen
