// Which variables of a stretch of tape depend on the argument of a derivative.
#pragma once

#include <map>

#include "core/trace/recording.hpp"

namespace isokern::detail {

/// The operands of a node that are other nodes. `Kind::operand` is left to the node that it belongs to.
std::vector<uint32_t*> references(Node& node);

/// The `Kind::operand` nodes that follow a node.
uint32_t trailing_operands(const Node& node);

/// The answer holds for a variable's whole life, so that it holds in every round of a loop.
class Activity {
 public:
  /// Looks at the nodes from `first` on.
  Activity(const Recording& recording, uint32_t first, uint32_t argument);

  /// Whether it has a derivative that may not be 0.
  [[nodiscard]] bool is_active(uint32_t node) const;
  /// If it depends on the argument by way of something that has no rule, the name of that; else null.
  [[nodiscard]] const char* lost_in(uint32_t node) const { return state(node).lost_in; }
  /// The active variables and local arrays that were made before `first`, in order.
  [[nodiscard]] std::vector<uint32_t> active_before(uint32_t first) const;

 private:
  struct State {
    bool depends = false;
    const char* lost_in = nullptr;
  };

  /// What holds a node's value: itself, the declaration of its local or shared array, or an array of the device.
  [[nodiscard]] uint32_t holder(uint32_t node) const;
  [[nodiscard]] State state(uint32_t node) const;
  void join(uint32_t holder, State more);
  void store(uint32_t target, State value);
  [[nodiscard]] State result_of(Node instr) const;
  void visit(uint32_t node);

  const Recording& recording_;
  std::map<uint32_t, State> states_;  // by holder
  State combiner_;                    // of the latest function's result
  bool changed_ = true;
};

}  // namespace isokern::detail
