#include "conformance/faults/leeway.hpp"

#include <algorithm>
#include <utility>

namespace isokern::conformance {
namespace {

using ir::Atomic;
using ir::Op;

/// Follows what may vary through values, variables and memory, until nothing more does.
class Spread {
 public:
  explicit Spread(const detail::Capture& launch)
      : launch_(launch), kernel_(launch.kernel), values_(kernel_.size()), arrays_(kernel_.arrays.size()) {}

  std::vector<bool> run() {
    mark_atomic_targets();
    do {
      changed_ = false;
      for (ir::Value v = 0; v < kernel_.size(); ++v) step(v);
    } while (changed_);
    arrays_.resize(launch_.arrays.size());
    return arrays_;
  }

 private:
  void mark(std::vector<bool>& marks, size_t k) {
    changed_ = changed_ || !marks[k];
    marks[k] = true;
  }

  void mark_array(size_t array) {
    mark(arrays_, array);
    for (size_t k = 0; k < launch_.arrays.size() && array < launch_.arrays.size(); ++k) {
      if (launch_.arrays[k].buffer == launch_.arrays[array].buffer) mark(arrays_, k);
    }
  }

  /// The final value is fixed only if all atomics are of one kind, which commutes exactly.
  void mark_atomic_targets() {
    std::vector<Atomic> kinds(arrays_.size());
    for (const ir::Instr& instr : kernel_.code) {
      if (ir::operand_count(instr.atomic) == 0) continue;
      const Atomic before = std::exchange(kinds[instr.imm], instr.atomic);
      if (instr.atomic == Atomic::exchange || instr.atomic == Atomic::cas ||
          (instr.atomic == Atomic::add && ir::is_float(instr.type)) ||
          (before != Atomic::none && before != instr.atomic)) {
        mark_array(instr.imm);
      }
    }
  }

  void step(ir::Value v) {
    const ir::Instr& instr = kernel_[v];
    const bool may_round_otherwise = launch_.math == Math::fast && ir::is_float(ir::part_of(instr.type)) &&
                                     (instr.op == Op::add || instr.op == Op::sub || instr.op == Op::div ||
                                      instr.op == Op::sqrt || ir::info(instr.op).category == ir::Category::function);
    const bool has_varying_operand = std::ranges::any_of(instr.args, [&](ir::Value arg) { return values_[arg]; });
    const bool is_collective_of_varying = (instr.op == Op::reduce || instr.op == Op::scan) && values_[last_yield_];
    if (instr.op == Op::yield) last_yield_ = v;
    if (has_varying_operand || may_round_otherwise || is_collective_of_varying || ir::is_atomic(instr.op) ||
        (ir::is_element_load(instr.op) && arrays_[instr.imm])) {
      mark(values_, v);
    }
    if (!has_varying_operand) return;
    if (instr.op == Op::write) mark(values_, instr.args[0]);
    if (ir::is_element_store(instr.op) || ir::is_atomic(instr.op)) mark_array(instr.imm);
    if (ir::opens_region(instr.op) || ir::is_exit(instr.op)) arrays_.assign(arrays_.size(), true);
  }

  const detail::Capture& launch_;
  const ir::Kernel& kernel_;
  std::vector<bool> values_;
  std::vector<bool> arrays_;
  ir::Value last_yield_ = 0;
  bool changed_ = false;
};

}  // namespace

std::vector<bool> find_leeway(const detail::Capture& launch) { return Spread(launch).run(); }

}  // namespace isokern::conformance
