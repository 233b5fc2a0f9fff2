// Values as C expressions.
#pragma once

#include <string>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

/// How to refer to a value: a literal, an argument's name or a variable's.
std::string operand(const ir::Kernel& kernel, ir::Value value);

/// The expression for an arithmetic instruction.
std::string arithmetic(const ir::Kernel& kernel, const ir::Instr& instr);

/// The value of `type` in the low bytes of the u64 `word`.
std::string from_word(ir::Type type, const std::string& word);

}  // namespace isokern::codegen
