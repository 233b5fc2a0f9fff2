// Barriers and atomics in SPIR-V.
#pragma once

#include <span>

#include "backends/codegen/spirv_module.hpp"

namespace isokern::codegen {

void spirv_barrier(SpirvModule& module, const ir::Instr& barrier);

/// `address` points to an element of `array`. Returns the old value.
SpirvModule::Id spirv_atomic(SpirvModule& module, const ir::Instr& instr, const ir::ArrayInfo& array,
                             SpirvModule::Id address, std::span<const SpirvModule::Id> operands);

}  // namespace isokern::codegen
