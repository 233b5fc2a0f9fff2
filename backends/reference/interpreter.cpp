#include "backends/reference/interpreter.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/reference/arithmetic.hpp"
#include "backends/reference/memory.hpp"
#include "core/support/fail.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/wide.hpp"

namespace isokern::reference {
namespace {

using ir::Op;
using ir::Value;

/// What is worked out once about an instruction.
struct Step {
  Function function = nullptr;
  std::array<Value, 3> operands = {};  // spare ones repeat the first
  Value match = 0;                     // see ir::match_regions; for break_if and continue_if, the loop's `end`
};

/// Poison is the latest read out of range by one load, which is told by its position plus one.
struct Cell {
  uint64_t bits = 0;
  Value poison = 0;
};

class Run {
 public:
  Run(const ir::Kernel& kernel, const std::vector<Step>& steps, const detail::Launch& launch)
      : kernel_(kernel), steps_(steps), launch_(launch), memory_(kernel, launch.recording), cells_(kernel.size()) {}

  void item(int64_t index) {
    item_ = index;
    const Value end = kernel_.size();
    for (Value at = 0; at < end;) {
      const Step& step = steps_[at];
      if (step.function == nullptr) {
        at = execute(at);
        continue;
      }
      const Cell& a = cells_[step.operands[0]];
      const Cell& b = cells_[step.operands[1]];
      const Cell& c = cells_[step.operands[2]];
      cells_[at++] = {step.function(a.bits, b.bits, c.bits), std::max({a.poison, b.poison, c.poison})};
    }
  }

 private:
  /// Returns the next instruction.
  Value execute(Value at) {
    const ir::Instr& instr = kernel_[at];
    const auto operand = [&](size_t k) -> Cell& { return cells_[instr.args[k]]; };
    Cell& result = cells_[at];
    switch (instr.op) {
      case Op::constant: result = {instr.imm}; break;
      case Op::scalar: result = {launch_.recording.scalars[instr.imm]}; break;
      case Op::item: result = {static_cast<uint64_t>(item_)}; break;
      case Op::coordinate:
        result = {coordinate(static_cast<int64_t>(operand(0).bits), static_cast<int>(instr.imm)), operand(0).poison};
        break;
      case Op::select: result = operand(0).poison != 0 ? operand(0) : operand(operand(0).bits != 0 ? 1 : 2); break;
      case Op::variable:
      case Op::read: result = operand(0); break;
      case Op::write: operand(0) = operand(1); break;
      case Op::local: memory_.clear_local(instr.imm); break;
      case Op::load_linear:
      case Op::load_at: result = load(at); break;
      case Op::store_linear:
      case Op::store_at: store(instr); break;
      default: return follow_control(at);
    }
    return at + 1;
  }

  Value follow_control(Value at) {
    const ir::Instr& instr = kernel_[at];
    const Value match = steps_[at].match;
    if (ir::is_rare(instr) && cells_[instr.args[0]].poison != 0) return match + 1;
    for (const Value arg : instr.args) require_clean(arg, "decides a branch or a loop");
    const auto holds = [&] { return cells_[instr.args[0]].bits != 0; };
    switch (instr.op) {
      case Op::if_: return (holds() ? at : match) + 1;
      case Op::else_: return match + 1;
      case Op::loop: return at + 1;
      case Op::range: return (start_round(at, integer(instr.args[0])) ? at : match) + 1;
      case Op::end: return (repeats(match) ? match : at) + 1;
      case Op::break_if: return (holds() ? match : at) + 1;
      case Op::continue_if: return holds() ? match : at + 1;
      case Op::return_if: return holds() ? kernel_.size() : at + 1;
      default: detail::bug("the interpreter does not know {}", ir::info(instr.op).name);
    }
  }

  [[nodiscard]] int64_t integer(Value value) const { return static_cast<int64_t>(cells_[value].bits); }

  bool repeats(Value opener) {
    if (kernel_[opener].op != Op::range) return kernel_[opener].op == Op::loop;
    return start_round(opener, detail::Int128{integer(opener)} + integer(kernel_[opener].args[2]));
  }

