// Complex zeros, infinities and branch cuts, against the host's C library.
#include <cmath>

#include "conformance/cases/functions.hpp"
#include "tests/support.hpp"

namespace complex_tests {

namespace {

using Z = std::complex<float>;
using Symbolic = ik::Val<Z>;

constexpr float infinity = std::numeric_limits<float>::infinity();

std::vector<Z> grid(std::initializer_list<float> magnitudes) {
  std::vector<Z> values;
  for (const float a : magnitudes) {
    for (const float b : magnitudes) values.insert(values.end(), {{a, b}, {-a, b}, {a, -b}, {-a, -b}});
  }
  return values;
}

template <class Formula>
std::vector<Z> on_device(const std::vector<Z>& values, Formula formula) {
  const auto a = ik::array(values);
  ik::launch(a.shape(), [&](const ik::Index& i) { a[i] = formula(Symbolic(a[i])); });
  return a.to_vector();
}

bool alike(float got, float expected, bool with_sign) {
  if (std::isnan(expected)) return std::isnan(got);
  if (with_sign && std::signbit(got) != std::signbit(expected)) return false;
  const float error = std::abs(std::abs(got) - std::abs(expected));
  return std::abs(got) == std::abs(expected) || (std::isfinite(expected) && error <= 1e-6F * std::abs(expected));
}

/// Beside a NaN, or at an infinite angle, C leaves signs open.
template <class Formula>
void check_against_host(const char* name, const std::vector<Z>& values, Formula formula) {
  const std::vector<Z> got = on_device(values, formula);
  for (size_t k = 0; k < values.size(); ++k) {
    const Z z = values[k];
    const Z expected(formula(std::complex<double>(z)));
    const bool periodic = name != std::string("sqrt") && name != std::string("log");
    const bool with_sign = !std::isnan(z.real()) && !std::isnan(z.imag()) && !std::isnan(expected.real()) &&
                           !std::isnan(expected.imag()) && !(periodic && std::isinf(z.real()) && std::isinf(z.imag()));
    INFO(name << z << " is " << got[k] << ", not " << expected);
    CHECK((alike(got[k].real(), expected.real(), with_sign) && alike(got[k].imag(), expected.imag(), with_sign)));
  }
}

static_assert(std::is_same_v<decltype(ik::Val<float>() * std::complex<double>()), Symbolic>);
static_assert(std::is_same_v<decltype(Symbolic() * ik::Val<double>()), ik::Val<std::complex<double>>>);
static_assert(std::is_same_v<decltype(Symbolic() / 2), Symbolic>);
static_assert(std::is_same_v<decltype(ik::Val<ik::half>() + Symbolic()), Symbolic>);
static_assert(std::is_same_v<decltype(abs(Symbolic())), ik::Val<float>>);
static_assert(!std::is_convertible_v<Symbolic, ik::Val<float>>);
static_assert(!std::is_convertible_v<ik::Val<int32_t>, Symbolic>);

}  // namespace

#define CHECK_FUNCTION(name, values) check_against_host(#name, values, [](const auto& z) { return name(z); })

TEST_CASE("complex functions have C's special values and branch cuts") {
  const ik::UseDevice use(ik::device("cpu"));
  const std::vector<Z> values = grid({0, 0.75F, 2, infinity, NAN});
  CHECK_FUNCTION(sqrt, values);
  CHECK_FUNCTION(exp, values);
  CHECK_FUNCTION(log, values);
  CHECK_FUNCTION(sin, values);
  CHECK_FUNCTION(cos, values);
  CHECK_FUNCTION(tanh, values);
}

TEST_CASE("complex functions do not overflow or underflow on the way") {
  const ik::UseDevice use(ik::device("cpu"));
  const std::vector<Z> extremes = grid({0x1p-149F, 0x1.8p-120F, 0x1.fffffep127F});
  CHECK_FUNCTION(log, extremes);
  CHECK_FUNCTION(sqrt, grid({0x1p-149F, 0x1.8p-120F}));
  CHECK_FUNCTION(sqrt, grid({1e30F, 0x1.fffffep127F}));
  CHECK_FUNCTION(exp, (std::vector<Z>{{89, 0.785F}, {150, 1e-30F}, {180, 0x1p-140F}, {1000, 1e-40F}}));
  CHECK_FUNCTION(sin, (std::vector<Z>{{0.785F, 89.7F}, {1e-30F, -150}}));
  CHECK_FUNCTION(tanh, (std::vector<Z>{{30, 1}, {-500, 2}}));
  CHECK(on_device(extremes, [](const Symbolic& z) { return z / z; }) == std::vector<Z>(extremes.size(), 1));
}

TEST_CASE("the sign of a NaN, which devices differ on, reaches no other result") {
  const ik::UseDevice use(ik::device("reference"));
  const std::vector<Z> values = grid({0, 1, infinity, NAN});
  const int64_t count = std::ssize(values);
  const auto in = ik::array(values);
  for (const auto& function : ik::conformance::functions<Z>()) {
    const auto same = ik::empty<bool>({count, count});
    ik::launch(same.shape(), [&](const ik::Index& i) {
      const auto with_nan = [](const Symbolic& z, float nan) {
        return make_complex(select(isnan(real(z)), nan, real(z)), select(isnan(imag(z)), nan, imag(z)));
      };
      const auto result = [&](float nan) {
        return with_nan(function.apply(with_nan(in[i[0]], nan), with_nan(in[i[1]], nan)), NAN);
      };
      const Symbolic one = result(NAN);
      const Symbolic other = result(-NAN);
      const auto bits = [](const ik::Val<float>& x) { return ik::bit_cast<uint32_t>(x); };
      same[i] = bits(real(one)) == bits(real(other)) && bits(imag(one)) == bits(imag(other));
    });
    INFO(function.name);
    CHECK(same.to_vector() == std::vector<bool>(values.size() * values.size(), true));
  }
}

TEST_CASE("complex division by zero and by infinity") {
  const ik::UseDevice use(ik::device("cpu"));
  const std::vector<Z> got =
      on_device({0, {infinity, 1}, {NAN, infinity}}, [](const Symbolic& w) { return Z(1, -2) / w; });
  CHECK(got == std::vector<Z>{{infinity, -infinity}, 0, 0});
  CHECK(on_device({{infinity, 0}}, [](const Symbolic& z) { return z / Z(1, 1); })[0] == Z(infinity, -infinity));
}

TEST_CASE("the complex results that other runtimes got wrong") {
  ON_DEVICES_WHERE(candidate.info().exact);
  const auto near = [](Z got, Z expected) { return std::abs(got - expected) <= 3e-7F * std::abs(expected); };
  const std::vector<Z> sizes =
      on_device({{1e20F, 1e20F}, {2.5e-20F, -3e-20F}}, [](const Symbolic& z) { return abs(z); });
  CHECK(near(sizes[0], 1.4142136e20F));
  CHECK(near(sizes[1], 3.905125e-20F));
  CHECK(near(on_device({{-1, 1}}, [](const Symbolic& z) { return log(z); })[0], {0.3465736F, 2.3561945F}));
  CHECK(on_device({0, 2}, [](const Symbolic& w) { return pow(Symbolic(), w); }) == std::vector<Z>{1, 0});
}

TEST_CASE("a real operand leaves the imaginary part alone") {
  ON_EVERY_DEVICE();
  const std::vector<Z> got = on_device({{1, -0.0F}, {infinity, 1}}, [](Symbolic z) { return (z *= 2) + 1.0; });
  CHECK(got == std::vector<Z>{3, {infinity, 2}});
  CHECK(std::signbit(got[0].imag()));
}

}  // namespace complex_tests
