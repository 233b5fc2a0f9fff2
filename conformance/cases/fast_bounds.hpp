// What Math::fast promises for float, as in docs/math.md.
#pragma once

#include <algorithm>
#include <cmath>
#include <isokern/isokern.hpp>
#include <random>
#include <vector>

namespace isokern::conformance {

struct FastBound {
  const char* name;
  double low;  // [low, high] is the range of the first operand; the second is within [-8, 8]
  double high;
  double floor;  // the error is relative to the exact magnitude, or to this if that is less
  double bound;  // in units of 2^-24
  Val<float> (*apply)(const Val<float>&, const Val<float>&);
  double (*exact)(double, double);

  /// The greatest error over `count` random inputs on the default device, in units of 2^-24.
  [[nodiscard]] double measure(size_t count) const {
    std::mt19937_64 random(5);
    const auto between = [&](double from, double to) {
      return from + (to - from) * static_cast<double>(random()) * 0x1p-64;
    };
    std::vector<float> xs;
    std::vector<float> ys;
    while (xs.size() < count) {
      xs.push_back(static_cast<float>(low > 0 ? std::exp(between(std::log(low), std::log(high))) : between(low, high)));
      ys.push_back(static_cast<float>(between(-8, 8)));
    }
    const Array<float> x = array(xs);
    const Array<float> y = array(ys);
    const Array<float> out = array(std::vector<float>(count, NAN));
    launch(count, [&](const Index& i) { out[i] = apply(x[i], y[i]); }, {.name = "conform", .math = Math::fast});

    double worst = 0;
    const std::vector<float> got = out.to_vector();
    for (size_t k = 0; k < count; ++k) {
      const double right = exact(xs[k], ys[k]);
      const double error = std::abs(got[k] - right) / std::max(std::abs(right), floor) * 0x1p24;
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    return worst;
  }
};

inline std::vector<FastBound> fast_bounds() {
  using Float = const Val<float>&;
#define ISOKERN_FORMULA(kernel, host) \
  [](Float x, [[maybe_unused]] Float y) { return kernel; }, [](double x, [[maybe_unused]] double y) { return host; }
  return {{"divide", 1e-18, 1e18, 0, 8, ISOKERN_FORMULA(y / x, y / x)},
          {"sqrt", 1e-30, 1e30, 0, 8, ISOKERN_FORMULA(sqrt(x), std::sqrt(x))},
          {"rsqrt", 1e-30, 1e30, 0, 8, ISOKERN_FORMULA(rsqrt(x), 1 / std::sqrt(x))},
          {"exp", -10, 10, 0, 32, ISOKERN_FORMULA(exp(x), std::exp(x))},
          {"exp2", -100, 100, 0, 8, ISOKERN_FORMULA(exp2(x), std::exp2(x))},
          {"exp10", -4, 4, 0, 32, ISOKERN_FORMULA(exp10(x), std::pow(10, x))},
          {"log", 1e-30, 1e30, 1, 8, ISOKERN_FORMULA(log(x), std::log(x))},
          {"log2", 1e-30, 1e30, 1, 8, ISOKERN_FORMULA(log2(x), std::log2(x))},
          {"log10", 1e-30, 1e30, 1, 8, ISOKERN_FORMULA(log10(x), std::log10(x))},
          {"pow", 0.1, 10, 0, 128, ISOKERN_FORMULA(pow(x, y), std::pow(x, y))},
          {"pow-negative", 0.1, 10, 0, 128, ISOKERN_FORMULA(pow(-x, rint(y)), std::pow(-x, std::rint(y)))},
          {"sin", -3.15, 3.15, 1, 16, ISOKERN_FORMULA(sin(x), std::sin(x))},
          {"cos", -3.15, 3.15, 1, 16, ISOKERN_FORMULA(cos(x), std::cos(x))},
          {"sincos", -3.15, 3.15, 1, 16,
           ISOKERN_FORMULA(select(y < 0, sincos(x).first, sincos(x).second), y < 0 ? std::sin(x) : std::cos(x))},
          {"tan", -1, 1, 1, 64, ISOKERN_FORMULA(tan(x), std::tan(x))},
          {"tanh", -12, 12, 1, 8, ISOKERN_FORMULA(tanh(x), std::tanh(x))}};
#undef ISOKERN_FORMULA
}

/// The error of a sum of `terms` products of T on a matrix unit, relative to the sum of their magnitudes. A float is
/// first rounded to TF32.
template <class T>
double fast_product_bound(int64_t terms) {
  return (std::is_same_v<T, float> ? 0x1p-10 : 0) + static_cast<double>(terms + 2) * 0x1p-22;
}

}  // namespace isokern::conformance
