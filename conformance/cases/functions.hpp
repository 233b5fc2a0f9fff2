// The math functions as lists, with inputs for them. tests/accuracy measures the same lists.
#pragma once

#include <functional>
#include <numbers>
#include <string>

#include "conformance/cases/values.hpp"

namespace isokern::conformance {

template <class T>
struct Function {
  std::string name;
  int operands;
  double reach;  // the function's interesting inputs are within this magnitude
  std::function<Val<T>(const Val<T>&, const Val<T>&)> apply;
};

// clang-format off
#define ISOKERN_ONE(name, reach) {#name, 1, reach, [](const Val<T>& x, const Val<T>&) { return name(x); }}
#define ISOKERN_TWO(name, reach) {#name, 2, reach, [](const Val<T>& x, const Val<T>& y) { return name(x, y); }}
// clang-format on

/// The functions of a real type. One that takes an integer gets its second operand, converted.
template <detail::Real T>
std::vector<Function<T>> functions() {
  const double overflow = std::numeric_limits<T>::max_exponent * 0.85;
  return {ISOKERN_ONE(exp, overflow),
          ISOKERN_ONE(exp2, 1.4 * overflow),
          ISOKERN_ONE(exp10, overflow / 2),
          ISOKERN_ONE(expm1, 50),
          ISOKERN_ONE(log, 10),
          ISOKERN_ONE(log2, 10),
          ISOKERN_ONE(log10, 10),
          ISOKERN_ONE(log1p, 1),
          ISOKERN_TWO(pow, 30),
          {"pow-int", 2, 30, [](const Val<T>& x, const Val<T>& y) { return pow(x, cast<int64_t>(y)); }},
          ISOKERN_ONE(sin, 100),
          ISOKERN_ONE(cos, 100),
          ISOKERN_ONE(tan, 100),
          ISOKERN_ONE(sinpi, 100),
          ISOKERN_ONE(cospi, 100),
          ISOKERN_ONE(asin, 1),
          ISOKERN_ONE(acos, 1),
          ISOKERN_ONE(atan, 10),
          ISOKERN_TWO(atan2, 10),
          ISOKERN_ONE(sinh, overflow),
          ISOKERN_ONE(cosh, overflow),
          ISOKERN_ONE(tanh, 20),
          ISOKERN_ONE(asinh, 10),
          ISOKERN_ONE(acosh, 10),
          ISOKERN_ONE(atanh, 1),
          ISOKERN_ONE(cbrt, 10),
          ISOKERN_TWO(hypot, 10),
          ISOKERN_ONE(rsqrt, 10),
          ISOKERN_ONE(erf, 6),
          ISOKERN_ONE(erfc, 28),
          ISOKERN_ONE(tgamma, overflow / 4 + 20),
          ISOKERN_ONE(lgamma, 20),
          ISOKERN_ONE(sqrt, 10),
          ISOKERN_ONE(floor, 10),
          ISOKERN_ONE(ceil, 10),
          ISOKERN_ONE(trunc, 10),
          ISOKERN_ONE(round, 10),
          ISOKERN_ONE(rint, 10),
          ISOKERN_TWO(fmod, 100),
          ISOKERN_TWO(remainder, 100),
          ISOKERN_TWO(copysign, 10),
          ISOKERN_TWO(nextafter, 10),
          {"ldexp", 2, 3 * overflow, [](const Val<T>& x, const Val<T>& y) { return ldexp(x, cast<int64_t>(y)); }}};
}

template <detail::Complex T>
std::vector<Function<T>> functions() {
  using Z = Val<T>;
  const double overflow = std::numeric_limits<detail::PartOf<T>>::max_exponent * 0.75;
  return {{"multiply", 2, 10, [](const Z& z, const Z& w) { return z * w; }},
          {"divide", 2, 10, [](const Z& z, const Z& w) { return z / w; }},
          {"abs", 1, 10, [](const Z& z, const Z&) -> Z { return abs(z); }},
          {"arg", 1, 10, [](const Z& z, const Z&) -> Z { return arg(z); }},
          {"polar", 1, 10, [](const Z& z, const Z&) { return polar(real(z), imag(z)); }},
          ISOKERN_ONE(sqrt, 10),
          ISOKERN_ONE(exp, overflow),
          ISOKERN_ONE(log, 10),
          ISOKERN_ONE(sin, overflow),
          ISOKERN_ONE(cos, overflow),
          ISOKERN_ONE(tanh, 30),
          ISOKERN_TWO(pow, 10),
          {"pow-real", 2, 10, [](const Z& z, const Z& w) { return pow(z, real(w)); }},
          {"pow-int", 2, 30, [](const Z& z, const Z& w) { return pow(z, cast<int8_t>(w)); }}};
}

#undef ISOKERN_ONE
#undef ISOKERN_TWO

/// The neighbours of points where functions change method or lose digits.
template <class T>
std::vector<T> hard_values() {
  std::vector<T> values;
  const auto around = [&](double centre) {
    const auto x = static_cast<T>(centre);
    values.insert(values.end(), {x, -x, std::nextafter(x, T{0}), std::nextafter(x, 2 * x), -std::nextafter(x, T{0})});
  };
  for (const double centre : {0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 8.5, 10.0, 20.0, std::sqrt(0.5), std::sqrt(2.0)})
    around(centre);
  for (const int power : {-60, -30, -27, -24, -12, 14, 16, 23, 24, 29, 30, 52, 53}) around(std::ldexp(1.0, power));
  for (const double quarters : {0.5, 1.0, 2.0, 3.0, 161.0, 29.0, 41609.0, 130482.0, 9206271.0})
    around(quarters * std::numbers::pi / 2);
  using Limits = std::numeric_limits<T>;
  for (const double limit : {double{Limits::max()}, double{Limits::min()}, double{Limits::denorm_min()}})
    around(std::log(limit));
  // The number of its type that is nearest to a multiple of pi / 2 (Muller, Elementary Functions).
  around(sizeof(T) == 4 ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797);
  return values;
}

/// A random input from a mix: any bit pattern, values within `reach`, values near 0 and 1, and values of any moderate
/// size.
template <class T>
T mixed_value(std::mt19937_64& random, double reach) {
  const uint64_t kind = random();
  const double unit = static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
  const auto shift = static_cast<int>(kind >> 58);
  switch (kind % 6) {
    case 0: return random_value<T>(random, 1);
    case 1: return static_cast<T>(std::ldexp(unit, shift - 32));
    case 2: return static_cast<T>(1 + std::ldexp(unit, -shift / 2));
    case 3: return static_cast<T>(2 * unit);
    default: return static_cast<T>(reach * unit);
  }
}

/// Returns `count` values for each operand. If `seed` is 0, the edge values and hard values come first.
template <class T>
std::array<std::vector<T>, 2> function_inputs(const Function<T>& function, size_t count, uint64_t seed = 0) {
  using Part = std::conditional_t<detail::Half<T>, float, detail::PartOf<T>>;
  std::array<std::vector<T>, 2> inputs;
  const auto add = [&](T x, T y) {
    inputs[0].push_back(x);
    inputs[1].push_back(y);
  };
  if (seed == 0) {
    const std::vector<T> edges = edge_values<T>();
    for (const T x : edges) {
      for (size_t k = 0; k < (function.operands == 2 ? edges.size() : 1); ++k) add(x, edges[k]);
    }
    for (const Part x : function.operands == 1 ? hard_values<Part>() : std::vector<Part>()) add(T(x), T(x));
  }
  std::mt19937_64 random(seed);
  const auto draw = [&] {
    const Part first = mixed_value<Part>(random, function.reach);
    if constexpr (detail::Complex<T>) {
      return T(first, mixed_value<Part>(random, function.reach));
    } else {
      return T(first);
    }
  };
  while (inputs[0].size() < count) {
    const T x = draw();
    T y = draw();
    if constexpr (detail::Real<T>) {
      // A power is hardest when its result is nearly out of range.
      const double share = static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
      if (function.name.starts_with("pow") && inputs[0].size() % 2 == 0) {
        y = static_cast<T>(share * 1.1 * std::numeric_limits<T>::max_exponent /
                           std::log2(std::abs(static_cast<double>(x))));
      }
    }
    add(x, y);
  }
  return inputs;
}

}  // namespace isokern::conformance
