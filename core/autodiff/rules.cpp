#include "core/autodiff/rules.hpp"

#include <cmath>
#include <map>
#include <numbers>

namespace isokern::detail {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

/// `product`, or 0 where it is NaN and `has_zero`. Testing for the zero alone would break the next derivative, since a
/// factor that is 0 may have a non-zero tangent of its own.
Term unless_zero_factor(const Term& has_zero, const Term& product) {
  return choose(has_zero & is_nan(product), 0, product);
}

Term is_infinite(const Term& x) { return magnitude(x) == double{INFINITY}; }
/// `t / divisor`, where a zero `t` or an infinite divisor gives 0.
Term over(const Term& t, const Term& divisor) {
  const Term quotient = t / divisor;
  const Term is_zero = t == 0;
  return unless_zero_factor(is_zero | is_infinite(divisor), quotient);
}

/// `t * (n / d)`, also where `n / d` alone would overflow or underflow.
Term times_ratio(const Term& t, const Term& n, const Term& d) {
  const Term ratio = n / d;
  const Term direct = t * ratio;
  const Term is_direct = is_normal(ratio);
  return choose(is_direct, direct, times(n, over(t, d)));
}

Term root(const Term& x) { return call(Op::sqrt, x); }
Term one_minus_square(const Term& x) { return (1 - x) * (1 + x); }
/// `t` times the sign of `x`. A NaN `x` gives NaN, because the sign of a NaN differs between devices.
Term signed_as(const Term& x, const Term& t) { return choose(x > 0, t, choose(x < 0, -t, choose(x == 0, 0, x))); }

/// The slope of erf. The rounding error of the square is taken out again, since exp would magnify it.
Term gaussian(const Term& x) {
  const Term square = x * x;
  const Term rest = choose(square < 1000, call(Op::fma, x, x, -square), 0);
  return 2 * inv_sqrtpi * (1 - rest) * call(Op::exp, -square);
}

/// The derivative of tanh at `x`. The usual 1 - y^2 would lose all digits where y is near 1.
Term tanh_slope(const Term& x) {
  const Term e = call(Op::exp, 2 * choose(real_part(x) < 0, x, -x));
  return 4 * e / ((1 + e) * (1 + e));
}

/// The share of the tangent `t` that `max` passes on from its operand `own`. A tie gives half to each operand.
Term if_greater(const Term& own, const Term& other, const Term& t) {
  return choose(own < other, 0, choose(own == other, 0.5 * t, t));
}

/// The point (a, b), scaled so that its distance from the origin neither overflows nor is subnormal.
struct Point {
  explicit Point(const Application& f)
      : size(call(Op::max, magnitude(f.a), magnitude(f.b))),
        scale(choose(size > 0x1p64, 0.5, choose(size < 0x1p-64, 0x1p64, size.like(1)))),
        a(scaled(f.a)),
        b(scaled(f.b)),
        radius(call(Op::hypot, a, b)) {}

  /// At infinity, only the direction is kept.
  [[nodiscard]] Term scaled(const Term& x) const {
    const Term direction = choose(is_infinite(x), call(Op::copysign, x.like(1), x), 0);
    return choose(is_infinite(size), direction, x * scale);
  }

