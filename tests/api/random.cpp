#include <algorithm>
#include <cmath>

#include "tests/support.hpp"

namespace random_tests {

namespace {

constexpr int count = 1 << 18;

/// Kolmogorov and Smirnov's statistic, which a true sample keeps below 1.95 in 999 cases of 1000.
template <class T, class Distribution>
double distance(std::vector<T> values, Distribution cumulative) {
  std::ranges::sort(values);
  double worst = 0;
  for (size_t k = 0; k < values.size(); ++k)
    worst = std::max(worst, std::abs(cumulative(values[k]) - (static_cast<double>(k) + 0.5) / count));
  return worst * std::sqrt(count);
}

template <class T>
void check_distributions() {
  const std::vector<T> uniform = ik::random::uniform<T>(count, 42).to_vector();
  const std::vector<T> normal = ik::random::normal<T>(count, 42).to_vector();
  CHECK(distance(uniform, [](double x) { return x; }) < 1.95);
  CHECK(distance(normal, [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }) < 1.95);
  // With one seed, neither a normal number nor its square follows a uniform one of its block.
  for (const size_t other : {0U, 1U, 2U, 3U}) {
    std::array<double, 2> sums{};
    for (size_t k = 0; k < count; ++k) {
      sums[0] += (uniform[k ^ other] - 0.5) * normal[k];
      sums[1] += (uniform[k ^ other] - 0.5) * normal[k] * normal[k];
    }
    CHECK(std::max(std::abs(sums[0]), std::abs(sums[1])) < 2 * std::sqrt(count));
  }
  for (const size_t lag : {1U, 2U, 3U, 4U}) {
    double products = 0;
    for (size_t k = lag; k < count; ++k) products += normal[k] * normal[k - lag];
    CHECK(std::abs(products) < 4 * std::sqrt(count));
  }
}

}  // namespace

TEST_CASE("uniform and normal have their distributions") {
  const ik::UseDevice use(ik::device("cpu"));
  check_distributions<float>();
  check_distributions<double>();
  for (const ik::bfloat16 value : ik::random::uniform<ik::bfloat16>(4096, 1).to_vector())
    REQUIRE((value >= 0 && value < 1));
}

TEST_CASE("a number depends on its seed, stream and index, and not on the shape") {
  ON_EVERY_DEVICE();
  const std::vector<float> flat = ik::random::uniform<float>(30, 5).to_vector();
  CHECK(ik::random::uniform<float>({3, 2, 5}, 5).to_vector() == flat);
  CHECK(ik::random::uniform<float>(30, 5 + (uint64_t{1} << 32)).to_vector() != flat);

  const auto out = ik::empty<float>(2);
  ik::launch(2, [&](const ik::Index& i) { out[i] = ik::random::uniform_at<float>(5, 29, i); });
  CHECK(out.to_vector()[0] == flat[29]);
  CHECK(out.to_vector()[1] != flat[29]);
}

}  // namespace random_tests
