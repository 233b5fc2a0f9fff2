#include "tests/accuracy/oracles.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>

// It declares its functions on long double and intmax_t only after the headers above.
#include <mpfr.h>

namespace accuracy {
namespace {

/// The thread's two operands and result.
struct Registers {
  Registers() { mpfr_inits2(64, x, y, result, nullptr); }
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;
  ~Registers() {
    mpfr_clears(x, y, result, nullptr);
    mpfr_free_cache();
  }

  mpfr_t x, y, result;
};

template <class Step>
Wide with_mpfr(Wide x, Wide y, Step step) {
  thread_local Registers r;
  mpfr_set_d(r.x, static_cast<double>(x), MPFR_RNDN);
  mpfr_set_d(r.y, static_cast<double>(y), MPFR_RNDN);
  step(r);
  return mpfr_get_ld(r.result, MPFR_RNDN);
}

template <int (*Function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)>
Wide one(Wide x, Wide y) {
  return with_mpfr(x, y, [](Registers& r) { Function(r.result, r.x, MPFR_RNDN); });
}

template <int (*Function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t)>
Wide two(Wide x, Wide y) {
  return with_mpfr(x, y, [](Registers& r) { Function(r.result, r.x, r.y, MPFR_RNDN); });
}

/// As ik::cast converts.
template <class I>
I saturated(Wide y) {
  return std::isnan(y)
             ? 0
             : static_cast<I>(std::clamp<Wide>(y, std::numeric_limits<I>::min(), std::numeric_limits<I>::max()));
}

Wide pow_int(Wide x, Wide y) {
  return with_mpfr(x, 0, [&](Registers& r) { mpfr_pow_si(r.result, r.x, saturated<int64_t>(y), MPFR_RNDN); });
}

Wide scale(Wide x, Wide y) {
  return with_mpfr(x, 0, [&](Registers& r) { mpfr_mul_2si(r.result, r.x, saturated<int16_t>(y), MPFR_RNDN); });
}

Wide log_gamma(Wide x, Wide y) {
  int sign = 0;
  return with_mpfr(x, y, [&](Registers& r) { mpfr_lgamma(r.result, &sign, r.x, MPFR_RNDN); });
}

/// MPFR gives +infinity for -0.
Wide reciprocal_root(Wide x, Wide y) { return x == 0 ? 1 / x : one<mpfr_rec_sqrt>(x, y); }

double sin_pi(double x) {
  const double turn = std::abs(x) - 2 * std::rint(std::abs(x) / 2);
  const double folded = std::abs(turn) > 0.5 ? std::copysign(1, turn) - turn : turn;
  return std::copysign(1, x) * (std::sin(std::numbers::pi * folded) + 0.0);
}

double cos_pi(double x) { return std::sin(std::numbers::pi * (0.5 - std::abs(x - 2 * std::rint(x / 2)))); }

double quick_log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

using Z = std::complex<Wide>;

Wide exponent_size(Z z, Z w) { return std::max<Wide>(1, std::abs(w * std::log(z))); }

Z integer_power(Z z, Z w) {
  const int n = saturated<int8_t>(w.real());  // NOLINT(bugprone-signed-char-misuse)
  Z result = 1;
  for (int k = 0; k < std::abs(n); ++k) result *= z;
  return n < 0 ? Wide{1} / result : result;
}

}  // namespace

const RealOracle& real_oracle(const std::string& name) {
  static const std::map<std::string, RealOracle> oracles{
      {"exp", {1, one<mpfr_exp>, std::exp}},
      {"exp2", {2, one<mpfr_exp2>, std::exp2}},
      {"exp10", {2, one<mpfr_exp10>, [](double x) { return std::exp(x * std::numbers::ln10); }}},
      {"expm1", {2, one<mpfr_expm1>, std::expm1}},
      {"log", {1, one<mpfr_log>, std::log}},
      {"log2", {2, one<mpfr_log2>, std::log2}},
      {"log10", {2, one<mpfr_log10>, std::log10}},
      {"log1p", {2, one<mpfr_log1p>, std::log1p}},
      {"pow", {2, two<mpfr_pow>, nullptr}},
      {"pow-int", {2, pow_int, nullptr}},
      {"sin", {1, one<mpfr_sin>, std::sin, -1}},
      {"cos", {1, one<mpfr_cos>, std::cos, 1}},
      {"tan", {2, one<mpfr_tan>, std::tan, -1}},
      {"sinpi", {2, one<mpfr_sinpi>, sin_pi, -1}},
      {"cospi", {2, one<mpfr_cospi>, cos_pi, 1}},
      {"asin", {2, one<mpfr_asin>, std::asin, -1}},
      {"acos", {2, one<mpfr_acos>, std::acos}},
      {"atan", {2, one<mpfr_atan>, std::atan, -1}},
      {"atan2", {2, two<mpfr_atan2>, nullptr}},
      {"sinh", {2, one<mpfr_sinh>, std::sinh, -1}},
      {"cosh", {2, one<mpfr_cosh>, std::cosh, 1}},
      {"tanh", {2, one<mpfr_tanh>, std::tanh, -1}},
      {"asinh", {2, one<mpfr_asinh>, std::asinh, -1}},
      {"acosh", {2, one<mpfr_acosh>, std::acosh}},
      {"atanh", {2, one<mpfr_atanh>, std::atanh, -1}},
      {"cbrt", {2, one<mpfr_cbrt>, std::cbrt, -1}},
      {"hypot", {2, two<mpfr_hypot>, nullptr}},
      {"rsqrt", {2, reciprocal_root, [](double x) { return 1 / std::sqrt(x); }}},
      {"erf", {2, one<mpfr_erf>, std::erf, -1}},
      {"erfc", {2, one<mpfr_erfc>, std::erfc}},
      {"tgamma", {2, one<mpfr_gamma>, std::tgamma}},
      {"lgamma", {2, log_gamma, quick_log_gamma}},
      {"sqrt", {0.5, one<mpfr_sqrt>, std::sqrt}},
      {"floor", {0, one<mpfr_rint_floor>, std::floor}},
      {"ceil", {0, one<mpfr_rint_ceil>, std::ceil}},
      {"trunc", {0, one<mpfr_rint_trunc>, std::trunc, -1}},
      {"round", {0, one<mpfr_rint_round>, std::round, -1}},
      {"rint", {0, one<mpfr_rint_roundeven>, std::rint, -1}},
      {"fmod", {0, two<mpfr_fmod>, nullptr}},
      {"remainder", {0, two<mpfr_remainder>, nullptr}},
      {"copysign", {0, [](Wide x, Wide y) { return std::copysign(x, y); }, nullptr}},
      {"nextafter", {0, nullptr, nullptr}},
      {"ldexp", {0.5, scale, nullptr}},
  };
  return oracles.at(name);
}

// The host's long double functions, which have 11 more bits than double, and a far wider range.
const ComplexOracle& complex_oracle(const std::string& name) {
  static const std::map<std::string, ComplexOracle> oracles{
      {"multiply", {2, [](Z z, Z w) { return z * w; }, nullptr, true}},
      {"divide", {5, [](Z z, Z w) { return z / w; }}},
      {"abs", {2, [](Z z, Z) { return Z(std::abs(z)); }}},
      {"arg", {2, [](Z z, Z) { return Z(std::arg(z)); }}},
      {"polar", {3, [](Z z, Z) { return z.real() * std::exp(Z(0, z.imag())); }}},
      {"sqrt", {3, [](Z z, Z) { return std::sqrt(z); }}},
      {"exp", {4, [](Z z, Z) { return std::exp(z); }}},
      {"log", {2, [](Z z, Z) { return std::log(z); }}},
      {"sin", {4, [](Z z, Z) { return std::sin(z); }}},
      {"cos", {4, [](Z z, Z) { return std::cos(z); }}},
      {"tanh", {8, [](Z z, Z) { return std::tanh(z); }}},
      {"pow", {8, [](Z z, Z w) { return std::exp(w * std::log(z)); }, exponent_size}},
      {"pow-real",
       {8, [](Z z, Z w) { return std::exp(w.real() * std::log(z)); },
        [](Z z, Z w) { return exponent_size(z, w.real()); }}},
      {"pow-int", {4, integer_power, [](Z, Z w) { return std::clamp<Wide>(std::abs(w.real()), 1, 128); }, true}},
  };
  return oracles.at(name);
}

}  // namespace accuracy
