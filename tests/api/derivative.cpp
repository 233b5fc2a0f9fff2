// The rules against finite differences, and `derivative` through everything that a kernel can do. These run on
// `reference`; the conformance group `gradients` holds every device to its bits.
#include <cmath>

#include "conformance/library/rules.hpp"
#include "tests/differences.hpp"

namespace derivative_tests {

namespace {

using Real = ik::Val<double>;
using Z = std::complex<double>;
using Doubles = std::vector<double>;

template <class Function>
auto slope_of(Function function) {
  return [=](const auto& x) { return ik::derivative(function, x); };
}

template <class T = double, class Function>
auto at(Function function, const std::vector<T>& points) {
  return ik::map(function, ik::array(points)).to_vector();
}

}  // namespace

TEST_CASE("each real rule, in both modes and to the third order, agrees with finite differences") {
  const ik::UseDevice use(ik::device("reference"));
  const auto x = ik::array<double>({0.3, 0.7});
  for (const auto& [name, function] : ik::conformance::rule_uses<double>()) {
    INFO(name);
    test::check_slope(function, x);
    test::check_slope(slope_of(function), x);
    test::check_slope(slope_of(slope_of(function)), x);
    test::check_gradient([&f = function](const auto& v) { return ik::sum(ik::map(f, v)); }, x);
  }
}

TEST_CASE("each complex rule agrees with finite differences, along both axes") {
  const ik::UseDevice use(ik::device("reference"));
  const auto z = ik::array<Z>({{0.3, -0.8}, {-1.1, 0.2}});
  for (const auto& [name, function] : ik::conformance::rule_uses<Z>()) {
    INFO(name);
    const auto real_valued = [&f = function](const ik::Val<Z>& v) { return ik::real(f(v) * Z(0.6, -1.3)); };
    const auto total = [&](const auto& v) { return ik::sum(ik::map(real_valued, v)); };
    test::check_slope(function, z);
    test::check_slope(slope_of(function), z);
    test::check_gradient(total, z);
    test::check_close(ik::derivative(real_valued, z).eval(), ik::grad(total, z), 1e-14);
  }
}

TEMPLATE_TEST_CASE("narrower types follow the same rules", "", float, ik::half, ik::bfloat16) {
  const ik::UseDevice use(ik::device("reference"));
  const auto x = ik::array<double>({0.3125, 0.6875});
  const auto wide = ik::conformance::rule_uses<double>();
  const auto narrow = ik::conformance::rule_uses<TestType>();
  for (size_t k = 0; k < wide.size(); ++k) {
    INFO(wide[k].name);
    test::check_close(ik::cast<double>(ik::derivative(narrow[k].function, ik::cast<TestType>(x))).eval(),
                      ik::derivative(wide[k].function, x).eval(),
                      16 * double(std::numeric_limits<TestType>::epsilon()));
  }
}

TEST_CASE("corners, poles and sides not taken") {
  const ik::UseDevice use(ik::device("reference"));
  CHECK(at(slope_of([](Real x) { return ik::abs(x); }), {-2, 0, 3}) == Doubles{-1, 0, 1});
  CHECK(at(slope_of([](Real x) { return ik::max(x, 1) + 4 * ik::min(x, x); }), {0, 1, 2}) == Doubles{4, 4.5, 5});
  CHECK(at(slope_of([](Real x) { return ik::select(x > 0, ik::sqrt(x), x); }), {4, 0, -1}) == Doubles{0.25, 1, 1});
  CHECK(at(slope_of([](Real x) { return ik::sqrt(ik::nn::relu(x)); }), {-1}) == Doubles{0});
  CHECK(at(slope_of([](Real x) { return ik::pow(x, 0) + ik::pow(x, 0.0) + ik::pow(x, 1) + ik::pow(x, 2.0); }), {0}) ==
        Doubles{1});
  CHECK(at(slope_of([](Real x) { return ik::pow(0.0, x) + ik::hypot(x - 2, 0) + ik::atan2(x - 2, 0); }), {2}) ==
        Doubles{0});
  CHECK(at(slope_of([](Real x) { return ik::sqrt(x); }), {0}) == Doubles{INFINITY});
  CHECK(std::isnan(at(slope_of([](Real x) { return ik::abs(x); }), {NAN})[0]));
  CHECK(std::abs(at(slope_of([](Real x) { return ik::tanh(x); }), {50})[0] / (4 * std::exp(-100.0)) - 1) < 1e-15);
  // A rate that is 0 may itself be changing.
  CHECK(at(slope_of(slope_of([](Real x) { return ik::sin(x * x); })), {0}) == Doubles{2});
  CHECK(at(slope_of(slope_of(slope_of([](Real x) { return ik::tanh(x); }))), {0}) == Doubles{-2});
}

TEST_CASE("through loops, exits, outer variables and local arrays") {
  const ik::UseDevice use(ik::device("reference"));
  const auto x = ik::array<double>({0.3, 1.7, 9});
  const auto newton = [](const Real& a) {
    Real root = 1;
    ik::while_([&] { return ik::abs(root * root - a) > 1e-14; }, [&] { root = (root + a / root) / 2; });
    return root;
  };
  test::check_close(ik::derivative(newton, x).eval(), (0.5 / ik::sqrt(x)).eval(), 1e-13);

  // Each of these depends on the argument only from a later round on.
  test::check_slope(
      [](const Real& v) {
        std::array<Real, 3> delayed{1, 2, 3};
        for (const ik::Int k : ik::range(7)) {
          ik::continue_if(k == 2);
          delayed[2] = ik::sin(delayed[2]) * delayed[1];
          delayed[1] = delayed[0];
          delayed[0] = ik::cond(
              k > 0, [&] { return v; }, [] { return 0.5; });
        }
        return delayed[2];
      },
      x);

  const auto with_outer_state = [](const Real& point) {
    Real scratch = point;
    const auto cells = ik::local<double>(2);
    Real& first = cells[0];
    first = 5;
    const auto [value, slope] = ik::value_and_derivative(
        [&](const Real& v) {
          scratch *= v;
          cells[1] = first * scratch;
          first = v;
          return cells[0] * cells[1];
        },
        point);
    return value + 1000 * slope + scratch;
  };
  CHECK(at(with_outer_state, {2}) == Doubles{40 + 1000 * 40 + 4});
}

TEST_CASE("nested derivatives keep their arguments apart") {
  const ik::UseDevice use(ik::device("reference"));
  const auto outer = [](const Real& x) { return x * ik::derivative([&](const Real& y) { return x + y; }, x); };
  CHECK(at(slope_of(outer), {3}) == Doubles{1});
  const auto mixed = [](const Real& x) { return ik::derivative([&](const Real& y) { return x * x * y * y; }, 5.0); };
  CHECK(at(slope_of(mixed), {3}) == Doubles{60});
}

TEST_CASE("reads, writes and checks in the function happen once, and keep their lines") {
  ON_EVERY_DEVICE();
  const auto a = ik::array<float>({2, 3});
  const auto calls = ik::zeros<int32_t>(1);
  const auto out = ik::empty<float>(2);
  unsigned line = 0;
  const auto run = [&](float limit) {
    ik::launch(2, [&](const ik::Index& i) {
      out[i] = ik::derivative(
          [&](const ik::Val<float>& v) {
            const auto cells = ik::local<float>(1);
            cells[0] = ik::select(i > 0, a[i - 1] * v, v);
            ik::atomic_add(calls[0], 1);
            ik::check(cells[0] < limit, "got {}", cells[0]), line = __builtin_LINE();
            return cells[0] * v;
          },
          a[i]);
    });
    return out.to_vector();
  };
  CHECK(run(9) == std::vector<float>{4, 12});
  CHECK(calls.item() == 2);
  const std::string message = test::message_of<ik::KernelError>([&] { run(5); });
  CHECK(message.starts_with(test::at(line)));
  CHECK(test::has(message, "got 6"));
}

TEST_CASE("what has no rule throws") {
  const ik::UseDevice use(ik::device("reference"));
  const auto a = ik::ones<double>(2);
  const auto halved = [](const Real& v) { return ik::bit_cast<double>(ik::bit_cast<int64_t>(v) - (int64_t{1} << 52)); };
  const auto stored = [&](const Real& v) { return a[0] = v, Real(a.flip(0)[1]); };
  CHECK_FAILS(ik::KernelError, (void)ik::derivative(halved, a), "derivative", "bit_cast", "no derivative rule");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](ik::Index) { ik::derivative(stored, 1.0); }), "writes and reads");
  CHECK_FAILS(ik::KernelError, (void)ik::derivative([](Real v) { return v > 0; }, a), "real or complex number", "bool");
  CHECK_FAILS(ik::KernelError, ik::derivative(ik::nn::relu, 1.0), "outside a kernel");
  const auto in_group = [&](const auto& function) {
    const auto body = [&](const ik::Group& g) { ik::derivative([&](const Real& v) { return function(g, v); }, 1.0); };
    return test::message_of<ik::KernelError>([&] { ik::launch_groups(1, 2, body); });
  };
  CHECK(test::has(in_group([](const ik::Group& g, const Real& v) { return g.reduce(v, ik::Sum{}); }), "collective"));
  CHECK(test::has(in_group([](const ik::Group& g, const Real& v) {
                    return g.reduce(Real(1), [&](Real p, Real q) { return p + q * v; });
                  }),
                  "collective"));
  CHECK(test::has(in_group([](const ik::Group& g, const Real& v) { return Real(g.shared<double>(2)[g.local()] = v); }),
                  "shared"));

  // The sign is a step, and a constant has a derivative.
  CHECK(at(slope_of([](Real x) { return ik::select(ik::signbit(x), -x, x); }), {-1}) == Doubles{-1});
  CHECK(at(slope_of([](const Real&) { return 7; }), {1}) == Doubles{0});
  test::check_still_works();
}

}  // namespace derivative_tests
