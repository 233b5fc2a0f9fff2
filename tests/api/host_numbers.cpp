// Host numbers at and past the ends of a float type's range, in operations and in arange.
#include <cfloat>

#include "tests/support.hpp"

namespace host_numbers_tests {

using Floats = std::vector<float>;
using Bools = std::vector<bool>;

TEST_CASE("arithmetic with a number that half cannot hold gives the right result") {
  ON_EVERY_DEVICE();
  const ik::Array<ik::half> h = ik::full<ik::half>(1, ik::half(1000));
  const auto is = [](const auto& got, double right) { return got.item().bits() == ik::half(right).bits(); };
  CHECK(is(h / 100000, 0.01));
  CHECK(is(h * 1e-7, 1e-4));
  CHECK(is(1e7 / h, 1e4));
  CHECK(is(66000 - h, 65000));
  CHECK(is(h + 1e-9, 1000));
  CHECK(is(ik::fma(h, 100, -1e5), 0));
  CHECK(is(ik::clamp(h, -1e9, 1e300), 1000));
  h /= 1e6;
  CHECK(is(h, 1e-3));
}

TEST_CASE("arithmetic and comparisons with a number that float cannot hold give the right result") {
  ON_DEVICES_WHERE(candidate.info().exact);
  const ik::Array<float> x = ik::array<float>({0x1p-149F, 0, -FLT_MAX, INFINITY});
  CHECK((x * 0x3p200).to_vector() == Floats{0x3p51F, 0, -INFINITY, INFINITY});
  CHECK((x / 0x1p-260).to_vector() == Floats{0x1p111F, 0, -INFINITY, INFINITY});
  CHECK((0x1p-200 / x).to_vector() == Floats{0x1p-51F, INFINITY, 0, 0});
  CHECK((x + 0x1p128).to_vector() == Floats{INFINITY, INFINITY, 0x1p104F, INFINITY});
  CHECK((1e300 - x).to_vector() == Floats{INFINITY, INFINITY, INFINITY, -INFINITY});
  CHECK((x < 1e-50).to_vector() == Bools{false, true, true, false});
  CHECK((x <= 1e40).to_vector() == Bools{true, true, true, false});
  CHECK((x > -1e40).to_vector() == Bools{true, true, true, true});
  CHECK((x >= 1e-50).to_vector() == Bools{true, false, false, true});
  CHECK((x == 1e40 || x == 1e-50).to_vector() == Bools(4, false));
  CHECK((ik::array<std::complex<float>>({{0x1p-100F, 0}}) * 0x1p200).item() == std::complex<float>(0x1p100F, 0));
  CHECK((std::complex<double>(0, 0x1p-200) * ik::array<float>({0x1p100F})).item() == std::complex<float>(0, 0x1p-100F));
  CHECK(ik::derivative([](const auto& v) { return v * 0x1p-100 * 0x1p150; }, x).to_vector() == Floats(4, 0x1p50F));
}

TEST_CASE("elsewhere such a number is refused, unless it is cast") {
  const ik::Array<float> x = ik::ones<float>(1);
  const auto refusal = [](const auto& action) { return test::message_of<ik::KernelError>(action); };
  CHECK(test::has(refusal([&] { x.assign(1e40); }), "the host number 1e+40 is too large for float"));
  CHECK(
      test::has(refusal([&] { std::ignore = ik::select(x > 0, ik::cast<ik::half>(x), -1e9); }), "too large for half"));
  CHECK(test::has(refusal([&] { std::ignore = ik::atan2(x, 1e-50); }), "too small for float"));
  CHECK(
      test::has(refusal([&] { std::ignore = ik::make_complex(x, x) * std::complex<double>(0, 1e-50); }), "too small"));
  CHECK(ik::map([](const auto& v) { return v * ik::cast<float>(1e40); }, x).item() == INFINITY);
}

TEMPLATE_TEST_CASE("arange rounds each value once", "", float, ik::half, ik::bfloat16) {
  ON_EVERY_DEVICE();
  const double top = std::min(static_cast<double>(std::numeric_limits<TestType>::max()), 1e15);
  const double tie = 1 + std::ldexp(1.0, -std::numeric_limits<TestType>::digits);
  for (const double start : {-20.0, 0.1, -3 + 0x1p-40, tie - 3 + 0x1p-45, tie - 3, -1e-3, top - 5000.5, 3000 - top}) {
    const std::vector<TestType> values = ik::arange<TestType>(start, start + 2999.5).to_vector();
    REQUIRE(values.size() == 3000);
    for (size_t k = 0; k < values.size(); ++k) {
      const double exact = start + static_cast<double>(k);
      if (double(values[k]) != double(TestType(exact)))
        FAIL("from " << start << ", value " << k << " is " << double(values[k]));
    }
  }
}

TEST_CASE("arange is right far from its start, and refuses what does not fit") {
  const ik::UseDevice use(ik::device("cpu"));
  CHECK(ik::arange<float>(-20'000'000, 3).slice(0, -4, 1 << 30).to_vector() == Floats{-1, 0, 1, 2});
  CHECK(ik::arange<float>(-20'000'000.25, 1).slice(0, -3, 1 << 30).to_vector() == Floats{-1.25, -0.25, 0.75});
  CHECK(ik::arange<float>(0x1p63 + 0x1p39, 0x1p63 + 0x1p39 + 2048).slice(0, 0, 2).to_vector() ==
        Floats{0x1p63F, 0x1p63F + 0x1p40F});
  CHECK(ik::arange<double>((int64_t{1} << 53) + 1, (int64_t{1} << 53) + 3).to_vector() ==
        std::vector{0x1p53, 0x1p53 + 2});
  CHECK_FAILS(ik::ShapeError, ik::arange<ik::half>(100000), "do not all fit");
}

}  // namespace host_numbers_tests
