#include "core/passes/lanes.hpp"

#include <algorithm>
#include <bit>

#include "core/passes/rare_branches.hpp"

namespace isokern::ir {
namespace {

/// Past this many instructions a thread is bound by arithmetic, and copies of the item only slow the compiler down.
constexpr size_t max_copied_instructions = 2048;

/// How an integer changes from one lane to the next.
struct Pattern {
  enum class Step : uint8_t { none, one, unknown };

  Step step = Step::unknown;
  int zeros = 0;  // the low bits that are 0 in the first lane
};
using Step = Pattern::Step;

Pattern sum(const Pattern& a, const Pattern& b, bool subtract) {
  const Step step = b.step == Step::none ? a.step : a.step == Step::none && !subtract ? b.step : Step::unknown;
  return {step, std::min(a.zeros, b.zeros)};
}

/// The patterns if the first lane's position is a multiple of 2^`log_lanes`.
std::vector<Pattern> find_patterns(const Kernel& kernel, const Layout& layout, int log_lanes) {
  std::vector<Pattern> patterns(kernel.size());
  const auto pattern = [&](const Instr& instr) -> Pattern {
    const auto operand = [&](size_t k) { return patterns[instr.args[k]]; };
    const bool uniform = info(instr.op).pure &&
                         std::ranges::all_of(instr.args, [&](Value arg) { return patterns[arg].step == Step::none; });
    const Step plain = uniform ? Step::none : Step::unknown;
    if (!is_integer(instr.type)) return {plain};
    switch (instr.op) {
      case Op::constant: return {plain, std::countr_zero(instr.imm)};
      case Op::argument: return {plain, std::countr_zero(static_cast<unsigned>(kernel.arguments[instr.imm].multiple))};
      case Op::item: return {Step::one, layout.axes.size() == 1 ? log_lanes : 0};
      case Op::position: return instr.imm + 1 == layout.axes.size() ? Pattern{Step::one, log_lanes} : Pattern{plain};
      case Op::add:
      case Op::sub: return sum(operand(0), operand(1), instr.op == Op::sub);
      case Op::mul: return {plain, std::min(operand(0).zeros + operand(1).zeros, 64)};
      // An aligned run of lanes cannot straddle the point where an integer wraps, so a conversion keeps it a run.
      case Op::cast: return uniform || operand(0).zeros >= log_lanes ? operand(0) : Pattern{};
      default: return {plain};
    }
  };
  for (Value v = 0; v < kernel.size(); ++v) patterns[v] = pattern(kernel[v]);
  return patterns;
}

bool worth_widening(const Kernel& kernel) {
  const Kernel common = without_rare_branches(kernel);
  return !uses(common, Op::loop) && !uses(common, Op::range) && !uses(common, Op::return_if) && uses(common, Op::store);
}

}  // namespace

Lanes choose_lanes(const Kernel& kernel, const Layout& layout) {
  if (!worth_widening(kernel)) return {};
  for (int log_lanes = std::countr_zero(unsigned{wide_bytes}); log_lanes >= 0; --log_lanes) {
    if (log_lanes > 0 && size_t{kernel.size()} << log_lanes > max_copied_instructions) continue;
    const std::vector<Pattern> patterns = find_patterns(kernel, layout, log_lanes);
    Lanes lanes{1 << log_lanes, std::vector<bool>(kernel.size())};
    bool suits = true;
    int depth = 0;
    for (Value v = 0; v < kernel.size() && suits; ++v) {
      const Instr& instr = kernel[v];
      depth += opens_region(instr.op) ? 1 : instr.op == Op::end ? -1 : 0;
      if (instr.op != Op::load && instr.op != Op::store) continue;
      const ArrayInfo& array = kernel.arrays[instr.imm];
      const Pattern& offset = patterns[instr.args[0]];
      const int size = bytes(array.type) * array.parts * lanes.count;
      const bool whole = depth == 0 && array.aligned && array.pitch == array.parts;
      if (log_lanes == 0) {
        lanes.wide[v] = whole && array.parts > 1;  // one complex number
      } else {
        lanes.wide[v] = whole && offset.step == Step::one && offset.zeros >= log_lanes;
        suits = lanes.wide[v] ? size <= wide_bytes : instr.op == Op::load;
      }
    }
    if (suits && std::ranges::count(lanes.wide, true) > 0) return lanes;
  }
  return {};
}

}  // namespace isokern::ir
