// half and bfloat16, against exact arithmetic in long double.
#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support.hpp"

namespace halves_tests {

namespace {

static_assert(std::is_same_v<decltype(ik::Val<ik::half>() * 0.5), ik::Val<ik::half>>);
static_assert(std::is_same_v<decltype(ik::Val<ik::bfloat16>() + ik::Val<float>()), ik::Val<float>>);
static_assert(!std::is_convertible_v<ik::Val<ik::half>, ik::Val<ik::bfloat16>>);
static_assert(!std::is_convertible_v<ik::Val<float>, ik::Val<ik::half>>);

/// The nearest H to `x + nudge`, where the nudge is far too small to pass anything but a tie.
template <class H>
float nearest(long double x, long double nudge = 0) {
  using Limits = std::numeric_limits<H>;
  if (x == 0 || !std::isfinite(x)) return static_cast<float>(x);
  const int place = std::max(std::ilogb(x) + 1, Limits::min_exponent) - Limits::digits;
  const long double units = std::ldexp(x, -place);
  const bool nudged_tie = nudge != 0 && units - std::floor(units) == 0.5;
  const long double rounded =
      std::ldexp(nudged_tie ? units + std::copysign(0.5L, nudge) : std::nearbyint(units), place);
  return std::copysign(std::abs(rounded) > Limits::max() ? INFINITY : static_cast<float>(rounded),
                       static_cast<float>(x));
}

template <class H>
int64_t count_wrong(const ik::Array<H>& got, const std::vector<float>& expected) {
  int64_t wrong = 0;
  const std::vector<H> values = got.to_vector();
  for (size_t k = 0; k < values.size(); ++k) {
    const float value = values[k];
    wrong += std::bit_cast<uint32_t>(value) != std::bit_cast<uint32_t>(expected[k]) &&
                     !(std::isnan(value) && std::isnan(expected[k]))
                 ? 1
                 : 0;
  }
  return wrong;
}

template <class H>
void check_arithmetic() {
  constexpr size_t count = 1 << 19;
  std::mt19937_64 random(7);
  std::array<std::vector<H>, 3> in;
  std::array<std::vector<float>, 5> expected;
  for (size_t k = 0; k < count; ++k) {
    const uint64_t bits = random();
    for (size_t n = 0; n < 3; ++n) in[n].push_back(H::from_bits(static_cast<uint16_t>(n == 0 ? k : bits >> (16 * n))));
    const long double a = in[0][k];
    const long double b = in[1][k];
    const long double c = in[2][k];
    const long double sum = a * b + c;
    const long double lost = std::abs(c) > std::abs(a * b) ? (c - sum) + a * b : (a * b - sum) + c;
    const std::array results{nearest<H>(a + b), nearest<H>(a * b), nearest<H>(a / b), nearest<H>(std::sqrt(a)),
                             nearest<H>(sum, lost)};
    for (size_t n = 0; n < results.size(); ++n) expected[n].push_back(results[n]);
  }
  const std::array arrays{ik::array(in[0]), ik::array(in[1]), ik::array(in[2])};
  const auto out = ik::empty<H>({5, count});
  const auto round_trip = ik::empty<uint16_t>(count);
  ik::launch(count, [&](const ik::Index& i) {
    const ik::Val<H> a = arrays[0][i];
    const ik::Val<H> b = arrays[1][i];
    const std::array results{a + b, a * b, a / b, sqrt(a), fma(a, b, arrays[2][i])};
    for (size_t n = 0; n < results.size(); ++n) out(n, i) = results[n];
    round_trip[i] = ik::bit_cast<uint16_t>(a) ^ ik::cast<uint16_t>(i);
  });
  for (size_t n = 0; n < expected.size(); ++n) {
    INFO("operation " << n);
    CHECK(count_wrong(out.at(0, static_cast<int64_t>(n)), expected[n]) == 0);
  }
  CHECK(std::ranges::count(round_trip.to_vector(), 0) == count);
}

/// Around every tie, by so little that a conversion by way of float would see the tie itself.
template <class H, class From>
void check_conversion() {
  std::vector<From> values{std::numeric_limits<From>::max(), std::numeric_limits<From>::lowest()};
  for (uint16_t bits = 0; bits < std::numeric_limits<H>::infinity().bits(); ++bits) {
    const double tie = (double{H::from_bits(bits)} + H::from_bits(static_cast<uint16_t>(bits + 1))) / 2;
    if constexpr (std::is_integral_v<From>) {
      if (tie >= static_cast<double>(std::numeric_limits<From>::max())) break;
      const auto x = static_cast<From>(tie);
      values.insert(values.end(), {x, From(x + 1), From(x - 1), From(0 - x - 1)});
    } else {
      const auto x = static_cast<From>(tie);
      values.insert(values.end(), {x, -x, std::nextafter(x, From{0}), -std::nextafter(x, 2 * x)});
    }
  }
  std::vector<float> expected(values.size());
  std::ranges::transform(values, expected.begin(), [](From x) { return nearest<H>(x); });
  const auto in = ik::array(values);
  const auto out = ik::empty<H>(in.shape());
  ik::launch(in.shape(), [&](const ik::Index& i) { out[i] = ik::cast<H>(in[i]); });
  CHECK(count_wrong(out, expected) == 0);
  CHECK(count_wrong(ik::array(std::vector<H>(values.begin(), values.end())), expected) == 0);
}

template <class H>
void check_conversions() {
  check_conversion<H, float>();
  check_conversion<H, double>();
  check_conversion<H, int32_t>();
  check_conversion<H, uint32_t>();
  check_conversion<H, int64_t>();
  check_conversion<H, uint64_t>();
}

}  // namespace

TEST_CASE("16-bit arithmetic rounds once") {
  const ik::UseDevice use(ik::device("cpu"));
  check_arithmetic<ik::half>();
  check_arithmetic<ik::bfloat16>();
}

TEST_CASE("conversions to 16-bit floats round once, in kernels and on the host") {
  const ik::UseDevice use(ik::device("cpu"));
  check_conversions<ik::half>();
  check_conversions<ik::bfloat16>();
}

TEST_CASE("a host number is rounded to half first, and so is each result") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<ik::half>(2046, 2049);
  ik::launch(3, [&](const ik::Index& i) { a[i] = (a[i] + 1.0001) - nextafter(a[i], 0); });
  CHECK(count_wrong(a, {2, 2, 1}) == 0);
}

}  // namespace halves_tests
