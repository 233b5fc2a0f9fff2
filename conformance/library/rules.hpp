// A function for each derivative rule, and for each operand that has one.
#pragma once

#include <functional>
#include <isokern/isokern.hpp>
#include <vector>

namespace isokern::conformance {

template <class T>
struct RuleUse {
  const char* name;
  std::function<Val<T>(const Val<T>&)> function;
};

// clang-format off
#define ISOKERN_USE(...) RuleUse<T>{#__VA_ARGS__, [](const Val<T>& x) -> Val<T> { return __VA_ARGS__; }}
// clang-format on

/// The uses of the rules for a real type. Each function is smooth near 0.3 and 0.7.
template <detail::Real T>
std::vector<RuleUse<T>> rule_uses() {
  return {ISOKERN_USE(x + x * x),
          ISOKERN_USE(x - sqrt(x)),
          ISOKERN_USE(-x / (x + 2)),
          ISOKERN_USE(abs(x - 0.5)),
          ISOKERN_USE(min(x, 1 - x)),
          ISOKERN_USE(max(x * x, 1 - x)),
          ISOKERN_USE(select(x > 0.5, x * x, -x)),
          ISOKERN_USE(fma(x, x + 1, 3 * x)),
          ISOKERN_USE(x * (floor(4 * x) + ceil(4 * x) + trunc(4 * x))),
          ISOKERN_USE(x * (rint(4 * x) + round(4 * x) + cast<T>(cast<int32_t>(4 * x)))),
          ISOKERN_USE(exp(x)),
          ISOKERN_USE(exp2(x)),
          ISOKERN_USE(exp10(x)),
          ISOKERN_USE(expm1(x)),
          ISOKERN_USE(log(x)),
          ISOKERN_USE(log2(x)),
          ISOKERN_USE(log10(x)),
          ISOKERN_USE(log1p(x)),
          ISOKERN_USE(sin(x)),
          ISOKERN_USE(cos(x)),
          ISOKERN_USE(tan(x)),
          ISOKERN_USE(sinpi(x)),
          ISOKERN_USE(cospi(x)),
          ISOKERN_USE(asin(x)),
          ISOKERN_USE(acos(x)),
          ISOKERN_USE(atan(x)),
          ISOKERN_USE(sinh(x)),
          ISOKERN_USE(cosh(x)),
          ISOKERN_USE(tanh(2 * x - 1)),
          ISOKERN_USE(asinh(x)),
          ISOKERN_USE(acosh(x + 1)),
          ISOKERN_USE(atanh(x)),
          ISOKERN_USE(cbrt(x - 0.5)),
          ISOKERN_USE(rsqrt(x)),
          ISOKERN_USE(erf(x)),
          ISOKERN_USE(erfc(x)),
          ISOKERN_USE(tgamma(x - 0.5)),
          ISOKERN_USE(lgamma(39 * x - 15)),
          ISOKERN_USE([&] {
            Int e;
            return frexp(9 * x, &e);
          }()),
          ISOKERN_USE(pow(x, 2 - x)),
          ISOKERN_USE(pow(x - 0.5, 3) + pow(x, -2)),
          ISOKERN_USE(atan2(x * x, 0.5 - x)),
          ISOKERN_USE(hypot(x * x, 0.5 - x)),
          ISOKERN_USE(fmod(5 - x, x)),
          ISOKERN_USE(remainder(5 - x, x)),
          ISOKERN_USE(copysign(x - 1, 0.5 - x)),
          ISOKERN_USE(nextafter(x, 1)),
          ISOKERN_USE(ldexp(x, 3)),
          ISOKERN_USE(sincos(x).first - 2 * sincos(x).second),
          ISOKERN_USE(cast<T>(arg(make_complex(x, 1 - x * x))))};
}

template <detail::Complex T>
std::vector<RuleUse<T>> rule_uses() {
  return {ISOKERN_USE(x - x * x),
          ISOKERN_USE(-x / (x + x * x)),
          ISOKERN_USE(sqrt(x)),
          ISOKERN_USE(exp(x)),
          ISOKERN_USE(log(x)),
          ISOKERN_USE(sin(x)),
          ISOKERN_USE(cos(x)),
          ISOKERN_USE(tanh(x)),
          ISOKERN_USE(pow(x, x + 1)),
          ISOKERN_USE(pow(x, 5) + pow(x, -2)),
          ISOKERN_USE(conj(x) * abs(x)),
          ISOKERN_USE(polar(imag(x), real(x))),
          ISOKERN_USE(select(real(x) > 0, x * x, x))};
}

#undef ISOKERN_USE

}  // namespace isokern::conformance
