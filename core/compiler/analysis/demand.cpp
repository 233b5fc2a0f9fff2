// A backward analysis of which values are demanded: sure to reach a store or a branch on every path from where they
// are computed. Whatever it cannot prove counts as speculative, which costs a guard and is always safe.
#include <unordered_map>
#include <utility>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/analysis/variable_set.hpp"

namespace isokern::ir {
namespace {

/// Numbers the stretches of code in which reaching one instruction means reaching all later ones.
std::vector<uint32_t> find_stretches(const Kernel& kernel) {
  struct Region {
    uint32_t stretch;
    bool loop;
  };
  std::vector<uint32_t> stretches(kernel.size());
  std::vector<Region> open{{0, false}};
  uint32_t count = 1;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Op op = kernel[v].op;
    stretches[v] = open.back().stretch;
    if (op == Op::end || op == Op::else_) open.pop_back();
    if (opens_region(op) || op == Op::else_) open.push_back({count++, is_loop(op)});
    if (!is_exit(op)) continue;
    for (auto region = open.rbegin(); region != open.rend(); ++region) {
      region->stretch = count++;
      if (region->loop && op != Op::return_if) break;
    }
  }
  return stretches;
}

class Demand {
 public:
  explicit Demand(const Kernel& kernel)
      : kernel_(kernel), stretches_(find_stretches(kernel)), match_(match_regions(kernel)), variables_(kernel) {}

  /// Starts from every variable being demanded at every loop's head, and repeats until those sets stop shrinking.
  std::vector<bool> run() {
    do {
      changed_ = false;
      demanded_.assign(kernel_.size(), false);
      live_ = VariableSet(variables_.count, false);
      for (Value v = kernel_.size(); v-- > 0;) {
        if (kernel_[v].op == Op::end && is_rare(kernel_[match_[v]])) {
          v = match_[v];  // the value of a read out of range goes around it
        } else {
          step(v);
        }
      }
    } while (changed_);
    return std::move(demanded_);
  }

 private:
  struct Region {
    Value opener;
    VariableSet after;
    VariableSet other_side;  // for a branch: at the start of its `else`, or after it
  };

  void demand(Value user, size_t operand) {
    const Value arg = kernel_[user].args[operand];
    if (stretches_[arg] == stretches_[user]) demanded_[arg] = true;
  }

  void demand_all(Value user) {
    for (size_t k = 0; k < kernel_[user].args.size(); ++k) demand(user, k);
  }

  VariableSet& head(Value loop) { return heads_.try_emplace(loop, variables_.count, true).first->second; }

  const Region& innermost_loop() const {
    auto region = open_.rbegin();
    while (!is_loop(kernel_[region->opener].op)) ++region;
    return *region;
  }

  void step(Value v) {
    const Instr& instr = kernel_[v];
    switch (instr.op) {
      case Op::variable:
        if (live_.remove(variables_.number[v])) demand(v, 0);
        break;
      case Op::write:
        if (live_.remove(variables_.number[instr.args[0]])) demand(v, 1);
        break;
      case Op::read:
        if (demanded_[v]) live_.add(variables_.number[instr.args[0]]);
        break;
      case Op::check: demand(v, 0); break;
      case Op::select:
        if (demanded_[v]) demand(v, 0);
        break;
      default:
        if (has_effect(instr) || is_collective(instr.op) || demanded_[v]) demand_all(v);
        follow_control(v);
    }
  }

  void follow_control(Value v) {
    const Op op = kernel_[v].op;
    switch (op) {
      case Op::end:
        open_.push_back({match_[v], live_, live_});
        if (is_loop(kernel_[match_[v]].op)) live_ = head(match_[v]);
        break;
      case Op::else_: open_.back().other_side = std::exchange(live_, open_.back().after); break;
      case Op::if_:
      case Op::range:
      case Op::loop:
        if (op != Op::loop) live_.keep(open_.back().other_side);  // a range may have no iterations
        if (op != Op::if_ && std::exchange(head(v), live_) != live_) changed_ = true;
        open_.pop_back();
        break;
      case Op::break_if: live_.keep(innermost_loop().after); break;
      case Op::continue_if: live_.keep(head(innermost_loop().opener)); break;
      case Op::return_if: live_ = VariableSet(variables_.count, false); break;
      default: break;
    }
  }

  const Kernel& kernel_;
  std::vector<uint32_t> stretches_;
  std::vector<Value> match_;
  Variables variables_;

  std::unordered_map<Value, VariableSet> heads_;
  std::vector<bool> demanded_;
  VariableSet live_;  // the variables whose present value is demanded
  std::vector<Region> open_;
  bool changed_ = false;
};

}  // namespace

std::vector<bool> find_live(const Kernel& kernel) {
  std::vector<bool> live(kernel.size());
  std::vector<Value> pending;
  const auto keep = [&](Value v) {
    if (!live[v]) pending.push_back(v);
    live[v] = true;
  };

  std::unordered_map<Value, std::vector<Value>> writes;  // they matter only if their variable does
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (instr.op == Op::write) {
      writes[instr.args[0]].push_back(v);
    } else if (has_effect(instr)) {
      keep(v);
    }
  }
  while (!pending.empty()) {
    const Value v = pending.back();
    pending.pop_back();
    for (const Value arg : kernel[v].args) keep(arg);
    if (kernel[v].op != Op::variable) continue;
    for (const Value write : writes[v]) keep(write);
  }
  return live;
}

std::vector<bool> find_demanded_values(const Kernel& kernel) { return Demand(kernel).run(); }

std::vector<bool> find_speculative_loads(const Kernel& kernel) {
  std::vector<bool> result = find_demanded_values(kernel);
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    result[v] = is_element_load(instr.op) && !kernel.arrays[instr.imm].internal && !instr.in_range &&
                (instr.may_stray || !result[v]);
  }
  return result;
}

}  // namespace isokern::ir
