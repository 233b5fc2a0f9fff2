#include "core/compiler/analysis/analyses.hpp"

#include <algorithm>
#include <bit>

namespace isokern::ir {
namespace {

using Step = InnerStride::Step;

InnerStride sum(const InnerStride& a, const InnerStride& b, bool subtract) {
  const Step step = b.step == Step::none ? a.step : a.step == Step::none && !subtract ? b.step : Step::unknown;
  return {step, std::min(a.zeros, b.zeros)};
}

}  // namespace

std::vector<InnerStride> find_inner_strides(const Kernel& kernel, const LayoutKey& layout, int log_width) {
  std::vector<InnerStride> strides(kernel.size());
  const auto stride_of = [&](const Instr& instr) -> InnerStride {
    const auto operand = [&](size_t k) { return strides[instr.args[k]]; };
    const bool uniform = info(instr.op).pure &&
                         std::ranges::all_of(instr.args, [&](Value arg) { return strides[arg].step == Step::none; });
    const Step plain = uniform ? Step::none : Step::unknown;
    if (!is_integer(instr.type)) return {plain};
    switch (instr.op) {
      case Op::constant: return {plain, std::countr_zero(instr.imm)};
      case Op::argument: return {plain, std::countr_zero(static_cast<unsigned>(kernel.arguments[instr.imm].multiple))};
      case Op::item: return {Step::one, layout.axes.size() == 1 ? log_width : 0};
      case Op::position: return instr.imm == layout.last() ? InnerStride{Step::one, log_width} : InnerStride{plain};
      case Op::add:
      case Op::sub: return sum(operand(0), operand(1), instr.op == Op::sub);
      case Op::mul: return {plain, std::min(operand(0).zeros + operand(1).zeros, 64)};
      // An aligned run of values cannot straddle the point where an integer wraps, so it is still a run after a cast.
      case Op::cast: return uniform || (log_width > 0 && operand(0).zeros >= log_width) ? operand(0) : InnerStride{};
      default: return {plain};
    }
  };
  for (Value v = 0; v < kernel.size(); ++v) strides[v] = stride_of(kernel[v]);
  return strides;
}

}  // namespace isokern::ir
