// `reference` runs the same definition of exp, so its accuracy is judged against the host's wider arithmetic.
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "tests/support.hpp"

namespace {

template <class T>
std::vector<T> on_device(const std::vector<T>& inputs) {
  const auto x = ik::array(inputs, ik::device("cpu"));
  ik::launch(x.shape(), [&](const ik::Index& i) { x[i] = ik::exp(x[i]); });
  return x.to_vector();
}

template <class T, class Wider>
double worst_ulps(const std::vector<T>& inputs) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> outputs = on_device(inputs);
  double worst = 0;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Wider exact = std::exp(Wider{inputs[k]});
    if (std::isinf(static_cast<T>(exact)) && outputs[k] == Limits::infinity()) continue;
    const int exponent = exact < Limits::min() ? Limits::min_exponent - 1 : std::ilogb(exact);
    const auto ulps = static_cast<double>(std::ldexp(std::abs(outputs[k] - exact), Limits::digits - 1 - exponent));
    worst = std::isnan(ulps) ? INFINITY : std::max(worst, ulps);
  }
  return worst;
}

template <class T>
std::vector<T> seeded_inputs(T reach, int count) {
  std::mt19937_64 random(7);
  std::vector<T> inputs;
  for (int k = 0; k < count; ++k) {
    const T uniform = static_cast<T>(static_cast<int64_t>(random())) * T{0x1p-63};
    inputs.push_back(k % 2 == 0 ? reach * uniform : std::ldexp(uniform, 2 - k % 40));
  }
  return inputs;
}

template <class T>
void check_special_values() {
  using Limits = std::numeric_limits<T>;
  const T infinity = Limits::infinity();
  CHECK(on_device<T>({0, -T{0}, infinity, -infinity, Limits::max(), Limits::lowest(), Limits::denorm_min()}) ==
        std::vector<T>{1, 1, infinity, 0, infinity, 0, 1});
  CHECK(std::isnan(on_device<T>({Limits::quiet_NaN()})[0]));
  CHECK(on_device<T>({std::log(Limits::denorm_min())})[0] == Limits::denorm_min());
}

}  // namespace

TEST_CASE("exp of special values") {
  check_special_values<float>();
  check_special_values<double>();
}

TEST_CASE("exp is within 1 ulp on a seeded sample") {
  CHECK(worst_ulps<float, double>(seeded_inputs<float>(110, 1000000)) < 1);
  CHECK(worst_ulps<double, long double>(seeded_inputs<double>(750, 1000000)) < 1);
}

TEST_CASE("exp is within 1 ulp on every float, and on 10^8 doubles", "[.slow]") {
  double worst = 0;
  for (uint64_t first = 0; first >> 32 == 0; first += 1 << 22) {
    std::vector<float> inputs;
    for (uint64_t bits = first; bits < first + (1 << 22); ++bits) {
      const auto x = std::bit_cast<float>(static_cast<uint32_t>(bits));
      if (!std::isnan(x)) inputs.push_back(x);
    }
    worst = std::max(worst, worst_ulps<float, double>(inputs));
  }
  CHECK(worst < 1);
  CHECK(worst_ulps<double, long double>(seeded_inputs<double>(750, 100000000)) < 1);
}
