#include <algorithm>
#include <map>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/matrix_layout.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

using detail::fail;

const char* user_name(Op op) {
  switch (op) {
    case Op::barrier: return "barrier";
    case Op::uniform: return "call of uniform";
    case Op::mma: return "multiply_add";
    case Op::if_: return "ik::if_";
    case Op::range: return "ik::range";
    case Op::break_if: return "loop's exit";
    case Op::continue_if: return "ik::continue_if";
    case Op::return_if: return "ik::return_if";
    default: return "collective";
  }
}

/// The size of the tile whose items do a collective together, or whole_group.
int tile_of(const Instr& instr) {
  if (instr.op == Op::mma)
    return MatrixLayout::of(instr.imm).width == max_subgroup ? max_subgroup : detail::whole_group;
  return static_cast<int>(instr.imm);
}

/// Throws if a collective's function has side effects. It is evaluated by other items than its caller, and as often as
/// the combining tree needs.
void check_function(const Kernel& kernel, Value opener, Value end, Location where) {
  std::vector<Op> open;
  for (Value v = opener + 1; v < end; ++v) {
    const Instr& instr = kernel[v];
    if (opens_region(instr.op)) open.push_back(instr.op);
    if (instr.op == Op::end) open.pop_back();
    const bool writes_memory =
        (is_element_store(instr.op) || is_atomic(instr.op)) &&
        (kernel.arrays[instr.imm].space != Space::local || kernel.arrays[instr.imm].site < kernel[opener].site);
    const bool leaves = instr.op == Op::return_if || (is_exit(instr.op) && std::ranges::none_of(open, is_loop));
    if (writes_memory || leaves || is_collective(instr.op) || instr.op == Op::print || instr.op == Op::check ||
        (instr.op == Op::write && instr.args[0] < opener)) {
      fail<KernelError>(where,
                        "the function of this collective does more than compute its result: it assigns outside itself, "
                        "exits, prints, checks or has a collective of its own; do that before or after");
    }
  }
}

/// Throws if a collective's function captures a value that depends on which item evaluates the function.
void check_captures(const Kernel& kernel, const Uniformity& uniformity, Value opener, Value end, Location where) {
  for (Value v = opener + 1; v < end; ++v) {
    const Instr& instr = kernel[v];
    bool own = instr.op == Op::local_item || instr.op == Op::global_item ||
               (is_access(instr.op) && kernel.arrays[instr.imm].space == Space::local &&
                kernel.arrays[instr.imm].site < kernel[opener].site);
    for (const Value arg : instr.args) {
      own = own || (arg < opener && uniformity.varying[instr.op == Op::read && !uniformity.divider[v] ? v : arg]);
    }
    if (own) {
      fail<KernelError>(where,
                        "the function of this collective uses a value that differs between items, besides its two "
                        "operands; put that into the value that is combined");
    }
  }
}

}  // namespace

void check_groups(const Kernel& kernel, std::span<const Location> sites) {
  if (kernel.group_size == 0) return;
  const Uniformity uniformity = find_uniformity(kernel);
  const std::vector<Value> match = match_regions(kernel);
  std::map<int, Uniformity> in_tiles;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (instr.op == Op::function) check_function(kernel, v, match[v], sites[instr.site]);
    if (!is_collective(instr.op)) continue;
    if (const int tile = tile_of(instr); tile != detail::whole_group) {
      if (tile == 1 || !uniformity.divider[v]) continue;
      if (!in_tiles.contains(tile)) in_tiles[tile] = find_uniformity(kernel, tile);
      if (const std::optional<Value> divider = in_tiles[tile].divider[v]) {
        fail<KernelError>(sites[instr.site],
                          "all items of a tile must reach this {} together, but the {} at {} may differ between them; "
                          "guard only the accesses, or steer by t.index(), t.any(c) or t.broadcast(v, 0)",
                          user_name(instr.op), user_name(kernel[*divider].op),
                          detail::to_string(sites[kernel[*divider].site]));
      }
    } else if (const std::optional<Value> divider = uniformity.divider[v]) {
      fail<KernelError>(sites[instr.site],
                        "all items of a group must reach this {} together, but the {} at {} may differ between them; "
                        "move it out of there and guard only the accesses, or steer by g.any(c) or g.uniform(v)",
                        user_name(instr.op), user_name(kernel[*divider].op),
                        detail::to_string(sites[kernel[*divider].site]));
    }
    if (instr.op == Op::broadcast && uniformity.varying[instr.args[1]]) {
      fail<KernelError>(sites[instr.site],
                        "broadcast: all items must name the same one, but this number may differ between them; use "
                        "shuffle, or g.uniform(from)");
    }
  }
  for (Value v = 0; v < kernel.size(); ++v) {
    if (kernel[v].op == Op::function) check_captures(kernel, uniformity, v, match[v], sites[kernel[v].site]);
  }
}

}  // namespace isokern::ir
