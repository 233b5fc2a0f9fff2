// The definition of each arithmetic operation, in plain C++. The oracle must not share mistakes with the code it
// judges, so this uses nothing from the passes or from constant folding.
#pragma once

#include <cstdint>

#include "core/ir/kernel.hpp"

namespace isokern::reference {

/// An arithmetic operation. It takes and gives values as 64 bits: sign-extended if signed, else zero-extended. It
/// ignores spare operands.
using Function = uint64_t (*)(uint64_t, uint64_t, uint64_t);

/// The function that computes `instr`, or null if it is not arithmetic.
Function arithmetic(const ir::Kernel& kernel, const ir::Instr& instr);

}  // namespace isokern::reference
