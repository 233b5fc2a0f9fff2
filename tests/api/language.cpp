// What C++ written with Val means.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <functional>
#include <sstream>

#include "tests/support.hpp"

namespace language_tests {

namespace {

using Ints = std::vector<int64_t>;

template <class A, class B, class T>
constexpr bool sums_to = std::is_same_v<decltype(std::declval<A>() + std::declval<B>()), ik::Val<T>>;
template <class A, class B>
concept Adds = requires(A a, B b) {
  a + b;
};

static_assert(sums_to<ik::Val<int8_t>, ik::Val<int8_t>, int8_t>);
static_assert(sums_to<ik::Val<uint8_t>, ik::Val<int16_t>, int16_t>);
static_assert(sums_to<ik::Val<float>, ik::Val<double>, double>);
static_assert(sums_to<ik::Index, ik::Val<uint32_t>, int64_t>);
static_assert(sums_to<double, ik::Val<float>, float>);
static_assert(sums_to<ik::Val<float>, int64_t, float>);
static_assert(sums_to<ik::Val<uint8_t>, int, uint8_t>);
static_assert(sums_to<ik::Val<int32_t>, size_t, int64_t>);
static_assert(sums_to<ik::Val<uint32_t>, size_t, uint64_t>);
static_assert(sums_to<ik::Val<float>, decltype(ik::param(1)), float>);
static_assert(!Adds<ik::Val<int32_t>, ik::Val<uint32_t>>);
static_assert(!Adds<ik::Val<float>, ik::Val<int8_t>>);
static_assert(!Adds<ik::Int, float>);
static_assert(!Adds<ik::Val<bool>, ik::Val<bool>>);
static_assert(std::is_convertible_v<ik::Val<float>, ik::Val<double>>);
static_assert(!std::is_convertible_v<ik::Val<double>, ik::Val<float>>);
static_assert(!std::is_assignable_v<ik::Val<int32_t>&, ik::Index>);
static_assert(std::is_same_v<decltype(ik::select(true, 1.0F, 2.0F)), ik::Val<float>>);
static_assert(std::is_same_v<decltype(std::declval<ik::Val<uint32_t>>() << ik::Int()), ik::Val<uint32_t>>);
static_assert(std::is_same_v<decltype(ik::fma(2.0, 3, ik::Val<float>())), ik::Val<float>>);

/// Runs one item on `values`, and returns them afterwards.
Ints after(const Ints& values, const std::function<void(const ik::Array<int64_t>&)>& body) {
  const auto a = ik::array(values);
  ik::launch({}, [&](const ik::Index&) { body(a); });
  return a.to_vector();
}

}  // namespace

TEST_CASE("a copy of an element reads now, and a reference aliases") {
  ON_EVERY_DEVICE();
  const auto body = [](const auto& a) {
    ik::Int k = 0;
    auto copy = a[k];
    auto& alias = a[k];
    k += 1;  // the element was fixed before
    a[0] = 10;
    alias += 1;
    copy += 2;
    a[k] = alias;
    a[2] = copy;
    std::swap(a[3], a[4]);
  };
  CHECK(after({1, 0, 0, 3, 4}, body) == Ints{11, 11, 3, 4, 3});
}

TEST_CASE("a Val is a value: it starts at zero, and copies and moves leave the source alone") {
  ON_EVERY_DEVICE();
  const auto body = [](const auto& a) {
    std::vector<ik::Int> values(2);
    ik::Int source = a[0];
    ik::Int moved = std::move(source);  // NOLINT(performance-move-const-arg)
    a[1] = moved++;
    for (const ik::Int k : ik::range(source)) {  // NOLINT(bugprone-use-after-move)
      source -= 1;                               // the bound was read before
      std::swap(values[0], values[1]);
      values[0] += k;
    }
    a[0] = source;
    a[2] = --moved * 100 + values[0] * 10 + values[1];
  };
  CHECK(after({4, 0, 0}, body) == Ints{0, 4, 442});
}

TEST_CASE("host containers, virtual calls and std::function run while tracing") {
  ON_EVERY_DEVICE();
  const std::vector<std::function<ik::Int(ik::Int)>> steps{[](const ik::Int& v) { return v + 3; },
                                                           [](const ik::Int& v) { return v * v; }};
  const auto body = [&](const auto& a) {
    for (const auto& step : steps) a[0] = step(a[0]);
  };
  CHECK(after({2}, body) == Ints{25});
}

TEST_CASE("unqualified calls find isokern's functions, also beside std's") {
  ON_EVERY_DEVICE();
  const auto out = ik::empty<float>(2);
  ik::launch(2, [&](const ik::Index& i) {
    using std::max;
    using std::min;
    using std::sqrt;
    const ik::Val<float> x = ik::cast<float>(max(i, i) + min(i, 5)) * 8;
    out[i] = sqrt(max(x, x)) + min(x, 1.0F) + exp(x * 0);
  });
  CHECK(out.to_vector() == std::vector<float>{1, 6});
}

TEST_CASE("coordinates can be edited, and given from the host") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int64_t>(0, 6).reshape({2, 3});
  const auto out = ik::empty_like(a);
  ik::launch(a.shape(), [&](const ik::Index& i) {
    ik::Coords next = i.coords();
    next[-1] = (next[-1] + 1) % 3;
    ik::if_(i == 0, [&] { next = {1, 1}; });
    out(i[0], i[-1]) = a(next) * 100 + a(std::vector<int>{1, 2}) * 10 + a(ik::Coords(i.rank())) + a(0, size_t{1});
  });
  CHECK(out.to_vector() == Ints{451, 251, 51, 451, 551, 351});
}

