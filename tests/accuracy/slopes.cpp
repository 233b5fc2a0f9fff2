// MPFR judges each derivative rule at the ends of each type's range, in both modes, by a difference quotient.
#include <functional>

#include "tests/accuracy/exact.hpp"

namespace slopes_tests {

using accuracy::Exact;

namespace {

template <class T>
struct Function {
  const char* name;
  std::function<ik::Val<T>(const ik::Val<T>&, const ik::Val<T>&)> on_device;
  std::function<Exact(const Exact&, const Exact&)> exact;
  bool is_binary;
};

template <class T>
std::vector<Function<T>> functions() {
  using V = const ik::Val<T>&;
  using E = const Exact&;
  // clang-format off
#define UNARY(name, oracle) Function<T>{#name, [](V x, V) { return ik::name(x); }, [](E x, E) { return Exact::of(mpfr_##oracle, x); }, false}
#define BINARY(name, oracle) \
  Function<T>{#name, [](V x, V y) { return name(x, y); }, [](E x, E y) { return Exact::of(mpfr_##oracle, x, y); }, true}, \
  Function<T>{#name " by its second operand", [](V x, V y) { return name(y, x); }, [](E x, E y) { return Exact::of(mpfr_##oracle, y, x); }, true}
#define POWER(n) Function<T>{"pow to " #n, [](V x, V) { return ik::pow(x, n); }, [](E x, E) { return Exact::of(mpfr_pow, x, Exact(n)); }, false}
  return {UNARY(sqrt, sqrt), UNARY(exp, exp), UNARY(exp2, exp2), UNARY(exp10, exp10), UNARY(expm1, expm1), UNARY(log, log),
          UNARY(log2, log2), UNARY(log10, log10), UNARY(log1p, log1p), UNARY(sin, sin), UNARY(cos, cos), UNARY(tan, tan),
          UNARY(sinpi, sinpi), UNARY(cospi, cospi), UNARY(asin, asin), UNARY(acos, acos), UNARY(atan, atan),
          UNARY(sinh, sinh), UNARY(cosh, cosh), UNARY(tanh, tanh), UNARY(asinh, asinh), UNARY(acosh, acosh),
          UNARY(atanh, atanh), UNARY(cbrt, cbrt), UNARY(rsqrt, rec_sqrt), UNARY(erf, erf), UNARY(erfc, erfc),
          UNARY(tgamma, gamma), UNARY(lgamma, lngamma), UNARY(abs, abs), POWER(3), POWER(-1), POWER(100),
          BINARY(std::multiplies(), mul), BINARY(std::divides(), div), BINARY(ik::pow, pow), BINARY(ik::atan2, atan2),
          BINARY(ik::hypot, hypot), BINARY(ik::fmod, fmod), BINARY(ik::remainder, remainder)};
#undef UNARY
#undef BINARY
#undef POWER
  // clang-format on
}

/// Points near the ends of T's range, and near where their squares and exponentials leave it. Binary functions get few.
template <class T>
std::vector<T> points(bool is_few) {
  using Limits = std::numeric_limits<T>;
  const double top = accuracy::greatest<T>;
  const auto normal = static_cast<double>(Limits::min());
  std::vector<double> sizes{3 * accuracy::least<T>,
                            1.1 * normal,
                            0.7 * std::sqrt(normal),
                            0.3,
                            1.7,
                            1.3 * std::sqrt(top),
                            0.57 * top,
                            0.99 * top};
  if (!is_few) {
    sizes.insert(sizes.end(), {0.17 * normal, std::cbrt(normal) / 2, 1 - 4 * accuracy::unit_roundoff<T>,
                               1 + 4 * accuracy::unit_roundoff<T>, 0.99 * std::sqrt(-std::log(normal)),
                               0.49 * std::log(top), 0.99 * std::log(top), Limits::max_exponent + 0.25, top});
  }
  std::vector<T> all;
  for (const double size : sizes) all.insert(all.end(), {static_cast<T>(size), static_cast<T>(-size)});
  return all;
}

}  // namespace

TEMPLATE_TEST_CASE("each slope is right at the ends of the range, in both modes", "", float, double, ik::half,
                   ik::bfloat16) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  const ik::UseDevice use(ik::device("reference"));
  // The step is far below the least T, and the digits cover it beside the greatest.
  const int step_bits = Limits::max_exponent + 3 * Limits::digits;
  const mpfr_prec_t before = std::exchange(Exact::precision, 3 * step_bits + 64);
  for (const Function<T>& function : functions<T>()) {
    std::vector<T> xs;
    std::vector<T> ys;
    for (const T x : points<T>(function.is_binary)) {
      for (const T y : function.is_binary ? points<T>(true) : std::vector<T>(1)) xs.push_back(x), ys.push_back(y);
    }
    const ik::Array<T> x = ik::array(xs);
    const ik::Array<T> y = ik::array(ys);
    const auto slope = [&](const ik::Val<T>& u, const ik::Val<T>& v) {
      return ik::derivative([&](const ik::Val<T>& w) { return function.on_device(w, v); }, u);
    };
    const std::vector<T> forward = ik::map(slope, x, y).to_vector();
    const std::vector<T> reverse =
        ik::grad([&](const ik::Array<T>& u) { return ik::sum(ik::map(function.on_device, u, y)); }, x).to_vector();
    for (size_t k = 0; k < xs.size(); ++k) {
      const Exact at = double(xs[k]);
      const Exact step = Exact::of(mpfr_exp2, Exact(-step_bits));
      // The jumps of a remainder lie closer than the step if its quotient is huge.
      if ((test::has(function.name, "fmod by") || test::has(function.name, "remainder by")) &&
          abs(at) * 0x1p60 <= abs(Exact(double(ys[k]))))
        continue;
      const auto near = [&](double steps) { return function.exact(at + step * steps, double(ys[k])); };
      const Exact value = near(0);
      const Exact right = (near(1) - value) / step;
      // Points outside the domain, poles and jumps have no slope.
      if (!right.is_number() || !(abs((value - near(-1)) / step - right) <= abs(right) * 1e-3 + accuracy::least<T>))
        continue;
      // A binary rule may rest on the function's value, if that is in range.
      const bool is_in_range = abs(value) <= accuracy::greatest<T> && Exact(double(Limits::min())) <= abs(value);
      if (function.is_binary && !is_in_range && !test::has(function.name, "hypot") &&
          !test::has(function.name, "atan2"))
        continue;
      INFO(function.name << " at " << double(xs[k]) << " and " << double(ys[k]) << " has the slope " << right.rounded()
                         << ", not " << double(forward[k]) << " or " << double(reverse[k]));
      const Exact bound = abs(right) * 16 * accuracy::unit_roundoff<T> + 4 * accuracy::least<T>;
      CHECK((accuracy::is_within(forward[k], right, bound) && accuracy::is_within(reverse[k], right, bound)));
    }
  }
  Exact::precision = before;
}

TEST_CASE("a tangent or a gradient is applied before a slope can leave the range") {
  const ik::UseDevice use(ik::device("reference"));
  const auto both = [](const auto& function, const std::vector<float>& points, const std::vector<double>& slopes) {
    const ik::Array<float> x = ik::array(points);
    const ik::Array<float> reverse = ik::grad([&](const ik::Array<float>& v) { return ik::sum(function(v)); }, x);
    for (const std::vector<float>& got : {ik::derivative(function, x).to_vector(), reverse.to_vector()}) {
      for (size_t k = 0; k < got.size(); ++k) CHECK(std::abs(got[k] - slopes[k]) <= 1e-6 * std::abs(slopes[k]));
    }
  };
  both([](const auto& v) { return 1 / (1 + ik::exp(-v)); }, {-150, 0, 150}, {0, 0.25, 0});
  both([](const auto& v) { return ik::sqrt(v) * ik::sqrt(v); }, {0, 4}, {0, 1});
  both([](const auto& v) { return ik::hypot(v, 1) + ik::atan2(v, 1); }, {INFINITY, -INFINITY}, {1, -1});

  const ik::Array<float> x = ik::array<float>({0x1p-100F, 0x1p100F});
  const std::vector<float> slopes{-0x1p100F, -0x1p-100F};
  CHECK(ik::grad([](const auto& v) { return ik::sum(ik::log(1 / v)); }, x).to_vector() == slopes);
  CHECK(ik::map(
            [](const auto& c) { return ik::derivative([&](const auto& v) { return 1 / (v * c); }, ik::Val<float>(1)); },
            x)
            .to_vector() == slopes);
}

}  // namespace slopes_tests