  Term size;
  Term scale;
  Term a;
  Term b;
  Term radius;
};

/// The tangent of hypot(a, b) by one operand, and 0 at the origin.
Term along_radius(const Application& f, const Term& t, Term Point::*part) {
  const Point point(f);
  return choose(point.size == 0, 0, times_ratio(t, point.*part, point.radius));
}

/// `t * part / hypot(a, b)^2`, and 0 at the origin and at infinity.
Term along_angle(const Application& f, const Term& t, Term Point::*part) {
  const Point point(f);
  const Term tangent = times(times_ratio(t, point.*part / point.radius, point.radius), point.scale);
  const Term at_origin = point.size == 0;
  return choose(at_origin | is_infinite(point.size), 0, tangent);
}

/// The tangent of `pow(a, b)` by its base. `lower` is pow(a, b - 1), which serves if `is_exact` and it is in range.
/// The inner `times` gives the limits at a zero base.
Term by_base(const Application& f, const Term& t, const Term& b, const Term& lower, const Term& is_exact) {
  const Term slope = times(b, lower);
  const Term is_usable = is_exact & is_normal(lower);
  const Term from_result = times_ratio(times(t, b), f.y, f.a);
  const Term direct = times(t, slope);
  return choose(is_usable, direct, choose(is_normal(f.y), from_result, direct));
}

Term pow_by_base(const Application& f, const Term& t) {
  const Term less = f.b - 1;
  const Term is_reversible = less + 1 == f.b;
  const Term is_exact = is_reversible & (f.b - less == 1);
  return by_base(f, t, f.b, call(Op::pow, f.a, less), is_exact);
}

Term pown_by_base(const Application& f, const Term& t) {
  const Term n = f.b.as(t.type());
  const Term lower = call(Op::pown, f.a, f.b - 1);
  return by_base(f, t, n, lower, Term::of(Type::boolean, 1));
}

/// The slope of exp2. It is less than the value, so it can fit where that does not.
Term exp2_slope(const Term& x) {
  const Term is_large = x > 1;
  const Term factor = choose(is_large, x.like(2 * ln2), ln2);
  return call(Op::exp2, choose(is_large, x - 1, x)) * factor;
}

/// The tangent of log10. Its slope is less than 1 / x, so it can fit where that does not.
Term log10_tangent(const Term& t, const Term& x) {
  const Term scale = choose(magnitude(x) < 1, 4, x.like(1));
  const Term quotient = over(t, x * scale);
  return quotient * (scale * (1 / ln10));
}

/// `t / (1 + x^2)`, also where the square would overflow.
Term atan_tangent(const Term& t, const Term& x) {
  const Term is_large = magnitude(x) > 0x1p60;
  const Term first = choose(is_large, over(t, x), t);
  return over(first, choose(is_large, x, 1 + x * x));
}

/// The whole number of times that fmod or remainder took b from a. The operands are halved if a - y could overflow.
Term quotient_of(const Application& f) {
  const Term scale = choose(magnitude(f.b) > 1, 0.5, f.b.like(1));
  const Term whole = f.a * scale;
  const Term taken = whole - f.y * scale;
  return call(Op::rint, taken / (f.b * scale));
}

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
      {Op::div, {D(over(t, f.b)), D(times_ratio(t, -f.y, f.b))}},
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
      {Op::exp2, {D(times(t, exp2_slope(f.a)))}},
      {Op::exp10, {D(times(t, f.y * ln10))}},
      {Op::expm1, {D(times(t, call(Op::exp, f.a)))}},
      {Op::log, {D(over(t, f.a))}},
      {Op::log2, {D(over(t, f.a) * (1 / ln2))}},
      {Op::log10, {D(log10_tangent(t, f.a))}},
      {Op::log1p, {D(over(t, 1 + f.a))}},
      {Op::sin, {D(times(t, call(Op::cos, f.a)))}},
      {Op::cos, {D(times(t, -call(Op::sin, f.a)))}},
      {Op::tan, {D(times(t, 1 + f.y * f.y))}},
      {Op::sinpi, {D(times(t, pi * call(Op::cospi, f.a)))}},
      {Op::cospi, {D(times(t, -pi * call(Op::sinpi, f.a)))}},
      {Op::asin, {D(over(t, root(one_minus_square(f.a))))}},
      {Op::acos, {D(over(t, -root(one_minus_square(f.a))))}},
      {Op::atan, {D(atan_tangent(t, f.a))}},
      {Op::sinh, {D(times(t, call(Op::cosh, f.a)))}},
      {Op::cosh, {D(times(t, call(Op::sinh, f.a)))}},
      {Op::tanh, {D(times(t, tanh_slope(f.a)))}},
      {Op::asinh, {D(over(t, call(Op::hypot, f.a, f.a.like(1))))}},
      {Op::acosh, {D(over(t, root(f.a - 1) * root(f.a + 1)))}},
      {Op::atanh, {D(over(t, one_minus_square(f.a)))}},
      {Op::cbrt, {D(over(t, 3 * f.y * f.y))}},
      {Op::rsqrt, {D(times_ratio(t, -0.5 * f.y, f.a))}},
      {Op::erf, {D(times(t, gaussian(f.a)))}},
      {Op::erfc, {D(times(t, -gaussian(f.a)))}},
      {Op::tgamma, {D(times(t, f.y * digamma(f.a)))}},
      {Op::lgamma, {D(times(t, digamma(f.a)))}},
      {Op::fraction, {D(call(Op::ldexp, t, -binary_exponent(f.a)))}},
      {Op::exponent, {}},
      {Op::pow, {pow_by_base, D(times(t, times(f.y, call(Op::log, f.a))))}},
      {Op::pown, {pown_by_base}},
      {Op::atan2, {D(along_angle(f, t, &Point::b)), D(-along_angle(f, t, &Point::a))}},
      {Op::hypot, {D(along_radius(f, t, &Point::a)), D(along_radius(f, t, &Point::b))}},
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

Term times(const Term& t, const Term& factor) {
  const Term product = t * factor;
  const Term is_zero = t == 0;
  return unless_zero_factor(is_zero | (factor == 0), product);
}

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
