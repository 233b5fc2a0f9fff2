// What the interpreter works out once about each instruction of an expanded kernel, before any launch.
#pragma once

#include <array>
#include <vector>

#include "backends/reference/arithmetic.hpp"

namespace isokern::reference {

/// The side of a select on which a value is used, if that is its only use.
struct Use {
  enum class When : uint8_t { never, if_true, if_false, always };

  When when = When::never;
  ir::Value select = 0;

  bool operator==(const Use&) const = default;
};

struct Step {
  Function function = nullptr;             // the arithmetic; for an atomic, what combines old value and operand
  std::array<ir::Value, 3> operands = {};  // the operands of arithmetic; spare ones repeat the first
  bool is_arithmetic = false;
  ir::Value match = 0;  // see ir::match_regions; for break_if and continue_if, the loop's `end`
  Use use = {};
  bool is_demanded = false;  // see ir::find_demanded_values
  /// Whether this is a load that gives a compare-and-swap loop its first guess. A stale guess is harmless, so the load
  /// races with no atomic.
  bool is_guess = false;
};

std::vector<Step> find_steps(const ir::Kernel& kernel);

}  // namespace isokern::reference
