// Activity analysis: given a recording and the argument of a derivative, finds the variables that depend on the
// argument.
#pragma once

#include <map>

#include "core/trace/recording.hpp"

namespace isokern::detail {

/// Pointers to the fields of `node` that refer to other nodes. A `Kind::operand` node gives none: it is handled with
/// the node that it belongs to.
std::vector<uint32_t*> references(Node& node);

/// The number of `Kind::operand` nodes that follow `node`.
uint32_t trailing_operands(const Node& node);

/// Finds the active variables of a recording. The analysis is flow-insensitive: a result holds for a variable's whole
/// life, and so in every iteration of a loop.
class Activity {
 public:
  /// Analyses the nodes from `first` on for dependence on the node `argument`.
  Activity(const Recording& recording, uint32_t first, uint32_t argument);

  /// Whether `node` has a derivative that may be non-zero.
  [[nodiscard]] bool is_active(uint32_t node) const;
  /// If `node` depends on the argument through something that has no derivative rule, the name of that thing; else
  /// null.
  [[nodiscard]] const char* lost_in(uint32_t node) const { return state(node).lost_in; }
  /// The active variables and local arrays that were made before `first`, in order.
  [[nodiscard]] std::vector<uint32_t> active_before(uint32_t first) const;

 private:
  struct State {
    bool depends = false;
    const char* lost_in = nullptr;
  };

  /// Identifies the storage of a node's value: the node itself, the declaration of its local or shared array, or a
  /// device array.
  [[nodiscard]] uint32_t holder(uint32_t node) const;
  [[nodiscard]] State state(uint32_t node) const;
  void join(uint32_t holder, State more);
  void store(uint32_t target, State value);
  [[nodiscard]] State result_of(Node instr) const;
  void visit(uint32_t node);

  const Recording& recording_;
  std::map<uint32_t, State> states_;  // by holder
  State combiner_;                    // the state of the latest combiner's result
  bool changed_ = true;
};

}  // namespace isokern::detail