  bool start_round(Value range, detail::Int128 counter) {
    const int64_t stop = integer(kernel_[range].args[1]);
    const int64_t step = integer(kernel_[range].args[2]);
    cells_[range] = {static_cast<uint64_t>(counter)};
    return step > 0 ? counter < stop : step < 0 && counter > stop;
  }

  [[nodiscard]] uint64_t coordinate(int64_t index, int axis) const {
    for (int d = launch_.shape.rank() - 1; d > 0; --d) {
      const int64_t extent = launch_.shape[d];
      const int64_t rest = index % extent;
      if (d == axis) return static_cast<uint64_t>(rest < 0 ? rest + extent : rest);
      index = index / extent - (rest < 0 ? 1 : 0);
    }
    return static_cast<uint64_t>(index);
  }

  char* find(const ir::Instr& access) {
    subscripts_.clear();
    for (const Value index : ir::subscripts(access)) subscripts_.push_back(integer(index));
    return memory_.find(access, subscripts_);
  }

  Cell load(Value at) {
    const ir::Instr& instr = kernel_[at];
    for (const Value index : instr.args) {
      if (cells_[index].poison != 0) return {0, cells_[index].poison};
    }
    if (const char* element = find(instr)) return {Memory::load(element, instr.type)};
    strays_[at] = subscripts_;
    return {0, at + 1};
  }

  void store(const ir::Instr& instr) {
    for (const Value arg : instr.args) require_clean(arg, "reaches a store");
    char* element = find(instr);
    if (element == nullptr) {
      detail::fail<KernelError>(launch_.recording.sites[instr.site],
                                "write out of range: item {} writes {}; guard it with ik::if_ or ik::return_if, or "
                                "launch over a smaller shape",
                                item_, memory_.describe(instr, subscripts_));
    }
    Memory::store(element, kernel_[instr.args.back()].type, cells_[instr.args.back()].bits);
  }

  void require_clean(Value value, const char* use) const {
    if (cells_[value].poison == 0) return;
    const Value load = cells_[value].poison - 1;
    detail::fail<KernelError>(launch_.recording.sites[kernel_[load].site],
                              "read out of range: item {} reads {}, and the value {}; guard it with ik::select or "
                              "ik::if_, or launch over a smaller shape",
                              item_, memory_.describe(kernel_[load], strays_.at(load)), use);
  }

  const ir::Kernel& kernel_;
  const std::vector<Step>& steps_;
  const detail::Launch& launch_;
  Memory memory_;
  std::vector<Cell> cells_;
  int64_t item_ = 0;
  std::vector<int64_t> subscripts_;
  std::unordered_map<Value, std::vector<int64_t>> strays_;  // for each load, its latest subscripts out of range
};

class Interpreter final : public detail::Program {
 public:
  explicit Interpreter(const ir::Kernel& kernel) : kernel_(kernel) {
    const std::vector<Value> match = ir::match_regions(kernel);
    std::vector<Value> loop_ends;
    for (Value at = 0; at < kernel.size(); ++at) {
      const ir::Instr& instr = kernel[at];
      if (ir::is_loop(instr.op)) loop_ends.push_back(match[at]);
      if (!loop_ends.empty() && loop_ends.back() == at) loop_ends.pop_back();

      Step& step = steps_.emplace_back();
      step.function = arithmetic(kernel, instr);
      step.match = instr.op == Op::break_if || instr.op == Op::continue_if ? loop_ends.back() : match[at];
      for (size_t k = 0; step.function != nullptr && k < step.operands.size(); ++k) {
        step.operands[k] = instr.args[k < instr.args.size() ? k : 0];
      }
    }
  }

  void run(const detail::Launch& launch) override {
    const detail::IeeeFloatMode mode;
    Run run(kernel_, steps_, launch);
    for (int64_t item = 0; item < launch.count; ++item) run.item(item);
  }

 private:
  ir::Kernel kernel_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<detail::Program> interpret(const ir::Kernel& kernel) { return std::make_unique<Interpreter>(kernel); }

}  // namespace isokern::reference
