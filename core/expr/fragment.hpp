#pragma once

#include <list>

#include "core/array/watch.hpp"
#include "core/proof/prover.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// The code of a traced function of elements, or of an index. The traces of one thread that record the same nodes at
/// the same lines share one.
struct TracedFunction {
  uint64_t number;  // no other of this process ever has it
  ir::Kernel body;
  std::vector<ir::Value> results;  // one, or the members of a tuple
  std::vector<Binding> bindings;   // one for each of its scalars
  int64_t cost = 0;                // as in Formula
  bool ends_early = false;
  bool writes_arrays = false;
  /// If it writes arrays: the prover for running it once in each item.
  std::unique_ptr<proof::Prover> prover = {};
};

/// A traced function with its arrays and host numbers, which can be recorded again in any kernel.
struct Fragment {
  explicit Fragment(std::shared_ptr<const TracedFunction> code) : function(std::move(code)) {}

  std::shared_ptr<const TracedFunction> function;
  uint64_t number = 0;       // if it has host numbers, one that no other Fragment ever has; see Recording::Source
  Recording recording;       // what the function's body refers to; it has no nodes
  Shape shape;               // the shape that the index ranges over
  std::list<Watch> watches;  // one for each array that it reads, unless it is evaluated only once
  bool is_in_graph = CommandGraph::recording != nullptr;  // it was traced inside ik::record

  // The remaining fields record how the fragment's node and its views have been used. They decide where a formula is
  // cut.

  /// 0 until a kernel computes the node. It is then one more than the highest generation among those nodes of that
  /// kernel's formula that earlier kernels computed. It rises where a program alternately extends a formula and reads
  /// it.
  mutable std::atomic<int> generation = 0;
  mutable std::atomic<bool> is_assigned = false;  // the node has been assigned to an Expr
  /// Whether the node is an earlier iteration of a loop whose formula has been cut. If such a node is read again, the
  /// program is keeping a history of the iterations.
  mutable std::atomic<bool> is_earlier_iteration = false;

  /// For a function of an index, which operands it reads. Operand 0 is the index, and its coordinates follow.
  [[nodiscard]] std::vector<bool> used_index_operands() const;
  /// For a function of elements, whether it reads the element of operand `k` at all.
  [[nodiscard]] bool uses_operand(size_t k) const;
  /// Records the function on `tape`, applied to `operands`, and returns its first result. It appends all of them
  /// to `members`, unless that is null.
  Handle splice(Tape& tape, std::span<const Handle> operands, std::vector<Handle>* members = nullptr) const;
};

/// Traces a function on parameters of these types, only to see what it records. The function may write arrays.
std::shared_ptr<const Fragment> trace_function(std::span<const Type> types,
                                               Callback<std::vector<Handle>(std::span<const Handle>)> function,
                                               const DeviceState& device, Location where);

/// Records an index that is compiled in, on the active tape.
Handle index_constant(int64_t value);
/// Records an index that is compiled in until it is seen to change between launches.
Handle index_number(int64_t value);
/// Records the coordinate along `axis` of the row-major position `index` in `shape`.
Handle coordinate_in(const Shape& shape, const Handle& index, int axis);

}  // namespace isokern::detail
