#pragma once

#include <cstdint>

namespace isokern::detail {

/// The operations of the IR. The table in core/ir/ops.cpp describes each, in this order.
enum class Op : uint8_t {
  // Arithmetic.
  constant,
  add,
  sub,
  mul,
  div,
  rem,
  neg,
  abs,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shl,
  shr,
  eq,
  ne,
  lt,
  le,
  select,
  cast,
  bit_cast,
  sqrt,
  fma,
  exp,
  mul_hi,
  // What a launch supplies.
  scalar,
  item,
  coordinate,
  position,
  argument,
  thread,
  chunk_begin,
  chunk_end,
  // Variables and memory.
  variable,
  read,
  write,
  local,
  load_linear,
  load_at,
  store_linear,
  store_at,
  load,
  load_if,
  store,
  load_wide,
  lane,
  store_wide,
  // Control.
  if_,
  else_,
  loop,
  range,
  block,
  end,
  break_if,
  continue_if,
  return_if,
};

}  // namespace isokern::detail
