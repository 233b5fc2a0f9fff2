// The analysis for loop fission, by which one thread runs a whole group. Uniform instructions run once. The others are
// partitioned into work-item loops, each of which runs a stretch of the code for all items of the group.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// How often an instruction runs.
enum class Role : uint8_t {
  once,        // once for the whole group, before the work-item loop that surrounds it
  first_item,  // once for the whole group, on the operand that the first item holds
  recomputed,  // cheap index arithmetic, which each loop repeats so that the compiler sees its stride
  per_item,
};

constexpr bool runs_once(Role role) { return role == Role::once || role == Role::first_item; }

/// A condition that compares `local_item` with a uniform bound, by eq, lt or le.
struct LoopGuard {
  Op comparison;
  Value bound;
};

/// A work-item loop, whose body is the instructions of [first, end) that run per item.
struct ItemLoop {
  Value first;
  Value end;
  /// Set if the body is a single branch on this condition. The loop then visits only the items that pass.
  std::optional<LoopGuard> guard = {};
  /// Whether items may leave the body early. The loop then extends to the end of its region.
  bool has_exits = false;
};

struct ItemLoops {
  std::vector<ItemLoop> all;
  std::vector<Role> roles;          // by instruction
  std::vector<bool> outlives_loop;  // by instruction: a value or variable that needs a slot for each item
};

ItemLoops find_item_loops(const Kernel& kernel);

}  // namespace isokern::ir
