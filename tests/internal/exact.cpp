// The corrections for drivers that round loosely, on top of operations that are made to be as bad as is allowed.
#include "core/math/corrections.hpp"

#include "conformance/cases/values.hpp"
#include "tests/support.hpp"

namespace exact_tests {

namespace {

using namespace isokern::math;

/// Moves an ordinary `x` by `ulps`.
template <class T>
ik::Val<T> spoil(const ik::Val<T>& x, const ik::Int& ulps) {
  const ik::Val<bool> ordinary = (abs(x) > 0) & (abs(x) < infinity<T>);
  return select(ordinary, from_bits<T>(to_bits(x) + ik::cast<Bits<T>>(ulps)), x);
}

/// Counts the items of `count` at which `body(i, ulps)` gives two different values.
template <class Body>
int64_t mismatches(int64_t count, int64_t most_ulps, Body body) {
  constexpr int64_t piece = 1 << 24;
  const ik::UseDevice use(ik::device("cpu"));
  const auto wrong = ik::empty<uint8_t>(std::min(count, piece));
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += piece) {
    ik::launch(wrong.shape(), [&](const ik::Index& i) {
      const auto [got, expected] = body(i + ik::param(first), (i % 5 - 2) * (most_ulps / 2));
      wrong[i] = ik::cast<uint8_t>((to_bits(got) != to_bits(expected)) & !(isnan(got) & isnan(expected)));
    });
    total += std::ranges::count(wrong.to_vector(), 1);
  }
  return total;
}

ik::Val<uint64_t> scramble(const ik::Int& i) {
  ik::Val<uint64_t> bits = ik::cast<uint64_t>(i) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 31)) * 0xd6e8feb86659fd93;
  return bits ^ (bits >> 29);
}

template <class T>
auto roots(const ik::Val<T>& x, const ik::Int& ulps) {
  return std::pair{exact_sqrt(x, [&](const ik::Val<T>& y) { return spoil(sqrt(y), ulps); }), sqrt(x)};
}

auto quotients(const ik::Val<float>& a, const ik::Val<float>& b, const ik::Int& ulps) {
  return std::pair{exact_divide(a, b, [&](const auto& x, const auto& y) { return spoil(x / y, ulps); }), a / b};
}

auto sums(const ik::Val<float>& a, const ik::Val<float>& b, const ik::Val<float>& c) {
  return std::pair{exact_fma(a, b, c), fma(a, b, c)};
}

void check_all(int64_t count) {
  CHECK(mismatches(count, 0, [](const ik::Int& i, const ik::Int& /*ulps*/) {
          // A third of the addends cancel the product, and a third are near its last place.
          const ik::Val<uint64_t> bits = scramble(i) & select(i % 2 == 0, ~uint64_t{0}, uint64_t{0xfffff000fffff800});
          const ik::Val<float> a = from_bits<float>(ik::cast<uint32_t>(bits >> 32));
          const ik::Val<float> b = from_bits<float>(ik::cast<uint32_t>(bits));
          const ik::Val<float> any = from_bits<float>(ik::cast<uint32_t>(scramble(~i)));
          return sums(a, b, select(i % 3 == 0, any, select(i % 3 == 1, -a * b, ldexp(a * b, -(i % 50)))));
        }) == 0);
  const int64_t step = (int64_t{1} << 32) / count | 1;
  CHECK(mismatches(count, 64, [&](const ik::Int& i, const ik::Int& ulps) {
          return roots(from_bits<float>(ik::cast<uint32_t>(i * step)), ulps);
        }) == 0);
  CHECK(mismatches(count, 1 << 30, [](const ik::Int& i, const ik::Int& ulps) {
          // Every other input is next to the square of a value halfway between two doubles.
          const ik::Val<double> any = from_bits<double>(scramble(i));
          const ik::Val<double> root = sqrt(abs(any));
          return roots(select(i % 2 == 0, any, root * from_bits<double>(to_bits(root) + 1)), ulps);
        }) == 0);
  CHECK(mismatches(count, 32, [](const ik::Int& i, const ik::Int& ulps) {
          // Every other pair has short significands, for exact quotients and ties among subnormals.
          const ik::Val<uint64_t> bits = scramble(i) & select(i % 2 == 0, ~uint64_t{0}, uint64_t{0xffff0000ffc00000});
          return quotients(from_bits<float>(ik::cast<uint32_t>(bits >> 32)), from_bits<float>(ik::cast<uint32_t>(bits)),
                           ulps);
        }) == 0);
}

}  // namespace

TEST_CASE("corrected sqrt, division and fma are exact at edge values") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto floats = ik::conformance::operand_pairs<float>();
  const auto doubles = ik::conformance::operand_pairs<double>();
  const int64_t count = floats[0].size();
  CHECK(mismatches(count * 27, 0, [&](const ik::Int& i, const ik::Int& /*ulps*/) {
          return sums(floats[0][i / 27], floats[1][i / 27], floats[1][i % 27]);
        }) == 0);
  CHECK(mismatches(count, 32, [&](const ik::Int& i, const ik::Int& ulps) {
          return quotients(floats[0][i], floats[1][i], ulps);
        }) == 0);
  CHECK(mismatches(count, 64, [&](const ik::Int& i, const ik::Int& ulps) { return roots(floats[1][i], ulps); }) == 0);
  CHECK(mismatches(count, 1 << 30, [&](const ik::Int& i, const ik::Int& ulps) { return roots(doubles[1][i], ulps); }) ==
        0);
}

TEST_CASE("corrected sqrt, division and fma are exact on a sample") { check_all(1 << 24); }

TEST_CASE("corrected sqrt, division and fma are exact on 2^32 inputs", "[.slow]") { check_all(int64_t{1} << 32); }

}  // namespace exact_tests
