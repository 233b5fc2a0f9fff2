// Turns a lowered kernel into SPIR-V 1.0 for OpenCL: the Kernel model, 64-bit addresses, OpenCL.std, and contraction
// off.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// Returns the assembly of a lowered kernel, for `assemble_spirv`. The kernel takes the same parameters as in OpenCL C.
std::string write_spirv(const ir::Kernel& kernel);

#ifdef ISOKERN_HAS_SPIRV
inline constexpr bool has_spirv = true;
#else
inline constexpr bool has_spirv = false;
#endif

/// Assembles a module. This and the two functions below call SPIRV-Tools, so they are defined only if `has_spirv`. They
/// throw InternalError if the module is not valid.
std::vector<uint32_t> assemble_spirv(const std::string& assembly);
void validate_spirv(std::span<const uint32_t> words);
std::string disassemble_spirv(std::span<const uint32_t> words);

}  // namespace isokern::codegen
