// The definitions in core/math handle every operand. This pass drops the handling of those that cannot occur, such as a
// subnormal in rsqrt(x * x + 0.5). It runs once host numbers have become constants.
#include <unordered_map>

#include "core/compiler/analysis/float_ranges.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"

namespace isokern::ir {
namespace {

class FloatSimplifier {
 public:
  FloatSimplifier(const Kernel& source, const Target& target)
      : source_(source), target_(target), b_(source, source.stage) {}

  Kernel run() {
    std::vector<int> users(source_.size());
    for (const Instr& instr : source_.code) {
      for (const Value arg : instr.args) ++users[arg];
    }
    std::unordered_map<Value, Value> radicands;  // of each root that has one user, by its number in the source
    rewrite(source_, [&](const Instr& instr, Value old) {
      if (is_refined_sqrt(instr) && users[old] == 1) radicands.emplace(old, instr.args[0]);
      if (instr.op == Op::div && constant_number(b_[instr.args[0]]) == 1.0) {
        const auto root = radicands.find(source_[old].args[1]);
        if (root != radicands.end()) return refined(Op::rsqrt, root->second);
      }
      return simplified(instr);
    });
    return b_.finish();
  }

 private:
  /// How deeply selects of constants may be nested for a division by them to fold.
  static constexpr int max_depth = 3;

  FloatRange range(Value value) {
    while (ranges_.size() <= value) ranges_.push_back(float_range(b_[static_cast<Value>(ranges_.size())], ranges_));
    return ranges_[value];
  }

  /// Whether a comparison is false for all operands in their ranges. None is provably true, since any may be NaN.
  bool never_holds(const Instr& comparison) {
    const FloatRange x = range(comparison.args[0]);
    const FloatRange y = range(comparison.args[1]);
    if (comparison.op == Op::lt) return x.low >= y.high;
    return x.low > y.high || (comparison.op == Op::eq && y.low > x.high);
  }

  /// The operand of a min or max that is always its result, because the other is a constant that it never passes.
  std::optional<Value> unclamped(const Instr& instr) {
    for (const size_t side : {0U, 1U}) {
      const std::optional<double> limit = constant_number(b_[instr.args[1 - side]]);
      if (!limit) continue;
      const FloatRange x = range(instr.args[side]);
      if (!(instr.op == Op::min ? is_below(*limit, x.high) : is_below(x.low, *limit))) return instr.args[side];
    }
    return std::nullopt;
  }

  /// `dividend / divisor` without a division, if the divisor is a constant or a select of constants.
  std::optional<Value> constant_quotient(double dividend, Value divisor, int depth = 0) {
    const Instr instr = b_[divisor];
    if (const std::optional<double> value = constant_number(instr)) return b_.real(instr.type, dividend / *value);
    if (instr.op != Op::select || depth == max_depth) return std::nullopt;
    const std::optional<Value> yes = constant_quotient(dividend, instr.args[1], depth + 1);
    const std::optional<Value> no = yes ? constant_quotient(dividend, instr.args[2], depth + 1) : std::nullopt;
    return yes && no ? std::optional(b_.select(instr.args[0], *yes, *no)) : std::nullopt;
  }

  [[nodiscard]] bool is_refined_sqrt(const Instr& instr) const {
    return instr.op == Op::sqrt && instr.type == Type::f32 && target_.refines_sqrt_and_reciprocal;
  }

  Value refined(Op op, Value x) {
    const math::Definition* definition = math::refinements().find(b_, {op, Type::f32, 0, {x}});
    return definition->splice({x}, [&](const Instr& step) { return simplified(step); });
  }

  Value simplified(const Instr& instr) {
    if (instr.args.empty() || !is_float(b_.type(instr.args[0]))) return b_.emit(instr);
    std::optional<Value> result;
    if (instr.op == Op::lt || instr.op == Op::le || instr.op == Op::eq) {
      if (never_holds(instr)) result = b_.bits(Type::boolean, 0);
    } else if (instr.op == Op::min || instr.op == Op::max) {
      result = unclamped(instr);
    } else if (instr.op == Op::fast_div && b_[instr.args[1]].op == Op::fast_sqrt) {
      if (constant_number(b_[instr.args[0]]) == 1.0) result = b_.op(Op::fast_rsqrt, b_[instr.args[1]].args[0]);
    } else if (instr.op == Op::div || instr.op == Op::fast_div) {
      if (const auto dividend = constant_number(b_[instr.args[0]]))
        result = constant_quotient(*dividend, instr.args[1]);
    } else if (is_refined_sqrt(instr)) {
      result = refined(Op::sqrt, instr.args[0]);
    }
    return result ? *result : b_.emit(instr);
  }

  const Kernel& source_;
  const Target& target_;
  Builder b_;
  std::vector<FloatRange> ranges_;  // of the first instructions of the new kernel
};

}  // namespace

Kernel simplify_floats(const Kernel& kernel, const Target& target) { return FloatSimplifier(kernel, target).run(); }

}  // namespace isokern::ir
