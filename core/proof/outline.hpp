// The part of a kernel that decides its indices, and the conditions under which each instruction matters. This depends
// on the kernel alone, so it is worked out once.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::proof {

using ir::Op;
using ir::Value;

/// A node of a tree. An item is at a condition if that holds, and so do all above it.
struct Condition {
  enum class Kind : uint8_t {
    holds,          // the bool `value` is true
    fails,          // it is false
    iterates,       // the counter of the range `value` has not reached its stop
    iterates_once,  // likewise, but only the first iteration is sure to be reached, with no barrier before it
    unknown,        // the item may have left by an exit that is not followed here
  };

  Kind kind;
  Value value;
  uint32_t parent;
  uint32_t depth;
};

/// A load, store or atomic on an array of the user's.
struct Access {
  Value at;
  uint32_t first_guard;  // each of its subscripts has one
  uint32_t barriers;     // the user's barriers that stand before it
  bool is_demanded;      // it writes, or its value is used whenever it runs
};

struct Outline {
  static constexpr uint32_t root = 0;
  static constexpr uint32_t never = UINT32_MAX;

  /// `traced` has had its collectives expanded.
  explicit Outline(ir::Kernel traced);

  [[nodiscard]] bool is_above(uint32_t ancestor, uint32_t condition) const;

  /// Equal pure values are one value here. Each instruction keeps its position.
  ir::Kernel kernel;
  std::vector<Condition> conditions;
  /// For each instruction, the condition at which it runs.
  std::vector<uint32_t> position;
  /// For each instruction, a condition that holds whenever its value is used; or `never`.
  std::vector<uint32_t> use;
  std::vector<Access> accesses;
  uint32_t subscript_count = 0;

  /// In order: the instructions that subscripts and conditions are computed from, and all regions.
  std::vector<Value> steps;
  /// For each instruction among the steps, its number in them; else `never`.
  std::vector<uint32_t> step_of;
  /// The host numbers among the steps.
  std::vector<uint32_t> scalars;
  /// For each region's opener, the variables among the steps that are older than the region and written in it.
  std::unordered_map<Value, std::vector<Value>> written_in;
  /// For a variable that loops only add host numbers to, or take them from: those additions and subtractions.
  std::unordered_map<Value, std::optional<std::vector<Value>>> increments;
};

}  // namespace isokern::proof
