#pragma once

#include <deque>

#include "core/array/watch.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// A traced function of elements, or of an index, which can be recorded again in any kernel.
struct Fragment {
  ir::Kernel body;
  ir::Value result = 0;
  Recording recording;            // without its nodes
  std::vector<Binding> bindings;  // of its scalars
  Shape shape;                    // that of the index
  std::deque<Watch> watches;      // one for each array that it reads, unless it is evaluated only once
  bool is_in_graph = CommandGraph::recording != nullptr;  // it was traced inside ik::record

  // What has become of its node, and of the views of that. They decide where a formula is cut.
  /// 0 until a kernel computes it, and then one more than the highest among the nodes that earlier kernels computed
  /// for it. It rises where a program extends a formula and reads it by turns.
  mutable std::atomic<int> generation = 0;
  mutable std::atomic<bool> is_assigned = false;  // to an Expr
  /// It is an earlier iteration of a loop whose formula has been cut. If it is read again, it is one of a history.
  mutable std::atomic<bool> is_earlier_iteration = false;

  /// A function of an index has that as operand 0, and then its coordinates.
  [[nodiscard]] std::vector<bool> used_index_operands() const;
  /// For a function of elements: whether it reads that of operand `k` at all.
  [[nodiscard]] bool uses_operand(size_t k) const;
  Handle splice(Tape& tape, std::span<const Handle> operands) const;
};

// Arithmetic on indices, recorded on the active tape.
Handle index_constant(int64_t value);
/// Compiled in until it is seen to change.
Handle index_number(int64_t value);
Handle coordinate_in(const Shape& shape, const Handle& index, int axis);

}  // namespace isokern::detail
