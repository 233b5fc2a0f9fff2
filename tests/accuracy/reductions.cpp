// MPFR judges the reductions, scans and products, and their gradients, by the bounds in docs/algorithms.md.
#include <algorithm>
#include <bit>
#include <random>

#include "tests/accuracy/exact.hpp"

namespace reductions_tests {

using accuracy::Exact;
using accuracy::greatest;
using accuracy::least;
using accuracy::unit_roundoff;
using Exacts = std::vector<Exact>;

namespace {

constexpr int kinds = 6;

/// Draws values of one kind. Their binary exponents cover T's range, times `share`.
template <class T>
std::vector<T> drawn(std::mt19937_64& random, int64_t count, int kind, double share = 1) {
  using Limits = std::numeric_limits<T>;
  const auto between = [&](double low, double high) {
    return low + (high - low) * std::ldexp(double(random() >> 11), -53);
  };
  const double low = share * (Limits::min_exponent - Limits::digits);
  const double high = share * (Limits::max_exponent - 1.001);
  const uint64_t end = random() % 4;
  const double level = end == 0 ? high : end == 1 ? low + 10 : between(low, high);
  std::vector<T> values;
  for (int64_t k = 0; k < count; ++k) {
    const double sign = random() % 2 == 0 ? 1 : -1;
    const double near = std::exp2(level) * 1.3 * (1 + 2 * unit_roundoff<T> * double(random() % 8));
    const std::array of_kind{sign * std::exp2(between(low, high)),         // the whole range
                             sign * std::exp2(level) * between(0, 2),      // one size
                             std::exp2(level) * between(0, 2),             // one size and one sign
                             near,                                         // far from 0, and a few steps apart
                             k == 0 ? near : near * between(0, 1) / 1000,  // the first far from the others
                             std::exp2(level) * 1.7};                      // all equal
    values.push_back(static_cast<T>(std::clamp(of_kind[size_t(kind)], -greatest<T>, greatest<T>)));
  }
  return values;
}

template <class T>
Exacts exactly(const std::vector<T>& values) {
  Exacts all;
  all.reserve(values.size());
  for (const T value : values) all.emplace_back(static_cast<double>(value));
  return all;
}

template <class Term>
Exact sum_of(size_t count, const Term& term) {
  Exact sum;
  for (size_t k = 0; k < count; ++k) sum = sum + term(k);
  return sum;
}

double levels_of(size_t count) { return double(std::bit_width(count - 1)); }

template <class T>
void check(const char* name, T got, const Exact& right, const Exact& bound) {
  if (accuracy::is_within(got, right, bound)) return;
  FAIL_CHECK(name << " is " << double(got) << ", not " << right.rounded() << "; the error is "
                  << ((right - double(got)) / bound).rounded() << " times its bound");
}

/// Checks some of the elements. `right_and_bound(k)` gives a pair.
template <class T, class Judge>
void check_each(const char* name, const ik::Array<T>& got, const Judge& right_and_bound) {
  const std::vector<T> values = got.to_vector();
  REQUIRE(!values.empty());
  for (size_t k = 0; k < values.size(); k += values.size() / 50 + 1) {
    const auto [right, bound] = right_and_bound(k);
    check(name, values[k], right, bound);
  }
}

/// Sums, and statistics with their gradients. `weight` is the gradient that reaches each.
template <class T>
void check_reductions(const std::vector<T>& values, double weight) {
  using Wide = ik::detail::SumOf<T>;
  const double u = unit_roundoff<Wide>;
  const size_t count = values.size();
  const auto n = static_cast<double>(count);
  const double levels = levels_of(count);
  const Exacts x = exactly(values);
  const ik::Array<T> a = ik::array(values);
  const auto gradient = [&](const auto& function) {
    return ik::grad([&](const ik::Array<T>& v) { return function(v) * weight; }, a);
  };
  const auto to_type = [](const Exact& right) { return abs(right) * (std::is_same_v<T, Wide> ? 0 : unit_roundoff<T>); };

  const Exact total = sum_of(count, [&](size_t k) { return x[k]; });
  const Exact size = sum_of(count, [&](size_t k) { return abs(x[k]); });
  if (size <= greatest<Wide> / 2) {
    check("sum", ik::sum(a).item(), total, size * levels * u);
    const std::vector<Wide> sums = ik::cumsum(a).to_vector();
    Exact prefix;
    Exact prefix_size;
    for (size_t k = 0; k < count; ++k) {
      prefix = prefix + x[k];
      prefix_size = prefix_size + abs(x[k]);
      if (k % (count / 50 + 1) == 0) check("cumsum", sums[k], prefix, prefix_size * 15 * std::ceil(levels / 4) * u);
    }
  }

  const Exact mean = total / n;
  check("mean", ik::mean(a).item(), mean, abs(mean) * u + size / n * (levels + 2) * (levels + 2) * u * u);
  check_each("the gradient of mean", gradient([](const auto& v) { return ik::mean(v); }),
             [&](size_t) { return std::pair(Exact(weight) / n, Exact(weight) / n * 2 * u + to_type(weight / n)); });

  const Exact norm = sqrt(sum_of(count, [&](size_t k) { return x[k] * x[k]; }));
  check("norm", ik::norm(a).item(), norm, norm * (levels / 2 + 2) * u);
  if (norm.rounded() > 0) {
    check_each("the gradient of norm", gradient([](const auto& v) { return ik::norm(v); }), [&](size_t k) {
      const Exact right = x[k] / norm * weight;
      return std::pair(right, abs(right) * (levels / 2 + 4) * u + to_type(right));
    });
  }

  if (count == 1) return;
  const Exact variance = sum_of(count, [&](size_t k) { return (x[k] - mean) * (x[k] - mean); }) / (n - 1);
  const bool varies = std::ranges::count(values, values[0]) < std::ssize(values);
  const Exact deviation = varies ? sqrt(variance) : 0;
  const double spread_bound = (levels + 8) * u;
  check("var", ik::var(a, ik::ddof(1)).item(), deviation * deviation, variance * 2 * spread_bound);
  check("stddev", ik::stddev(a, ik::ddof(1)).item(), deviation, deviation * spread_bound);
  const auto by_deviation = [&](const Exact& factor) {
    return [&, factor](size_t k) {
      const Exact right = varies ? (x[k] - mean) * factor : 0;
      return std::pair(right, (abs(right) + deviation * abs(factor)) * 2 * spread_bound + to_type(right));
    };
  };
  check_each("the gradient of var", gradient([](const auto& v) { return ik::var(v, ik::ddof(1)); }),
             by_deviation(Exact(weight) * 2 / (n - 1)));
  check_each("the gradient of stddev", gradient([](const auto& v) { return ik::stddev(v, ik::ddof(1)); }),
             by_deviation(varies ? Exact(weight) / (n - 1) / deviation : 0));
}

template <class T>
void check_extremes(const std::vector<T>& values) {
  const auto below = [](T a, T b) { return a < b || (a == b && std::signbit(double(a)) && !std::signbit(double(b))); };
  const auto top = std::ranges::max_element(values, below);
  const auto bottom = std::ranges::min_element(values, below);
  const ik::Array<T> a = ik::array(values);
  CHECK(ik::argmax(a).item() == top - values.begin());
  CHECK(ik::argmin(a).item() == bottom - values.begin());
  CHECK(double(ik::amax(a).item()) == double(*top));
}

/// Pairs each large factor with a small one, far apart, so that the product is in range and its parts are not.
template <class T>
void check_product(std::vector<T> values, double weight) {
  using Wide = ik::detail::SumOf<T>;
  const size_t count = values.size();
  for (T& value : values) value = value == 0 ? T(1) : value;
  Exact product = 1;
  for (size_t k = 0; k < count; ++k) {
    if (k >= count - count / 2) {
      const Exact wanted = k + 1 < count ? 1 / Exact(double(values[count - 1 - k])) : 1 / product;
      values[k] = static_cast<T>(std::clamp(std::abs(wanted.rounded()), least<T>, greatest<T>));
    }
    product = product * double(values[k]);
  }
  if (!product.is_number()) return;
  const double bound = double(count) * unit_roundoff<Wide>;
  const ik::Array<T> a = ik::array(values);
  check("prod", ik::prod(a).item(), product, abs(product) * bound);
  check_each("the gradient of prod", ik::grad([&](const ik::Array<T>& v) { return ik::prod(v) * weight; }, a),
             [&](size_t k) {
               const Exact right = product / double(values[k]) * weight;
               return std::pair(right, abs(right) * (bound + 2 * unit_roundoff<T>));
             });
}

/// The same sum of products by each operation that has one, and as a gradient.
template <class T>
void check_sums_of_products(const std::vector<T>& left, const std::vector<T>& right) {
  using Wide = ik::detail::SumOf<T>;
  const size_t count = left.size();
  const auto k = static_cast<int64_t>(count);
  const auto term = [&](size_t j) { return Exact(double(left[j])) * double(right[j]); };
  const Exact total = sum_of(count, term);
  const Exact size = sum_of(count, [&](size_t j) { return abs(term(j)); });
  if (!(size <= greatest<Wide> / 2)) return;
  const Exact underflow = Exact(least<Wide>) * double(count);
  const ik::Array<T> a = ik::array(left);
  const ik::Array<T> b = ik::array(right);
  check("dot", ik::dot(a, b).item(), total, size * (levels_of(count) + 1) * unit_roundoff<Wide> + underflow);

  const Exact bound = size * (std::min(double(count), 1024.0) + levels_of(count)) * unit_roundoff<Wide> + underflow +
                      abs(total) * unit_roundoff<T>;
  const auto check_all = [&](const char* name, const ik::Array<T>& got) {
    check_each(name, got, [&](size_t) { return std::pair(total, bound); });
  };
  check_all("matmul of vectors", ik::matmul(a, b));
  check_all("matmul", ik::matmul(a.broadcast_to({2, k}), b.broadcast_to({2, k}).transpose()));
  check_all("Dense", ik::nn::Dense<T>{a.reshape({1, k})}(b.reshape({1, k})));
  check_all("conv2d", ik::nn::conv2d(a.reshape({1, k, 1, 1}), b.reshape({1, k, 1, 1}), {}));
  const auto check_gradient = [&](const char* name, const ik::Shape& shape, const auto& function) {
    check_all(name,
              ik::grad([&](const ik::Array<T>& w) { return ik::dot(function(w).reshape(k), b); }, ik::ones<T>(shape)));
  };
  check_gradient("the gradient of matmul", {1, 1}, [&](const auto& w) { return ik::matmul(a.reshape({k, 1}), w); });
  check_gradient("the gradient of conv2d by its input", {1, 1, 1, 1}, [&](const auto& w) {
    return ik::nn::conv2d(w, a.reshape({k, 1, 1, 1}), {});
  });
  check_gradient("the gradient of conv2d by its filters", {1, 1, 1, 1}, [&](const auto& w) {
    return ik::nn::conv2d(a.reshape({k, 1, 1, 1}), w, {});
  });
}

template <class T>
void check_all_of(uint64_t seed, int64_t count, int kind) {
  INFO("seed " << seed << ", " << count << " values of kind " << kind);
  std::mt19937_64 random(seed);
  const double weight = std::ldexp(1.25, ik::detail::Half<T> ? 0 : int(random() % 161) - 80);
  const std::vector<T> values = drawn<T>(random, count, kind);
  check_reductions(values, weight);
  check_extremes(values);
  check_product(values, weight);
  const std::vector<T> left = drawn<T>(random, count, kind, 0.45);
  check_sums_of_products(left, drawn<T>(random, count, kind, 0.45));
}

uint64_t rounds() {
  const char* const setting = std::getenv("ISOKERN_TEST_ROUNDS");
  return setting != nullptr ? std::stoull(setting) : 60;
}

}  // namespace

TEMPLATE_TEST_CASE("short inputs from the whole range keep their bounds", "", float, double, ik::half, ik::bfloat16) {
  const ik::UseDevice use(ik::device("reference"));
  constexpr std::array lengths{1, 2, 3, 16, 17, 61, 300};
  for (uint64_t seed = 0; seed < rounds(); ++seed)
    check_all_of<TestType>(seed, lengths[seed % lengths.size()], int(seed % kinds));
}

TEST_CASE("long inputs keep their bounds") {
  for (uint64_t seed = 0; seed < rounds() / 10; ++seed) check_all_of<float>(seed, 300'001, int(seed % kinds));
}

TEMPLATE_TEST_CASE("the statistics of integers are right at every size and distance from 0", "", int8_t, int32_t,
                   uint32_t, int64_t, uint64_t) {
  const ik::UseDevice use(ik::device("reference"));
  CHECK(ik::var(ik::array<TestType>({1, 2, 3, 6})).item() == 3.5);
  for (uint64_t seed = 0; seed < rounds(); ++seed) {
    std::mt19937_64 random(seed);
    const uint64_t centre = seed % 3 == 0 ? 0 : random() >> (random() % 64);
    const uint64_t spread_bits = seed % 2 == 0 ? 1 + random() % 12 : 1 + random() % 64;
    std::vector<TestType> values(std::array<size_t, 4>{2, 17, 61, 700}[seed / 6 % 4]);
    Exacts x;
    for (TestType& value : values) {
      value = static_cast<TestType>(centre + (random() >> (64 - spread_bits)) - seed % 5);
      const auto low = static_cast<TestType>(value & 0x7ff);
      x.push_back(Exact(double(value - low)) + double(low));
    }
    INFO("seed " << seed);
    const size_t count = values.size();
    const Exact mean = sum_of(count, [&](size_t k) { return x[k]; }) / double(count);
    const Exact variance = sum_of(count, [&](size_t k) { return (x[k] - mean) * (x[k] - mean); }) / double(count);
    const Exact norm = sqrt(sum_of(count, [&](size_t k) { return x[k] * x[k]; }));
    const ik::Array<TestType> a = ik::array(values);
    const double u = unit_roundoff<double>;
    const Exact bound = (sqrt(variance) + abs(mean) * u) * (levels_of(count) + 8) * u;
    check("mean", ik::mean(a).item(), mean, abs(mean) * 2 * u);
    check("var", ik::var(a).item(), variance, sqrt(variance) * 2 * bound);
    check("stddev", ik::stddev(a).item(), sqrt(variance), bound);
    check("norm", ik::norm(a).item(), norm, norm * (levels_of(count) / 2 + 3) * u);
  }
}

TEST_CASE("the moments of 64-bit integers and of complex numbers do not depend on how far they lie from 0") {
  const ik::UseDevice use(ik::device("reference"));
  const ik::Array<int64_t> times = ik::arange<int64_t>(INT64_MAX - 101, INT64_MAX);
  CHECK(std::abs(ik::var(times).item() - 850) < 1e-12);
  CHECK(std::abs(ik::var(ik::cast<uint64_t>(-times)).item() - 850) < 1e-12);
  CHECK(ik::mean(ik::array<int64_t>({INT64_MAX, 4, -INT64_MAX, 2})).item() == 1.5);

  using Z = std::complex<float>;
  const ik::Array<Z> z = ik::array<Z>({{3e38F, 0x1p-80F}, {3e38F, -0x1p-80F}});
  CHECK(ik::mean(z).item() == Z(3e38F, 0));
  CHECK(ik::stddev(z).item() == 0x1p-80F);
  CHECK(ik::grad([](const auto& v) { return ik::stddev(v); }, z).to_vector() == std::vector<Z>{{0, 0.5F}, {0, -0.5F}});
  CHECK(ik::norm(ik::array<Z>({{0x3p100F, 0}, {0, 0x4p100F}})).item() == 0x5p100F);
  CHECK(ik::prod(ik::array<Z>({{0, 0x1p100F}, {0, 0x1p100F}, {0x1p-120F, 0}})).item() == Z(-0x1p80F, 0));
}

}  // namespace reductions_tests
