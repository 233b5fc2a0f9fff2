#include "core/autodiff/rules.hpp"

#include <map>
#include <numbers>

namespace isokern::detail {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

/// `product`, or 0 where the tangent `t` is 0 and `product` is NaN. Testing `t` alone would break the next derivative,
/// since a tangent that is 0 may have a non-zero tangent of its own.
Term unless_zero_tangent(const Term& t, const Term& product) { return choose((t == 0) & is_nan(product), 0, product); }
Term over(const Term& t, const Term& divisor) { return unless_zero_tangent(t, t / divisor); }
Term root(const Term& x) { return call(Op::sqrt, x); }
Term one_minus_square(const Term& x) { return (1 - x) * (1 + x); }
/// `t` times the sign of `x`. A NaN `x` gives NaN, because the sign of a NaN differs between devices.
Term signed_as(const Term& x, const Term& t) { return choose(x > 0, t, choose(x < 0, -t, choose(x == 0, 0, x))); }
Term gaussian(const Term& x) { return 2 * inv_sqrtpi * call(Op::exp, -(x * x)); }

/// The derivative of tanh at `x`. The usual 1 - y^2 would lose all digits where y is near 1.
Term tanh_slope(const Term& x) {
  const Term e = call(Op::exp, 2 * choose(real_part(x) < 0, x, -x));
  return 4 * e / ((1 + e) * (1 + e));
}

/// The share of the tangent `t` that `max` passes on from its operand `own`. A tie gives half to each operand.
Term if_greater(const Term& own, const Term& other, const Term& t) {
  return choose(own < other, 0, choose(own == other, 0.5 * t, t));
}

/// `part / hypot(a, b)^2`, and 0 at the origin.
Term angle_slope(const Application& f, const Term& part) {
  const Term radius = call(Op::hypot, f.a, f.b);
  return choose(radius == 0, 0, part / radius / radius);
}

Term quotient_of(const Application& f) { return call(Op::rint, (f.a - f.y) / f.b); }
Term binary_exponent(const Term& x) { return Term(apply(Op::exponent, Type::i32, x.handle())).as(Type::i64); }
Term times_i(const Term& z) { return complex_of(-imaginary_part(z), real_part(z)); }

/// The derivative of lgamma. It is made of operations that have rules, so that lgamma and tgamma have derivatives of
/// every order.
Term digamma(const Term& x) {
  const Term reflected = x < 0;
  const Term a = choose(reflected, 1 - x, x);

  // The recurrence digamma(a) = digamma(a + 1) - 1 / a raises the argument until the asymptotic series is within an
  // ulp.
  const int steps = x.type() == Type::f64 ? 10 : 4;
  Term climbed = a.like(0);
  for (int k = steps; k-- > 0;) climbed = climbed + 1 / (k == 0 ? a : a + k);

  const Term inverse = 1 / (a + steps);
  const Term square = inverse * inverse;
  Term series = a.like(0);
  // The Bernoulli numbers B(2k) / 2k, from k = 7 down.
  for (const double coefficient : {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12})
    series = (series + coefficient) * square;
  const Term positive = call(Op::log, a + steps) - (0.5 * inverse + series) - climbed;
  return choose(reflected, positive - std::numbers::pi * call(Op::cospi, x) / call(Op::sinpi, x), positive);
}

#define D(...) +[]([[maybe_unused]] const Application& f, const Term& t) -> Term { return __VA_ARGS__; }

std::map<Op, Rule> make_table() {
  const Partial same = D(t);
  const Partial opposite = D(-t);
  const Partial times_a = D(times(t, f.a));
  const Partial times_b = D(times(t, f.b));
  const Partial by_quotient = D(times(t, -quotient_of(f)));
  return {
      {Op::add, {same, same}},
      {Op::sub, {same, opposite}},
      {Op::mul, {times_b, times_a}},
      {Op::div, {D(over(t, f.b)), D(times(t, -(f.y / f.b)))}},
      {Op::neg, {opposite}},
      {Op::abs, {D(signed_as(f.a, t))}},
      {Op::min, {D(if_greater(f.b, f.a, t)), D(if_greater(f.a, f.b, t))}},
      {Op::max, {D(if_greater(f.a, f.b, t)), D(if_greater(f.b, f.a, t))}},
      {Op::select, {nullptr, D(choose(f.a, t, 0)), D(choose(f.a, 0, t))}},
      {Op::cast, {D(t.as(f.y.type()))}},
      {Op::sqrt, {D(over(t, f.y + f.y))}},
      {Op::fma, {times_b, times_a, same}},
      {Op::floor, {}},
      {Op::ceil, {}},
      {Op::trunc, {}},
      {Op::rint, {}},
      {Op::round, {}},
      {Op::exp, {D(times(t, f.y))}},
      {Op::exp2, {D(times(t, f.y * ln2))}},
      {Op::exp10, {D(times(t, f.y * ln10))}},
      {Op::expm1, {D(times(t, call(Op::exp, f.a)))}},
      {Op::log, {D(over(t, f.a))}},
      {Op::log2, {D(over(t, f.a) * (1 / ln2))}},
      {Op::log10, {D(over(t, f.a) * (1 / ln10))}},
      {Op::log1p, {D(over(t, 1 + f.a))}},
      {Op::sin, {D(times(t, call(Op::cos, f.a)))}},
      {Op::cos, {D(times(t, -call(Op::sin, f.a)))}},
      {Op::tan, {D(times(t, 1 + f.y * f.y))}},
      {Op::sinpi, {D(times(t, pi * call(Op::cospi, f.a)))}},
      {Op::cospi, {D(times(t, -pi * call(Op::sinpi, f.a)))}},
      {Op::asin, {D(over(t, root(one_minus_square(f.a))))}},
      {Op::acos, {D(over(t, -root(one_minus_square(f.a))))}},
      {Op::atan, {D(over(t, 1 + f.a * f.a))}},
      {Op::sinh, {D(times(t, call(Op::cosh, f.a)))}},
      {Op::cosh, {D(times(t, call(Op::sinh, f.a)))}},
      {Op::tanh, {D(times(t, tanh_slope(f.a)))}},
      {Op::asinh, {D(over(t, call(Op::hypot, f.a, f.a.like(1))))}},
      {Op::acosh, {D(over(t, root(f.a - 1) * root(f.a + 1)))}},
      {Op::atanh, {D(over(t, one_minus_square(f.a)))}},
      {Op::cbrt, {D(over(t, 3 * f.y * f.y))}},
      {Op::rsqrt, {D(times(t, -0.5 * f.y / f.a))}},
      {Op::erf, {D(times(t, gaussian(f.a)))}},
      {Op::erfc, {D(times(t, -gaussian(f.a)))}},
      {Op::tgamma, {D(times(t, f.y * digamma(f.a)))}},
      {Op::lgamma, {D(times(t, digamma(f.a)))}},
      {Op::fraction, {D(call(Op::ldexp, t, -binary_exponent(f.a)))}},
      {Op::exponent, {}},
      // The inner `times` gives the limits at a zero base.
      {Op::pow, {D(times(t, times(f.b, call(Op::pow, f.a, f.b - 1)))), D(times(t, times(f.y, call(Op::log, f.a))))}},
      {Op::pown, {D(times(t, times(f.b.as(t.type()), call(Op::pown, f.a, f.b - 1))))}},
      {Op::atan2, {D(times(t, angle_slope(f, f.b))), D(times(t, angle_slope(f, -f.a)))}},
      {Op::hypot, {D(choose(f.y == 0, 0, times(t, f.a / f.y))), D(choose(f.y == 0, 0, times(t, f.b / f.y)))}},
      {Op::fmod, {same, by_quotient}},
      {Op::remainder, {same, by_quotient}},
      {Op::copysign, {D(signed_as(f.a, t) * call(Op::copysign, t.like(1), f.b))}},
      {Op::nextafter, {same}},
      {Op::ldexp, {D(call(Op::ldexp, t, f.b))}},
      {Op::cis, {D(times(t.as(f.y.type()), times_i(f.y)))}},
      {Op::complex, {D(complex_of(t, t.like(0))), D(complex_of(t.like(0), t))}},
      {Op::real, {D(real_part(t))}},
      {Op::imag, {D(imaginary_part(t))}},
  };
}

#undef D

}  // namespace

Term times(const Term& t, const Term& factor) { return unless_zero_tangent(t, t * factor); }

const Rule* find_rule(Op op) {
  static const auto& table = *new std::map(make_table());  // never destroyed: static destructors may launch too
  const auto entry = table.find(op);
  return entry != table.end() ? &entry->second : nullptr;
}

Term apply_rule(Op op, std::span<const Term> operands, const Term& y, std::span<const std::optional<Term>> tangents) {
  const auto operand = [&](size_t k) { return operands[k < operands.size() ? k : 0].widened(); };
  const Application f{operand(0), operand(1), operand(2), y.widened()};
  std::optional<Term> sum;
  for (size_t k = 0; k < operands.size(); ++k) {
    const Partial partial = (*find_rule(op))[k];
    if (partial == nullptr || !tangents[k]) continue;
    const Term tangent = partial(f, *tangents[k]);
    sum = sum ? *sum + tangent : tangent;
  }
  return sum.value();
}

}  // namespace isokern::detail
