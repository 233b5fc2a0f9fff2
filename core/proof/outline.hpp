// The outline of a kernel: the slice that computes its indices, and the conditions under which each instruction runs
// and is used. It depends on the kernel alone, not on a launch, so it is computed once.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::proof {

using ir::Op;
using ir::Value;

/// A node of the tree of path conditions. An item is at a node if that node's condition and those of all its ancestors
/// hold.
struct Condition {
  enum class Kind : uint8_t {
    holds,          // the bool `value` is true
    fails,          // the bool `value` is false
    iterates,       // the counter of the range `value` has not reached its stop
    iterates_once,  // as `iterates`, but only the first iteration is sure to be reached with no barrier before it
    unknown,        // the item may have left by an exit that is not followed here
  };

  Kind kind;
  Value value;
  uint32_t parent;
  uint32_t depth;
};

/// A load, store or atomic operation on one of the user's arrays.
struct Access {
  Value at;
  uint32_t first_guard;  // the number of its first subscript's guard; the others follow
  uint32_t barriers;     // the number of the user's barriers that precede it
  bool is_demanded;      // it writes, or its value is used whenever it runs
};

struct Outline {
  static constexpr uint32_t root = 0;
  static constexpr uint32_t never = UINT32_MAX;

  /// `traced` must have had its collectives expanded.
  explicit Outline(ir::Kernel traced);

  /// Whether `ancestor` is `condition` or one of its ancestors.
  [[nodiscard]] bool is_above(uint32_t ancestor, uint32_t condition) const;

  /// The kernel after common subexpression elimination on integers and bools. Each instruction keeps its position.
  ir::Kernel kernel;
  std::vector<Condition> conditions;
  /// For each instruction, the condition at which it runs.
  std::vector<uint32_t> path_condition;
  /// For each instruction, a condition that holds whenever its value is used; or `never`.
  std::vector<uint32_t> use_condition;
  std::vector<Access> accesses;
  uint32_t subscript_count = 0;

  /// The instructions that Symbolic interprets, in order: those that subscripts and conditions are computed from, and
  /// those that delimit regions.
  std::vector<Value> steps;
  /// For each instruction in the slice, its index in `steps`; `never` for the others.
  std::vector<uint32_t> step_of;
  /// The host numbers that the steps use, as indices into the recording's scalars.
  std::vector<uint32_t> scalars;
  /// For each instruction that opens a region, the variables in the slice that are declared before the region and
  /// written in it.
  std::unordered_map<Value, std::vector<Value>> written_in;
  /// For each variable that loops write: the additions and subtractions of host numbers that do so, or nothing if a
  /// loop writes it in any other way.
  std::unordered_map<Value, std::optional<std::vector<Value>>> increments;
};

}  // namespace isokern::proof
