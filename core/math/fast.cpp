// Math::fast on a GPU: float functions from the hardware's approximations.
#include "core/math/coefficients.hpp"
#include "core/math/define.hpp"

namespace isokern::math {
namespace {

using Float = Val<float>;
using FloatConstants = Constants<float>;

template <Op Fast>
Float hardware(const Float& x) {
  return detail::record<float>(Fast, x);
}

Float fast_div(const Float& a, const Float& b) { return detail::record<float>(Op::fast_div, a, b); }
Float fast_exp(const Float& x) { return hardware<Op::fast_exp2>(x * constant(FloatConstants::log2_e[0])); }
Float fast_exp10(const Float& x) { return hardware<Op::fast_exp2>(x * constant(FloatConstants::log2_10)); }
Float fast_log(const Float& x) { return hardware<Op::fast_log2>(x) * constant(FloatConstants::ln2[0]); }
Float fast_log10(const Float& x) { return hardware<Op::fast_log2>(x) * constant(FloatConstants::log10_2); }

Float fast_tanh(const Float& x) {
  const Float a = at_most(abs(x), 10_c);
  return copysign(1_c - fast_div(2_c, fast_exp(a + a) + 1_c), x);
}

Float fast_pow(const Float& x, const Float& y) {
  Float result = hardware<Op::fast_exp2>(y * hardware<Op::fast_log2>(x));
  rarely(!((x > 0_c) & (x < infinity<float>)&isfinite(y)), [&] { result = pow(x, y); });
  return result;
}

}  // namespace

void add_fast(Table& table) {
  define(table, Op::div, fast_div);
  define(table, Op::rsqrt, hardware<Op::fast_rsqrt>);
  define(table, Op::exp, fast_exp);
  define(table, Op::exp2, hardware<Op::fast_exp2>);
  define(table, Op::exp10, fast_exp10);
  define(table, Op::log, fast_log);
  define(table, Op::log2, hardware<Op::fast_log2>);
  define(table, Op::log10, fast_log10);
  define(table, Op::sin, hardware<Op::fast_sin>);
  define(table, Op::cos, hardware<Op::fast_cos>);
  define(table, Op::tanh, fast_tanh);
  define(table, Op::pow, fast_pow);
}

}  // namespace isokern::math
