// Each activation and its derivative, against its formula in long double.
#include <cmath>
#include <map>

#include "tests/differences.hpp"

namespace activations_tests {

namespace {

using L = long double;

L sigmoid(L x) { return 1 / (1 + std::exp(-x)); }
L softplus(L x) { return std::log1p(std::exp(x)); }
L hardsigmoid(L x) { return std::clamp<L>((x + 3) / 6, 0, 1); }
L elu(L x) { return x >= 0 ? x : std::expm1(x); }

/// By its series near 0, where the difference cancels.
L tanhshrink(L x) {
  const L s = x * x;
  return s > 1e-3L
             ? x - std::tanh(x)
             : x * s *
                   (1.L / 3 - s * (2.L / 15 - s * (17.L / 315 -
                                                   s * (62.L / 2835 - s * (1382.L / 155925 - s * 21844.L / 6081075)))));
}

const std::map<std::string_view, L (*)(L)> formulas{
    {"sigmoid", sigmoid},
    {"hardsigmoid", hardsigmoid},
    {"hardtanh", [](L x) { return std::clamp<L>(x, -1, 1); }},
    {"relu", [](L x) { return std::max<L>(0, x); }},
    {"leakyrelu", [](L x) { return x > 0 ? x : 0.01L * x; }},
    {"relu6", [](L x) { return std::clamp<L>(x, 0, 6); }},
    {"rrelu", [](L x) { return x > 0 ? x : (0.125L + 0x6627e8p-24L * 5 / 24) * x; }},
    {"elu", elu},
    {"gelu", [](L x) { return x * sigmoid(2 * std::sqrt(2 / std::acos(-1.L)) * (x + 0.044715L * x * x * x)); }},
    {"swish", [](L x) { return x * sigmoid(x); }},
    {"hardswish", [](L x) { return x * hardsigmoid(x); }},
    {"selu", [](L x) { return 1.0507009873554805L * (x > 0 ? x : 1.6732632423543773L * std::expm1(x)); }},
    {"celu", elu},
    {"softplus", softplus},
    {"softsign", [](L x) { return x / (1 + std::abs(x)); }},
    {"logsigmoid", [](L x) { return -softplus(-x); }},
    {"logcosh", [](L x) { return std::log1p(2 * std::sinh(x / 2) * std::sinh(x / 2)); }},
    {"mish", [](L x) { return x * std::tanh(softplus(x)); }},
    {"tanhshrink", tanhshrink},
    {"softshrink", [](L x) { return std::copysign(std::max(std::abs(x) - 0.5L, 0.L), x); }},
    {"trelu", [](L x) { return x > 1 ? x : 0; }},
    {"lisht", [](L x) { return x * std::tanh(x); }},
    {"tanh_fast", [](L x) { return std::tanh(x); }},
    {"sigmoid_fast", sigmoid},
};

/// What docs/nn.md promises.
template <class T>
L allowed_error(std::string_view name, L x, L value) {
  using Limits = std::numeric_limits<T>;
  const auto epsilon = static_cast<L>(static_cast<double>(Limits::epsilon()));
  const L rounding =
      epsilon * std::max(std::abs(value), static_cast<L>(static_cast<double>(Limits::min())) * (1 + std::abs(x)));
  if (name.ends_with("_fast")) return 1e-6L + (sizeof(T) == 2 ? rounding : 0);
  if (sizeof(T) == 2) return rounding;
  if (name == "rrelu") return 2e-7L * std::abs(value);  // its slope is a float
  return (name == "gelu" && x < 0 ? 6 - x * (4 + x * x / 5) : 6) * rounding;
}

}  // namespace

TEMPLATE_TEST_CASE("activations are accurate from 0 to 100 on both sides", "", float, double, ik::half) {
  using T = TestType;
  const ik::UseDevice use(ik::device("reference"));
  std::vector<T> points{T(0), T(100), T(-100)};
  for (int k = 0; k < 2000; ++k) {
    const double size = k < 500 ? std::exp2(-k / 17.0) : (k - 500) * (k - 500) / 22400.0;
    points.insert(points.end(), {T(size), T(-size)});
  }
  REQUIRE(ik::nn::activations.size() == formulas.size());
  for (const ik::nn::Activation& activation : ik::nn::activations) {
    const std::vector<T> got = activation(ik::array(points)).to_vector();
    int wrong = 0;
    for (size_t k = 0; k < points.size(); ++k) {
      const L x = static_cast<double>(points[k]);
      const L expected = formulas.at(activation.name())(x);
      if (std::abs(static_cast<double>(got[k]) - expected) <= allowed_error<T>(activation.name(), x, expected))
        continue;
      if (wrong++ == 0)
        UNSCOPED_INFO(activation.name() << " at " << x << " is off by " << static_cast<double>(got[k]) - expected
                                        << " of " << expected);
    }
    CHECK(wrong == 0);

    INFO(activation.name());
    const auto x = ik::array(points);
    const auto exact = ik::derivative(activation, ik::cast<double>(x));
    test::check_close(ik::cast<double>(ik::derivative(activation, x)).eval(), exact.eval(),
                      (sizeof(T) == 2 ? 1 : 8) * static_cast<double>(std::numeric_limits<T>::epsilon()));
  }
}

TEST_CASE("their first and second derivatives agree with finite differences, at 0 too if they are smooth there") {
  const ik::UseDevice use(ik::device("reference"));
  for (const ik::nn::Activation& activation : ik::nn::activations) {
    const std::string_view name = activation.name();
    INFO(name);
    std::vector<double> points{-100, -25, -7, -2.5, -1.01, -0.7, -1e-3, 1e-3, 0.4, 0.99, 1.3, 4, 8, 19, 21, 100};
    const bool is_smooth = !name.ends_with("relu") && !name.ends_with("elu") && name != "relu6" && name != "softsign";
    if (is_smooth || name == "gelu") points.push_back(0);
    test::check_slope(activation, ik::array(points));
    test::check_slope([&](const auto& v) { return ik::derivative(activation, v); }, ik::array(points));
  }
}

TEST_CASE("NaN goes through each, and no number or infinity becomes one") {
  const ik::UseDevice use(ik::device("reference"));
  const auto x = ik::array<float>({NAN, INFINITY, -INFINITY, 3e38F, -3e38F});
  for (const ik::nn::Activation& activation : ik::nn::activations) {
    INFO(activation.name());
    CHECK(ik::isnan(activation(x)).to_vector() == std::vector{true, false, false, false, false});
    CHECK(ik::all(ik::isfinite(ik::derivative(activation, x.slice(0, 3, 5)))).item());
  }
}

TEST_CASE("rrelu's slope follows its seed, and compiles once") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto x = ik::array<float>({-1});
  std::vector<float> slopes{-ik::nn::rrelu(x).item()};
  const int64_t before = ik::device().stats().compilations;
  for (uint64_t seed = 0; seed < 200; ++seed) slopes.push_back(-ik::nn::seeded_rrelu(seed)(x).item());
  CHECK(ik::device().stats().compilations == before);
  CHECK(slopes[0] == slopes[1]);
  const auto [least, most] = std::ranges::minmax(slopes);
  CHECK((least >= 0.125 && least < 0.135));
  CHECK((most > 0.32 && most < 1. / 3));
}

}  // namespace activations_tests
