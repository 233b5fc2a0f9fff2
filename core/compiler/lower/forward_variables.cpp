// Each read of a variable is a value of its own, which hides that two expressions are equal. So a read is replaced by
// what was last written or read, wherever every path agrees on that.
#include <utility>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// What each variable of a kernel is known to hold, at the instruction that is being rewritten.
class KnownContents {
 public:
  explicit KnownContents(const Kernel& kernel) : kernel_(kernel), match_(match_regions(kernel)), held_(kernel.size()) {}

  [[nodiscard]] std::optional<Value> of(Value variable) const {
    const Held& held = held_[variable];
    return held.barriers == barriers_ ? held.value : std::nullopt;
  }

  void set(Value variable, std::optional<Value> value) {
    changes_.emplace_back(variable, std::exchange(held_[variable], {value, barriers_}));
  }

  /// Follows the control flow past an instruction.
  void pass(Value v) {
    const Op op = kernel_[v].op;
    // A thread that runs a whole group would have to keep both the value and the variable.
    if (op == Op::barrier) ++barriers_;
    if (is_loop(op)) forget_written(v, match_[v]);
    if (opens_region(op)) open_.push_back(changes_.size());
    if (op != Op::else_ && op != Op::end) return;
    for (; changes_.size() > open_.back(); changes_.pop_back()) held_[changes_.back().first] = changes_.back().second;
    if (op != Op::end) return;
    open_.pop_back();
    forget_written(match_[v], v);
  }

 private:
  struct Held {
    std::optional<Value> value;
    int barriers = 0;
  };

  void forget_written(Value first, Value last) {
    for (Value v = first; v < last; ++v) {
      if (kernel_[v].op == Op::write && held_[kernel_[v].args[0]].value) set(kernel_[v].args[0], std::nullopt);
    }
  }

  const Kernel& kernel_;
  std::vector<Value> match_;
  std::vector<Held> held_;
  std::vector<std::pair<Value, Held>> changes_;  // each variable that was set, with what it held before
  std::vector<size_t> open_;                     // for each open region, the size of changes_ at its start
  int barriers_ = 0;
};

}  // namespace

Kernel forward_variables(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  KnownContents contents(kernel);
  rewrite(kernel, [&](const Instr& instr, Value old) {
    // A local array that is never written stays all zeros. One gives the index of a component its bounds check.
    if ((instr.op == Op::local || is_load(instr)) && kernel.arrays[instr.imm].is_never_written())
      return instr.op == Op::local ? 0 : b.bits(instr.type, 0);
    const Value variable = instr.op == Op::read || instr.op == Op::write ? kernel[old].args[0] : old;
    if (const std::optional<Value> held = contents.of(variable); held && instr.op == Op::read) return *held;
    const Value value = b.emit(instr);
    if (instr.op == Op::read) contents.set(variable, value);
    if (instr.op == Op::variable || instr.op == Op::write) contents.set(variable, instr.args.back());
    contents.pass(old);
    return value;
  });
  return b.finish();
}

}  // namespace isokern::ir
