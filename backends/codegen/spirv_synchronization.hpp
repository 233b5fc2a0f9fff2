// Barriers and atomics in SPIR-V.
#pragma once

#include <span>

#include "backends/codegen/spirv_module.hpp"

namespace isokern::codegen {

/// Emits a work-group barrier. An internal barrier orders only shared memory, and any other orders device memory too.
void spirv_barrier(SpirvModule& module, const ir::Instr& barrier);

/// Emits an atomic operation on the element of `array` at `address`, and returns the old value.
SpirvModule::Id spirv_atomic(SpirvModule& module, const ir::Instr& instr, const ir::ArrayInfo& array,
                             SpirvModule::Id address, std::span<const SpirvModule::Id> operands);

}  // namespace isokern::codegen
