// How a CPU runs a group. What is uniform runs once. The rest is cut into phases, each a loop over the group's items.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

enum class Role : uint8_t {
  once,        // for the whole group, before the phase that surrounds it
  first_item,  // likewise, but from what the first item holds
  recomputed,  // cheap index arithmetic, which each phase repeats so that the compiler sees how it steps
  per_item,
};

constexpr bool runs_once(Role role) { return role == Role::once || role == Role::first_item; }

/// `local_item` compared with a uniform bound, by eq, lt or le.
struct LoopGuard {
  Op comparison;
  Value bound;
};

/// The instructions of [first, end) that run per item.
struct ItemLoop {
  Value first;
  Value end;
  /// It is one branch on this, so it needs to visit only the items that pass.
  std::optional<LoopGuard> guard = {};
  /// Items may leave it early. It then lasts to the end of its region.
  bool has_exits = false;
};

struct ItemLoops {
  std::vector<ItemLoop> all;
  // By instruction.
  std::vector<Role> roles;
  std::vector<bool> outlives_loop;  // a value or a variable that needs a place for each item
};

ItemLoops find_item_loops(const Kernel& kernel);

}  // namespace isokern::ir
