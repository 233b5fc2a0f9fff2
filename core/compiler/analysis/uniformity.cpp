// The uniformity analysis, a forward data-flow analysis. It follows each variable through the code, so a variable that
// differs between items is uniform again once all of them assign the same value to it.
#include "core/compiler/analysis/analyses.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/compiler/analysis/variable_set.hpp"

namespace isokern::ir {
namespace {

class Analysis {
 public:
  Analysis(const Kernel& kernel, int tile)
      : kernel_(kernel),
        tile_(static_cast<uint64_t>(tile)),
        variables_(kernel),
        result_{std::vector<bool>(kernel.size()), std::vector<std::optional<Value>>(kernel.size())} {}

  /// Starts from every loop being uniform, and repeats until nothing more is found to vary.
  Uniformity run() {
    do {
      changed_ = false;
      divergent_ = VariableSet(variables_.count, false);
      open_.assign(1, {});
      for (Value v = 0; v < kernel_.size(); ++v) step(v);
    } while (changed_);
    return std::move(result_);
  }

 private:
  struct Loop {
    VariableSet head;                   // the variables that may differ when an iteration repeats
    std::optional<Value> divider = {};  // why items may leave the loop in different iterations
  };

  struct Region {
    Loop* loop = nullptr;
    std::optional<Value> first_divider = {};  // at the start of each side
    std::optional<Value> divider = {};
    VariableSet other_way = {};  // the variables that may differ on the other paths to the region's end
  };

  /// Whether the instruction may differ between the tiles of a group, and yet is the same in each tile.
  [[nodiscard]] bool is_of_tile(const Instr& instr) const {
    if (tile_ == detail::whole_group) return false;
    switch (instr.op) {
      case Op::div: {
        const Instr& divisor = kernel_[instr.args[1]];
        return kernel_[instr.args[0]].op == Op::local_item && divisor.op == Op::constant && divisor.imm % tile_ == 0;
      }
      case Op::local_position: {
        const auto later = std::span(kernel_.group).subspan(instr.imm + 1);
        return std::reduce(later.begin(), later.end(), uint64_t{1}, std::multiplies()) % tile_ == 0;
      }
      case Op::reduce:
      case Op::ballot: return instr.imm % tile_ == 0;
      case Op::shuffle: return instr.imm % tile_ == 0 && !result_.varying[instr.args[1]];
      default: return false;
    }
  }

  [[nodiscard]] bool varies(const Instr& instr) const {
    if (is_of_tile(instr)) return false;
    if (is_atomic(instr.op)) return true;
    if (instr.op == Op::local || (is_access(instr.op) && kernel_.arrays[instr.imm].space == Space::local)) return true;
    switch (instr.op) {
      case Op::local_item:
      case Op::local_position:
      case Op::global_item:
      case Op::scan:
      case Op::shuffle:
      case Op::ballot:
      case Op::mma:
      case Op::unit_mma:
      case Op::parameter: return true;
      case Op::reduce: return instr.imm != detail::whole_group;
      case Op::broadcast:
      case Op::uniform: return false;
      case Op::read: return divergent_.contains(variables_.number[instr.args[0]]);
      case Op::write: return result_.varying[instr.args[1]];
      default: return std::ranges::any_of(instr.args, [&](Value arg) { return result_.varying[arg]; });
    }
  }

  void step(Value v) {
    const Instr& instr = kernel_[v];
    result_.divider[v] = open_.back().divider;
    const bool varying = open_.back().divider || varies(instr);
    if (varying) result_.varying[v] = true;

    if (instr.op == Op::variable || instr.op == Op::write) {
      const Value variable = instr.op == Op::write ? instr.args[0] : v;
      divergent_.remove(variables_.number[variable]);
      if (!varying) return;
      divergent_.add(variables_.number[variable]);
      result_.varying[variable] = true;
    } else if (opens_region(instr.op)) {
      enter(v, varying);
    } else if (instr.op == Op::else_) {
      open_.back().divider = open_.back().first_divider;
      std::swap(divergent_, open_.back().other_way);
    } else if (instr.op == Op::end) {
      if (open_.back().loop != nullptr) changed_ |= open_.back().loop->head.add(divergent_);
      divergent_.add(open_.back().other_way);
      open_.pop_back();
    } else if (is_exit(instr.op)) {
      leave(v, varying);
    }
  }

  void enter(Value v, bool varying) {
    Region region{.divider = open_.back().divider};
    if (varying && !region.divider) region.divider = v;
    if (is_loop(kernel_[v].op)) {
      region.loop = &loops_.try_emplace(v, Loop{VariableSet(variables_.count, false)}).first->second;
      divergent_.add(region.loop->head);
      if (!region.divider) region.divider = region.loop->divider;
      if (region.divider) result_.varying[v] = true;
    }
    region.first_divider = region.divider;
    region.other_way = divergent_;
    open_.push_back(std::move(region));
  }

  void leave(Value v, bool varying) {
    const Op op = kernel_[v].op;
    const Value cause = open_.back().divider.value_or(v);
    for (auto region = open_.rbegin(); region != open_.rend(); ++region) {
      if (varying && !region->divider) region->divider = cause;
      if (region->loop == nullptr) continue;
      if (varying && op != Op::continue_if && !region->loop->divider) {
        region->loop->divider = cause;
        changed_ = true;
      }
      if (op == Op::break_if) region->other_way.add(divergent_);
      if (op == Op::continue_if) changed_ |= region->loop->head.add(divergent_);
      if (op != Op::return_if) return;
    }
  }

  const Kernel& kernel_;
  uint64_t tile_;
  Variables variables_;
  Uniformity result_;

  std::unordered_map<Value, Loop> loops_;
  VariableSet divergent_;  // the variables whose present values may differ
  std::vector<Region> open_;
  bool changed_ = false;
};

}  // namespace

Uniformity find_uniformity(const Kernel& kernel, int tile) { return Analysis(kernel, tile).run(); }

}  // namespace isokern::ir
