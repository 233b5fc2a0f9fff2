#pragma once

#include <span>

#include "backends/codegen/spirv_module.hpp"
#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// Emits an arithmetic instruction on the operands `x`, and returns its result.
SpirvModule::Id spirv_arithmetic(SpirvModule& module, const ir::Kernel& kernel, const ir::Instr& instr,
                                 std::span<const SpirvModule::Id> x);

/// Returns the bits of `value`, of type `from`, as a value of type `to`, which has the same size.
SpirvModule::Id spirv_bit_cast(SpirvModule& module, ir::Type to, ir::Type from, const SpirvModule::Id& value);

/// Converts `value` from type `from` to type `to`, as Op::cast does in a lowered kernel.
SpirvModule::Id spirv_cast(SpirvModule& module, ir::Type to, ir::Type from, const SpirvModule::Id& value);

}  // namespace isokern::codegen
