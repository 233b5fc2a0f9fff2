// Loop-invariant code motion. Vendors' compilers move plain arithmetic and loads out of loops by themselves, but not a
// function with a rare branch, and not always a division or a square root. So a loop is changed only if it has one of
// those to move.
#include <algorithm>
#include <unordered_map>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// Finds the invariant statements of one loop. A statement is an instruction or a whole region, directly in its body.
class LoopInvariants {
 public:
  LoopInvariants(const Kernel& kernel, const std::vector<Value>& match, Value loop)
      : kernel_(kernel),
        loop_(loop),
        end_(match[loop]),
        statement_of_(end_ - loop),
        varies_(end_ - loop),
        users_(end_ - loop) {
    for (Value first = loop + 1; first < end_; first = end_of(kernel, match, first) + 1) {
      for (Value v = first; v <= end_of(kernel, match, first); ++v) statement_of_[v - loop] = first;
    }
    std::vector<Value> changed;  // the variables from outside that the loop writes
    for (Value v = loop + 1; v < end_; ++v) {
      if (kernel[v].op == Op::write && kernel[v].args[0] < loop) changed.push_back(kernel[v].args[0]);
    }
    std::ranges::sort(changed);
    bool may_have_left = false;
    for (Value v = loop + 1; v < end_; ++v) {
      const Instr& instr = kernel[v];
      const bool names_variable = instr.op == Op::read || instr.op == Op::write;
      const bool is_changed = names_variable && std::ranges::binary_search(changed, instr.args[0]);
      if (is_changed || !can_move(v, may_have_left)) mark(statement(v));
      may_have_left = may_have_left || (is_exit(instr.op) && !is_rare(kernel[statement(v)]));
      for (const Value arg : instr.args) {
        if (arg == loop) mark(statement(v));
        if (arg > loop) users_[statement(arg) - loop].push_back(statement(v));
      }
      // A variable of the loop's own moves only together with all that reads and writes it.
      if (names_variable && instr.args[0] > loop) users_[statement(v) - loop].push_back(statement(instr.args[0]));
    }
    while (!pending_.empty()) {
      const Value varying = pending_.back();
      pending_.pop_back();
      for (const Value user : users_[varying - loop]) mark(user);
    }
  }

  /// The instructions to move, in order: the costly invariant statements, and those that they need.
  [[nodiscard]] std::vector<Value> find_hoisted() const {
    std::vector<std::vector<Value>> needs(end_ - loop_);
    for (Value v = loop_ + 1; v < end_; ++v) {
      for (const Value user : users_[v - loop_]) needs[user - loop_].push_back(v);
    }
    std::vector<bool> moves(end_ - loop_);
    std::vector<Value> pending;
    for (Value v = loop_ + 1; v < end_; ++v) {
      const Instr& instr = kernel_[v];
      constexpr std::array slow{Op::div, Op::sqrt, Op::fast_div, Op::fast_sqrt, Op::fast_rsqrt};
      const bool is_costly = is_rare(instr) || (is_float(instr.type) && std::ranges::count(slow, instr.op) > 0);
      if (is_costly && !varies_[statement(v) - loop_]) pending.push_back(statement(v));
    }
    while (!pending.empty()) {
      const Value next = pending.back();
      pending.pop_back();
      if (moves[next - loop_]) continue;
      moves[next - loop_] = true;
      pending.insert(pending.end(), needs[next - loop_].begin(), needs[next - loop_].end());
    }
    std::vector<Value> hoisted;
    for (Value v = loop_ + 1; v < end_; ++v) {
      if (moves[statement(v) - loop_]) hoisted.push_back(v);
    }
    return hoisted;
  }

 private:
  [[nodiscard]] Value statement(Value v) const { return statement_of_[v - loop_]; }

  void mark(Value statement) {
    if (!varies_[statement - loop_]) pending_.push_back(statement);
    varies_[statement - loop_] = true;
  }

  /// Whether the instruction may run once before the loop, if its operands are there.
  [[nodiscard]] bool can_move(Value v, bool may_have_left) const {
    const Instr& instr = kernel_[v];
    if (is_load(instr)) {
      // A load is known to be in range only where the first iteration would make it.
      const ArrayInfo& array = kernel_.arrays[instr.imm];
      return statement(v) == v && !may_have_left && array.space == Space::device && !array.written && !array.aliased;
    }
    // Only the loops of a function's definition end for any operands, and only their exits stay in the statement.
    if (is_loop(instr.op) || instr.op == Op::break_if) return is_rare(kernel_[statement(v)]);
    constexpr std::array structure{Op::variable, Op::read, Op::write, Op::if_, Op::else_, Op::end};
    return info(instr.op).pure || std::ranges::count(structure, instr.op) > 0;
  }

  const Kernel& kernel_;
  Value loop_;
  Value end_;
  // These are indexed by the distance from the loop's opener.
  std::vector<Value> statement_of_;
  std::vector<bool> varies_;
  std::vector<std::vector<Value>> users_;  // the statements that vary if this one does
  std::vector<Value> pending_;
};

/// Moves code out of each loop by one level. Returns nothing if there is none to move.
std::optional<Kernel> hoist_once(const Kernel& kernel) {
  const std::vector<Value> match = match_regions(kernel);
  std::unordered_map<Value, std::vector<Value>> hoisted;  // by loop
  std::vector<bool> is_hoisted(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    if (!is_loop(kernel[v].op) || is_hoisted[v]) continue;
    std::vector<Value> moved = LoopInvariants(kernel, match, v).find_hoisted();
    for (const Value each : moved) is_hoisted[each] = true;
    if (!moved.empty()) hoisted[v] = std::move(moved);
  }
  if (hoisted.empty()) return std::nullopt;

  Builder b(kernel, kernel.stage);
  std::vector<Value> values(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    if (is_hoisted[v]) continue;
    const Instr own = with_operands(kernel[v], values);
    for (const Value moved : is_loop(own.op) ? hoisted[v] : std::vector<Value>()) {
      Instr instr = with_operands(kernel[moved], values);
      if (is_load(instr) && own.op == Op::range) {
        const Value iterates = b.op(Op::lt, own.args[0], own.args[1]);
        const Value guard = instr.op == Op::load ? iterates : b.op(Op::bit_and, iterates, instr.args[1]);
        instr.op = Op::load_if;
        instr.args = {instr.args[0], guard};
      }
      values[moved] = b.emit(std::move(instr));
    }
    values[v] = b.append(own);
  }
  return b.finish();
}

}  // namespace

Kernel hoist_invariants(Kernel kernel) {
  constexpr int max_levels = 4;
  for (int level = 0; level < max_levels; ++level) {
    std::optional<Kernel> changed = hoist_once(kernel);
    if (!changed) break;
    kernel = *std::move(changed);
  }
  return kernel;
}

}  // namespace isokern::ir