TEST_CASE("a captured value is never stale") {
  ON_EVERY_DEVICE();
  const auto out = ik::empty<int64_t>({});
  for (const int64_t n : {5L, 5L, 6L, 0L, 1L << 40, -7L, 5L}) {
    const bool odd = n % 2 != 0;
    ik::launch({}, [&](const ik::Index& i) { out[i] = ik::select(odd, (i + 100) / n, n); });
    CHECK(out.item() == (odd ? 100 / n : n));
  }
}

TEST_CASE("results ignore the host's rounding mode") {
  ON_EVERY_DEVICE();
  const auto out = ik::array(std::vector<float>{1, 1});
  std::fesetround(FE_UPWARD);
  ik::launch({}, [&](const ik::Index&) {
    out[0] += 0x1p-30F;
    out[1] = 1 + 0x1p-40;
  });
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(mode == FE_UPWARD);
  CHECK(out.to_vector() == std::vector<float>{1, 1});
}

TEST_CASE("any text can name a kernel") {
  ON_EVERY_DEVICE();
  const auto out = ik::zeros<int32_t>({});
  const auto body = [&](const ik::Index& i) { out[i] += 1; };
  for (const std::string& name : {std::string("float"), std::string("a\"b */\n\xc3\xa9"), std::string(999, 'x')}) {
    ik::launch({}, body, {.name = name});
  }
  CHECK(out.item() == 3);
}

namespace own {

int sqrt(const ik::Int& /*x*/) { return 1; }
int exp(const ik::Val<int64_t>& /*x*/, int /*base*/) { return 2; }
int max(const auto& /*x*/) { return 3; }
int width(double /*x*/) { return 4; }
int width(const ik::Val<double>& /*x*/) { return 5; }
std::ostream& operator<<(std::ostream& out, const ik::Int& /*x*/) { return out << "an Int"; }

template <class X>
concept HasLog = requires(X x) {
  ik::log(x);
};
static_assert(HasLog<ik::Val<float>> && !HasLog<ik::Int>);
static_assert(!std::is_constructible_v<float, ik::Val<float>> && !std::is_constructible_v<bool, ik::Array<bool>>);

TEST_CASE("the overloads that explain a mistake take no call from a valid program") {
  const auto a = ik::ones<float>(1);
  CHECK(max(a) == 3);
  ik::launch(1, [&](const ik::Index& i) {
    CHECK(sqrt(i) == 1);
    CHECK(exp(i, 2) == 2);
    CHECK(width(a[i]) == 5);
    std::ostringstream text;
    text << i;
    CHECK(text.str() == "an Int");
    a[i] = a.size() > 1 ? a[i] : 2.0F;
  });
  CHECK(a.item() == 2);
  CHECK(width(1.0) == 4);
}

}  // namespace own

}  // namespace language_tests
