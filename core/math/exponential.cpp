// The exponential and hyperbolic functions.
#include "core/math/exponential.hpp"

#include "core/math/define.hpp"

namespace isokern::math {
namespace {

/// The factors e^r and 2^n of e^x, by the method of exp_within_limit, but without the low words.
template <class T>
std::pair<Val<T>, Power<T>> exp_factors(const Val<T>& x) {
  using C = Constants<T>;
  const Val<T> shifted = fma(x, constant(C::log2_e[0]), Power<T>::rounder());
  const Val<T> n = shifted - Power<T>::rounder();
  const Val<T> r = fma(n, constant(-C::ln2[1]), fma(n, constant(-C::ln2[0]), x));
  return {fma(fma(polynomial(r, C::exp), r, 1_c), r, 1_c), {to_bits(shifted)}};
}

template <class T>
Val<T> define_exp(const Val<T>& x) {
  const auto [fraction, power] = exp_factors(within(x, exp_limit<T>()));
  return power.times(fraction);
}

template <class T>
Val<T> define_exp2(const Val<T>& x) {
  const Val<T> clamped = within(x, exp_limit<T>());
  const Val<T> shifted = clamped + Power<T>::rounder();
  const Val<T> fraction = clamped - (shifted - Power<T>::rounder());
  return Scaled<T>{exp_near_zero(double_word(Constants<T>::ln2) * fraction), {to_bits(shifted)}}.rounded();
}

template <class T>
Val<T> define_exp10(const Val<T>& x) {
  return exp_scaled(double_word(Constants<T>::ln10) * x).rounded();
}

template <class T>
Val<T> define_expm1(const Val<T>& x) {
  const Scaled<T> e = exp_scaled(double_word(at_least(x, constant(-40))));
  const Val<T> one = e.power.inverse().times(1_c);
  return copysign(e.power.times((e.value + -one).rounded()), x);
}

template <class T>
Val<T> define_sinh(const Val<T>& x) {
  return copysign(hyperbolic(abs(x))[0].rounded(), x);
}

template <class T>
Val<T> define_cosh(const Val<T>& x) {
  return hyperbolic(abs(x))[1].rounded();
}

template <class T>
Val<T> define_tanh(const Val<T>& x) {
  const Val<T> a = at_most(abs(x), 20_c);
  const Val<T> square = a * a;
  const Val<T> small = fma(a * square, polynomial(square, Constants<T>::tanh), a);
  const auto [fraction, power] = exp_factors<T>(a + a);
  const Val<T> large = fma(reciprocal(fma(fraction, power.value(), 1_c)), constant(-2), 1_c);
  return flip_sign(select(a < 0.75_c, small, large), x);
}

template <class T>
void define_exponential(Table& table) {
  define(table, Op::exp, define_exp<T>);
  define(table, Op::exp2, define_exp2<T>);
  define(table, Op::exp10, define_exp10<T>);
  define(table, Op::expm1, define_expm1<T>);
  define(table, Op::sinh, define_sinh<T>);
  define(table, Op::cosh, define_cosh<T>);
  define(table, Op::tanh, define_tanh<T>);
}

}  // namespace

void add_exponential(Table& table) {
  define_exponential<float>(table);
  define_exponential<double>(table);
}

}  // namespace isokern::math
