#include "core/trace/misfits.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "core/trace/number.hpp"
#include "core/trace/tape.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

bool is_comparison(Op op) { return op == Op::eq || op == Op::ne || op == Op::lt || op == Op::le; }

/// Whether the rounded number, as operand `k`, gives the result that the number itself would.
bool may_round(Op op, size_t k, Fit fit) {
  if (op == Op::min || op == Op::max || op == Op::copysign) return true;
  // A value that was assigned from a number stays equal to it.
  if (is_comparison(op)) return fit == Fit::loses_digits;
  const bool is_summand =
      op == Op::add || op == Op::sub || op == Op::hypot || op == Op::complex || (op == Op::fma && k == 2);
  return is_summand && fit != Fit::too_large;
}

Handle apply_all(Op op, Type result, std::span<const Handle> x) {
  return x.size() == 2 ? apply(op, result, x[0], x[1]) : apply(op, result, x[0], x[1], x[2]);
}

/// An operation on one float, and one host double that is too large or too small for a float.
class OnFloat {
 public:
  OnFloat(Op op, const Handle& value, const Misfit& misfit, bool number_is_first)
      : op_(op),
        value_(value),
        number_(to_double(misfit.number)),
        binding_(misfit.number.binding),
        is_large_(misfit.fit == Fit::too_large),
        number_is_first_(number_is_first) {}

  [[nodiscard]] std::optional<Term> result() const {
    if (is_comparison(op_)) return comparison();
    if (op_ == Op::mul || op_ == Op::div) return product();
    if (op_ != Op::add && op_ != Op::sub) return std::nullopt;
    // Past 4 times the largest float, any finite sum overflows.
    return with(Type::f32, value_ * 0.25, std::clamp<double>(number_ / 4, -FLT_MAX, FLT_MAX)) * 4;
  }

 private:
  [[nodiscard]] Term with(Type result, const Term& value, double number) const {
    const Handle other = rounded_literal(Type::f32, detail::number(Bound<double>{number, binding_}), Location::here());
    return Term(number_is_first_ ? apply(op_, result, other, value.handle())
                                 : apply(op_, result, value.handle(), other));
  }

  /// Compares with the float next to the number, on the side where no float lies between the two answers.
  [[nodiscard]] Term comparison() const {
    if (op_ == Op::eq || op_ == Op::ne) return with(Type::boolean, value_, NAN);
    const bool rounds_up = (op_ == Op::lt) != number_is_first_;
    const bool rounds_outward = rounds_up == (number_ > 0);
    const double size = is_large_ ? (rounds_outward ? double{INFINITY} : FLT_MAX) : (rounds_outward ? FLT_TRUE_MIN : 0);
    return with(Type::boolean, value_, std::copysign(size, number_));
  }

  /// Splits the number into a float near the same end of the range, and a power of two that scales further that way.
  [[nodiscard]] Term product() const {
    const int excess = std::ilogb(number_) - (is_large_ ? 100 : -100);
    const Int exponent = param(op_ == Op::div && !number_is_first_ ? -excess : excess);
    return call(Op::ldexp, with(Type::f32, value_, std::ldexp(number_, -excess)), Term(exponent));
  }

  Op op_;
  Term value_;
  double number_;
  Binding binding_;
  bool is_large_;
  bool number_is_first_;
};

}  // namespace

Fit fit_of_extreme(const Number& number, uint32_t float_bits) {
  const IeeeFloatMode mode;
  const double exact = to_double(number);
  const double rounded = to_double({float_bits, Type::f32, number.binding});
  if (rounded == exact || std::isnan(exact)) return Fit::normal;
  return std::isinf(rounded) ? Fit::too_large : rounded == 0 ? Fit::vanishes : Fit::loses_digits;
}

void refuse_misfit(const Tape& tape, const Misfit& misfit, Type type) {
  const std::string_view name = ir::cpp_name(type);
  tape.fail(tape.near,
            fmt::format("the host number {} is too {} for {}, the type that it is used with near here; widen "
                        "the Val with ik::cast, or round the number with ik::cast<{}>",
                        to_double(misfit.number), misfit.fit == Fit::too_large ? "large" : "small", name, name));
}

Handle apply_to_misfits(Tape& tape, Op op, Type result, std::span<const Handle> operands) {
  const IeeeFloatMode mode;
  const std::vector<Misfit> misfits = std::exchange(tape.misfits, {});
  const auto misfit_at = [&](size_t k) { return std::ranges::find(misfits, tape.use(operands[k]), &Misfit::node); };
  size_t culprit = 0;
  while (culprit < operands.size() &&
         (misfit_at(culprit) == misfits.end() || may_round(op, culprit, misfit_at(culprit)->fit)))
    ++culprit;
  if (culprit == operands.size()) return apply_all(op, result, operands);

  const Type type = Term(operands[culprit]).type();
  if (ir::is_half(type) && op != Op::nextafter) {
    std::vector<Handle> wide;
    wide.reserve(operands.size());
    for (size_t k = 0; k < operands.size(); ++k) {
      wide.push_back(misfit_at(k) != misfits.end() ? operand_literal(Type::f32, misfit_at(k)->number, tape.near)
                                                   : Term(operands[k]).widened().handle());
    }
    return Term(apply_all(op, widened(result), wide)).as(result).handle();
  }
  if (type == Type::f32 && operands.size() == 2 && misfits.size() == 1) {
    if (const std::optional<Term> value = OnFloat(op, operands[1 - culprit], misfits[0], culprit == 0).result())
      return value->handle();
  }
  refuse_misfit(tape, *misfit_at(culprit), type);
}

}  // namespace isokern::detail
