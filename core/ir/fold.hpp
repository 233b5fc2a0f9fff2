#pragma once

#include <optional>

#include "core/ir/builder.hpp"

namespace isokern::ir {

/// A binary operation on the canonical bits of two integers or bools of `type`. The result is not yet canonical.
std::optional<uint64_t> evaluate(Op op, Type type, uint64_t x, uint64_t y);

/// A simpler value with the result of `instr`, if there is one. May put the operands of `instr` in canonical order.
/// Only integers and bools fold: float arithmetic stays exactly as written.
std::optional<Value> fold(Builder& b, Instr& instr);

}  // namespace isokern::ir
