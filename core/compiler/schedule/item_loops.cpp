#include "core/compiler/schedule/item_loops.hpp"

#include <algorithm>
#include <utility>

#include "core/compiler/analysis/analyses.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

constexpr int max_recomputed = 32;  // the most instructions that are repeated to recompute one value

class ItemLoopFinder {
 public:
  explicit ItemLoopFinder(const Kernel& kernel)
      : kernel_(kernel),
        uniformity_(find_uniformity(kernel)),
        match_(match_regions(kernel)),
        result_{{}, std::vector(kernel.size(), Role::once), std::vector<bool>(kernel.size())},
        loop_of_(kernel.size()),
        weights_(kernel.size()) {}

  ItemLoops run() {
    for (Value v = 0; v < kernel_.size(); ++v) {
      const Role role = result_.roles[v] = role_of(v);
      if (role == Role::per_item) {
        v = add_statement(v);
      } else if (role != Role::recomputed && must_wait(v)) {
        close(v);
      }
    }
    close(kernel_.size());
    for (Value v = 0; v < kernel_.size(); ++v) {
      for (const Value arg : kernel_[v].args) {
        if (result_.roles[arg] != Role::per_item) continue;
        if (result_.roles[v] != Role::per_item || loop_of_[v] != loop_of_[arg]) result_.outlives_loop[arg] = true;
      }
    }
    return std::move(result_);
  }

 private:
  Role role_of(Value v) {
    const Instr& instr = kernel_[v];
    if (instr.op == Op::else_ || instr.op == Op::end) return Role::once;  // other regions are taken whole
    if (!uniformity_.varying[v]) {
      if (instr.args.empty() || runs_once(result_.roles[instr.args[0]])) return Role::once;
      return instr.op == Op::write ? Role::per_item : Role::first_item;
    }
    if (!info(instr.op).pure || is_float(instr.type)) return Role::per_item;
    if ((instr.op == Op::div || instr.op == Op::rem) && kernel_[instr.args[1]].op != Op::constant)
      return Role::per_item;
    weights_[v] = 1;
    for (const Value arg : instr.args) {
      if (result_.roles[arg] == Role::per_item) return Role::per_item;
      weights_[v] += weights_[arg];
    }
    return weights_[v] <= max_recomputed ? Role::recomputed : Role::per_item;
  }

  /// Whether a uniform instruction has to come after the open work-item loop.
  [[nodiscard]] bool must_wait(Value v) const {
    const Instr& instr = kernel_[v];
    if (result_.roles[v] == Role::first_item) return true;
    if (instr.op == Op::write) return std::ranges::find(variables_read_, instr.args[0]) != variables_read_.end();
    if (!is_access(instr.op)) return has_effect(instr);
    return std::ranges::any_of(accesses_, [&](Value other) {
      const Instr& earlier = kernel_[other];
      return (has_effect(instr) || has_effect(earlier)) &&
             (earlier.imm == instr.imm || (kernel_.arrays[earlier.imm].aliased && kernel_.arrays[instr.imm].aliased));
    });
  }

  /// Adds the statement that starts at `first` to a work-item loop, and returns the statement's last instruction.
  Value add_statement(Value first) {
    const Value last = end_of(kernel_, match_, first);
    const bool exits = leaves(first, last);
    const bool is_sealed = open_ && result_.all.back().has_exits;
    const std::optional<LoopGuard> guard = is_sealed || exits ? std::nullopt : guard_of(first, last);
    // What cannot vectorise gets a loop of its own, so that what is around it can.
    const bool alone = !is_sealed && (guard || std::any_of(&kernel_[first], &kernel_[last] + 1, [](const Instr& instr) {
                                        return is_loop(instr.op) || is_rare(instr) || is_atomic(instr.op);
                                      }));
    if (alone) close(first);
    if (!std::exchange(open_, true)) result_.all.push_back({first, first, guard});
    for (Value v = first; v <= last; ++v) {
      if (is_collective(kernel_[v].op)) detail::bug("kernel {} has a barrier that is no longer uniform", kernel_.name);
      result_.roles[v] = Role::per_item;
      loop_of_[v] = result_.all.size() - 1;
      if (is_access(kernel_[v].op)) accesses_.push_back(v);
      if (kernel_[v].op == Op::read) variables_read_.push_back(kernel_[v].args[0]);
    }
    result_.all.back().has_exits |= exits;
    if (alone && !exits) close(last + 1);
    return last;
  }

  void close(Value end) {
    if (std::exchange(open_, false)) result_.all.back().end = end;
    accesses_.clear();
    variables_read_.clear();
  }

  [[nodiscard]] bool leaves(Value first, Value last) const {
    Value loop_end = 0;
    for (Value v = first; v <= last; ++v) {
      const Op op = kernel_[v].op;
      if (is_loop(op)) loop_end = std::max(loop_end, match_[v]);
      if (op == Op::return_if || (op == Op::continue_if && v > loop_end)) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_local_item(Value v) const {
    const Instr& instr = kernel_[v];
    if (instr.type != Type::i32 && instr.type != Type::u32 && instr.type != Type::i64) return false;
    return instr.op == Op::local_item || (instr.op == Op::cast && is_local_item(instr.args[0]));
  }

  [[nodiscard]] std::optional<LoopGuard> guard_of(Value first, Value last) const {
    if (kernel_[first].op != Op::if_ || match_[first] != last) return std::nullopt;
    const Instr& test = kernel_[kernel_[first].args[0]];
    if (test.op != Op::eq && test.op != Op::lt && test.op != Op::le) return std::nullopt;
    if (!is_local_item(test.args[0]) || uniformity_.varying[test.args[1]]) return std::nullopt;
    return LoopGuard{test.op, test.args[1]};
  }

  const Kernel& kernel_;
  Uniformity uniformity_;
  std::vector<Value> match_;
  ItemLoops result_;
  std::vector<size_t> loop_of_;
  std::vector<int> weights_;  // by recomputed value: the instructions that it takes

  // The state of the open work-item loop.
  bool open_ = false;
  std::vector<Value> accesses_;
  std::vector<Value> variables_read_;
};

}  // namespace

ItemLoops find_item_loops(const Kernel& kernel) { return ItemLoopFinder(kernel).run(); }

}  // namespace isokern::ir
