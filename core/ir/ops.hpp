// The one table of operations, which the verifier, the printers and the passes consult.
#pragma once

#include <isokern/detail/op.hpp>
#include <span>
#include <string_view>

#include "core/ir/types.hpp"

namespace isokern::ir {

using detail::Op;

/// How far a kernel has come. Each operation exists from one stage to another.
enum class Stage : uint8_t {
  traced,     // as the user wrote it
  expanded,   // functions, 16-bit floats and complex numbers spelled out: what `reference` runs
  addressed,  // accesses are offsets, host numbers are constants or arguments
  lowered,    // scheduled, and only operations on which all targets agree: what the code generators print
};

/// Bits for sets of types.
enum Kinds : uint8_t { no_value = 0, bools = 1, integers = 2, floats = 4, numbers = 6, complexes = 8, any_value = 15 };

/// The operands that an operation takes; T is the instruction's type.
enum class Form : uint8_t {
  leaf,        // none
  unary,       // T
  binary,      // T, T
  ternary,     // T, T, T
  shift,       // T, any integer
  compare,     // two of one type
  choice,      // bool, T, T
  conversion,  // any
  test,        // bool
  special,     // checked case by case
};

struct OpInfo {
  Op op;
  std::string_view name;
  Form form;
  uint8_t kinds;  // what T may be
  Stage first;
  Stage last;
  bool pure;  // depends on its operands alone, and may be merged with its twin or dropped
};

std::span<const OpInfo> all_ops();
const OpInfo& info(Op op);

constexpr bool opens_region(Op op) { return op == Op::if_ || op == Op::loop || op == Op::range || op == Op::block; }
constexpr bool is_loop(Op op) { return op == Op::loop || op == Op::range; }
constexpr bool is_element_load(Op op) { return op == Op::load_linear || op == Op::load_at; }
constexpr bool is_element_store(Op op) { return op == Op::store_linear || op == Op::store_at; }
constexpr bool is_element_access(Op op) { return is_element_load(op) || is_element_store(op); }
constexpr bool is_linear_access(Op op) { return op == Op::load_linear || op == Op::store_linear; }

}  // namespace isokern::ir
