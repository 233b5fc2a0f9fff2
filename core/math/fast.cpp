// Math::fast on a GPU: float functions from the hardware's approximations.
#include <isokern/complex.hpp>

#include "core/math/coefficients.hpp"
#include "core/math/define.hpp"
#include "core/math/logarithm.hpp"

namespace isokern::math {
namespace {

using Float = Val<float>;
using FloatConstants = Constants<float>;

// As a product, a quotient shares its reciprocal with others, and fuses into a sum.
Float fast_div(const Float& a, const Float& b) { return a * hardware_reciprocal(b); }
Float fast_exp(const Float& x) { return hardware<Op::fast_exp2>(x * constant(FloatConstants::log2_e[0])); }
Float fast_exp10(const Float& x) { return hardware<Op::fast_exp2>(x * constant(FloatConstants::log2_10)); }
Float fast_log(const Float& x) { return hardware<Op::fast_log2>(x) * constant(FloatConstants::ln2[0]); }
Float fast_log10(const Float& x) { return hardware<Op::fast_log2>(x) * constant(FloatConstants::log10_2); }

Float fast_tan(const Float& x) { return fast_div(hardware<Op::fast_sin>(x), hardware<Op::fast_cos>(x)); }

Val<std::complex<float>> fast_cis(const Float& x) {
  return make_complex(hardware<Op::fast_cos>(x), hardware<Op::fast_sin>(x));
}

Float fast_tanh(const Float& x) {
  const Float growing = hardware<Op::fast_exp2>(abs(x) * constant(2 * FloatConstants::log2_e[0]));
  return copysign(fma(hardware_reciprocal(growing + 1_c), constant(-2), 1_c), x);
}

// The exponent is finite only if x is positive and both operands are finite, so one comparison finds every special
// case.
Float fast_pow(const Float& x, const Float& y) {
  const Float exponent = y * hardware<Op::fast_log2>(x);
  Float result = hardware<Op::fast_exp2>(exponent);
  rarely(!(abs(exponent) < infinity<float>), [&] {
    const Float magnitude = hardware<Op::fast_exp2>(y * hardware<Op::fast_log2>(abs(x)));
    result = pow_or_special(x, y, magnitude, is_odd_integer(y));
  });
  return result;
}

}  // namespace

void add_fast(Table& table) {
  define(table, Op::div, fast_div);
  define(table, Op::sqrt, hardware<Op::fast_sqrt>);
  define(table, Op::rsqrt, hardware<Op::fast_rsqrt>);
  define(table, Op::exp, fast_exp);
  define(table, Op::exp2, hardware<Op::fast_exp2>);
  define(table, Op::exp10, fast_exp10);
  define(table, Op::log, fast_log);
  define(table, Op::log2, hardware<Op::fast_log2>);
  define(table, Op::log10, fast_log10);
  define(table, Op::sin, hardware<Op::fast_sin>);
  define(table, Op::cos, hardware<Op::fast_cos>);
  define(table, Op::tan, fast_tan);
  define(table, Op::cis, fast_cis);
  define(table, Op::tanh, fast_tanh);
  define(table, Op::pow, fast_pow);
}

}  // namespace isokern::math
