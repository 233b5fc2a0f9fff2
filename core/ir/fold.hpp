#pragma once

#include <optional>

#include "core/ir/builder.hpp"

namespace isokern::ir {

/// A simpler value with the result of `instr`, if there is one. May put the operands of `instr` in canonical order.
/// Only integers and bools fold: float arithmetic stays exactly as written.
std::optional<Value> fold(Builder& b, Instr& instr);

}  // namespace isokern::ir
