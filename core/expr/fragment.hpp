#pragma once

#include <deque>

#include "core/expr/watch.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// A traced function of elements, or of an index, which can be recorded again in any kernel.
struct Fragment {
  ir::Kernel body;
  ir::Value result = 0;
  Recording recording;            // without its nodes
  std::vector<Binding> bindings;  // of its scalars
  Shape shape;                    // that of the index
  std::deque<Watch> watches;      // on the arrays that it reads

  /// A function of an index has that as operand 0, and then its coordinates.
  [[nodiscard]] std::vector<bool> used_index_operands() const;
  Handle splice(Tape& tape, std::span<const Handle> operands) const;
};

// Arithmetic on indices, recorded on the active tape.
Handle index_constant(int64_t value);
/// Compiled in until it is seen to change.
Handle index_number(int64_t value);
Handle coordinate_in(const Shape& shape, const Handle& index, int axis);

}  // namespace isokern::detail
