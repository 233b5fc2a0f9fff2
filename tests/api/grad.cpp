// Reverse mode, on `reference`; the conformance group `gradients` holds every device to its bits.
#include <functional>
#include <random>
#include <sstream>

#include "conformance/cases/values.hpp"
#include "tests/differences.hpp"

namespace grad_tests {

namespace {

using ik::conformance::wave_array;
using Z = std::complex<double>;
using A = ik::Array<double>;
using Doubles = std::vector<double>;

/// One real number that each element counts in differently.
template <class X>
auto score(const X& x) {
  return ik::sum(ik::real(x * wave_array<typename X::value_type>(x.shape(), 2.9)));
}

}  // namespace

#define CHECK_GRADIENT(shape, ...)                                                                              \
  {                                                                                                             \
    INFO(#__VA_ARGS__);                                                                                         \
    test::check_gradient([&](const ik::Array<T>& x) { return score(__VA_ARGS__); }, wave_array<T>(shape, 0.7)); \
  }

TEMPLATE_TEST_CASE("each array operation agrees with finite differences", "", double, Z) {
  using T = TestType;
  const ik::UseDevice use(ik::device("reference"));
  const ik::Shape box{2, 3, 2};
  const ik::Array<T> c = wave_array<T>({2, 3}, 1.1);
  CHECK_GRADIENT(box, ik::sin(x) * x.at(0, 1) / (2 + ik::abs2(x.slice(1, 0, 1))));
  CHECK_GRADIENT(box, x.transpose().reshape({4, 3}).copy() * x.reshape(12).slice(0, 9, 0, -3));
  CHECK_GRADIENT(box, ik::sum(x) * ik::mean(x, 1, ik::keepdims) + ik::var(x, {0, 2}).reshape({3, 1}) * ik::norm(x));
  CHECK_GRADIENT(box, ik::prod(x, 1) + ik::dot(x, x) + ik::reduce(x, 2, ik::Product{}, 1));
  CHECK_GRADIENT(box, ik::amax(ik::real(x), 1) * ik::amin(ik::abs(x)));
  CHECK_GRADIENT(box, ik::cumsum(x, 1) * ik::cumsum(x).reshape(box));
  CHECK_GRADIENT(box, ik::concatenate<T>({x * x, c.reshape({2, 3, 1}), x.flip(0)}, 2));
  CHECK_GRADIENT(box, ik::matmul(x, c) + ik::matmul(x, ik::exp(x).at(0, 0).transpose()));
  CHECK_GRADIENT(3, ik::matmul(c, x) * ik::matmul(x, c.transpose()) * ik::matmul(x, x));
  CHECK_GRADIENT(ik::Shape{}, ik::exp(x) * c);
}

TEST_CASE("random chains of views, lazy and evaluated, send each element its own gradient") {
  using T = double;
  const ik::UseDevice use(ik::device("reference"));
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO("seed " << seed);
    const auto viewed = [&](ik::Expr<T> e) {
      std::mt19937 random(seed);
      for (int step = 0; step < 6; ++step) {
        const auto axis = static_cast<int64_t>(random() % static_cast<unsigned>(e.rank()));
        switch (random() % 7) {
          case 0: e = e.transpose(); break;
          case 1: e = e.flip(axis) * ik::cos(e); break;
          case 2: e = e.slice(axis, e.shape()[axis] > 2 ? 1 : 0, 99, e.shape()[axis] > 3 ? 2 : 1); break;
          case 3: e = e.reshape(e.size() % 2 == 0 ? ik::Shape{e.size() / 2, 2} : ik::Shape{1, e.size()}); break;
          case 4: e = e.reshape({e.size(), 1}).broadcast_to({2, e.size(), 3}); break;
          case 5: e = e.transpose().reshape({1, e.size()}); break;
          default: e = e.eval();
        }
      }
      return e;
    };
    CHECK_GRADIENT(ik::Shape(3, 4), viewed(x));
  }
}

TEST_CASE("several arguments, lists of them, and constants that share their memory") {
  ON_EVERY_DEVICE();
  const auto x = ik::array<float>({1, 2});
  const auto unused = ik::ones<std::complex<float>>({1, 2});
  const auto [value, of_a, of_b, of_unused] = ik::value_and_grad(
      [&](auto a, auto b, auto) { return ik::sum(a * b * b * x); }, x, x.flip(0), ik::maybe_unused(unused));
  CHECK(value.item() == 8);
  CHECK(of_a.to_vector() == std::vector<float>{4, 2});
  CHECK(of_b.to_vector() == std::vector<float>{4, 8});
  CHECK(of_unused.shape() == unused.shape());
  CHECK(of_unused.to_vector() == std::vector<std::complex<float>>(2));

  const auto halves = ik::cast<ik::half>(x);
  const auto both =
      ik::grad([](const auto& list) { return ik::dot(list[0], list[1]); }, std::vector{halves, halves * 3});
  CHECK(both[0].to_vector() == std::vector<ik::half>{3, 6});
  CHECK(both[1].to_vector() == std::vector<ik::half>{1, 2});
}

TEST_CASE("ties, zeros, nothing, and NaN in a part that is not used") {
  const ik::UseDevice use(ik::device("reference"));
  const auto of = [](const auto& function, const Doubles& x) { return ik::grad(function, ik::array(x)).to_vector(); };
  const auto product = [](const A& x) { return ik::prod(x); };
  CHECK(of([](const A& x) { return ik::amax(x); }, {3, 1, 3}) == Doubles{0.5, 0, 0.5});
  CHECK(of(product, {2, 0, 3}) == Doubles{0, 6, 0});
  CHECK(of(product, {0, 0, 3}) == Doubles{0, 0, 0});
  CHECK(of(product, {}).empty());
  CHECK(of([](const A& x) { return ik::sum(ik::exp(x.slice(0, 0, 0))); }, {1}) == Doubles{0});
  CHECK(of([](const A& x) { return ik::sum(ik::sqrt(ik::select(x > 0, x, 0))); }, {4, -1}) == Doubles{0.25, 0});

  const A rows = ik::array<double>({1, 2, NAN, INFINITY}, {2, 2});
  const auto used = ik::array<bool>({true, false});
  CHECK(of([&](const A& w) { return ik::sum(ik::select(used, ik::matmul(rows, w), 0)); }, {5, 5}) == Doubles{1, 2});
  const auto convolved = [&](const A& w) {
    return ik::sum(ik::select(used, ik::nn::conv2d(rows.reshape({2, 2, 1, 1}), w.reshape({1, 2, 1, 1})).reshape(2), 0));
  };
  CHECK(of(convolved, {5, 5}) == Doubles{1, 2});
}

TEST_CASE("a long batch and a long time loop") {
  using T = double;
  const ik::UseDevice use(ik::device("reference"));
  for (const int count : {2047, 2048, 3077}) CHECK_GRADIENT(2, ik::matmul(wave_array<T>({count, 2}, 1.3), x) / 64);

  const auto evolved = [](ik::Expr<T> u, int steps) {
    for (int step = 0; step < steps; ++step) u = u + 0.01 * (u.flip(0) - ik::sin(u));
    return u;
  };
  CHECK_GRADIENT(2, evolved(x, 6));
  const auto launches = [&](int steps) {
    const int64_t before = ik::device().stats().launches;
    ik::grad([&](const A& x) { return ik::sum(evolved(x, steps)); }, ik::ones<T>(2));
    return ik::device().stats().launches - before;
  };
  CHECK(launches(300) < 12 * launches(30));
}

TEST_CASE("what does not change smoothly is a constant, and stop_gradient makes one") {
  const ik::UseDevice use(ik::device("reference"));
  A kept;
  std::ostringstream log;
  const auto function = [&](const A& x) {
    kept = x * 2;
    log << kept << ik::argmax(x).item() << ik::argsort(x) << ik::any(x > 2).item();
    return ik::sum(x * ik::sort(ik::stop_gradient(x)) + ik::floor(x)) * ik::stop_gradient(ik::amin(x)).item();
  };
  CHECK(ik::grad(function, ik::array<double>({3, 2})).to_vector() == Doubles{4, 6});
  CHECK(log.str() == "[6. 4.]0[1 0]1");
  kept += 1;
  CHECK(kept.to_vector() == Doubles{7, 5});
}

TEST_CASE("no gradient is dropped in silence") {
  const ik::UseDevice use(ik::device("reference"));
  const A point = ik::ones<double>(2);
  const A other = ik::ones<double>(2);
  Doubles host(2);
#define CHECK_NO_RULE(statement, phrase)                                                                           \
  CHECK_FAILS(ik::KernelError, ik::grad([&](const A& x) { return (void)(statement), ik::sum(x); }, point), phrase, \
              "no derivative rule")
  CHECK_NO_RULE(ik::put(x.copy(), ik::zeros<int32_t>(1), ik::ones<double>(1)), "put");
  CHECK_NO_RULE(ik::scan(x, ik::Max{}), "scan");
  CHECK_NO_RULE(ik::reduce(x, 0, [](auto a, auto b) { return a + b; }), "reduce");
  CHECK_NO_RULE(ik::sum(x).item(), "item()");
  CHECK_NO_RULE((x * 2).to_vector(), "to_vector()");
  CHECK_NO_RULE(x.data(), "data()");
  CHECK_NO_RULE(x.to(ik::device("cpu")), "to()");
  CHECK_NO_RULE(x.copy_to(host), "copy_to");
  CHECK_NO_RULE(other.copy_from(x), "copy_from");
  CHECK_NO_RULE(x.copy_from(std::span<const double>(host)), "copy_from");
  CHECK_NO_RULE(x.copy().fill(0), "fill");
  CHECK_NO_RULE(other.assign(x), "assign");
  CHECK_NO_RULE(x.flip(0).assign(other), "assign");
  CHECK_NO_RULE(ik::bit_cast<int64_t>(x), "bit_cast");
  CHECK_NO_RULE(ik::launch(2, [&](ik::Index i) { other[i] = x[i]; }), "kernel");
  CHECK_NO_RULE(ik::map([&](auto v) { return v * x[0]; }, other), "map");
  CHECK_NO_RULE(ik::grad([](const A& y) { return ik::sum(y); }, x), "grad inside");
  CHECK_NO_RULE(ik::grad([&](const A&) { return ik::sum(x); }, other), "grad inside");
#undef CHECK_NO_RULE
  const auto by_bits = [](const auto& v) { return ik::bit_cast<double>(ik::bit_cast<int64_t>(v)); };
  const auto overwriting = [&](const A& x) {
    A result = ik::dot(x, other);
    other.fill(2);
    return result;
  };
  CHECK(test::has(test::message_of<ik::KernelError>(
                      [&] { ik::grad([&](const A& x) { return ik::sum(ik::map(by_bits, x)); }, point); }),
                  "bit_cast"));
  CHECK(test::has(test::message_of<ik::Error>([&] { ik::grad(overwriting, point); }), "has been written since"));

  CHECK_FAILS(ik::ShapeError, ik::grad([](const A& x) { return x * x; }, point), "one real number", "(2)");
  CHECK_FAILS(ik::KernelError, ik::grad([](const A& x) { return ik::sum(x * Z(0, 1)); }, point), "complex", "abs2");
  CHECK_FAILS(ik::KernelError, ik::grad([](const A& x) { return ik::argmax(x); }, point), "int64_t");
  CHECK_FAILS(ik::KernelError, ik::grad([](const A&) { return 1.0; }, point), "host number");
  test::check_still_works();
}

TEST_CASE("an argument that the result does not depend on is refused, unless the caller allows it") {
  const ik::UseDevice use(ik::device("reference"));
  const A x = ik::array<double>({1, 2});
  const ik::nn::Scale<double> net{x, x};
  const auto forgetful = [&](const std::vector<A>&) { return ik::sum(net(x)); };
  CHECK_FAILS(ik::KernelError, ik::grad(forgetful, net.parameters()), "element [0] of argument 1", "with_parameters");
  const auto only_first = [](const std::vector<A>& p) { return ik::sum(p[0]); };
  CHECK_FAILS(ik::KernelError, ik::grad(only_first, net.parameters()), "element [1] of argument 1", "maybe_unused");
  CHECK_FAILS(ik::KernelError, ik::grad([](auto a, auto) { return ik::sum(a); }, x, x), "on argument 2");

  std::ostringstream log;
  const auto discarding = [&](const A& p) { return log << ik::sum(p * p), ik::sum(x + ik::zeros_like(p)); };
  CHECK_FAILS(ik::KernelError, ik::grad(discarding, x), "on argument 1");
  const auto ignoring = [&](const A& p) { return ik::sum(ik::map([](auto u, auto) { return u * u; }, x, p)); };
  CHECK_FAILS(ik::KernelError, ik::grad(ignoring, x), "on argument 1");

  CHECK(ik::grad(only_first, ik::maybe_unused(net.parameters()))[1].to_vector() == Doubles{0, 0});
  CHECK(ik::grad(discarding, ik::maybe_unused(x * 2)).to_vector() == Doubles{0, 0});
}

TEST_CASE("an argument counts as used even where its gradient is zero") {
  const ik::UseDevice use(ik::device("reference"));
  const A c = ik::array<double>({5, 6});
  const std::vector<std::function<A(const A&)>> functions{
      [&](const A& x) { return ik::sum(ik::select(x * 2 > 1, c, 0)); },
      [](const A& x) { return ik::sum(ik::floor(x) + x * 0); },
      [](const A& x) { return ik::sum(ik::cast<double>(ik::cast<int32_t>(ik::cumsum(x)))); },
      [&](const A& x) { return c.at(0, ik::argmax(x).item()); },
      [&](const A& x) { return ik::sum(ik::take(c, ik::argsort(x))); },
      [](const A& x) { return ik::sum(ik::stop_gradient(x)); },
      [](const A& x) { return ik::prod(x.slice(0, 0, 0)); },
      [&](const A& x) { return ik::matmul(x.slice(0, 0, 0), c.slice(0, 0, 0)); }};
  for (const auto& function : functions) CHECK(ik::grad(function, c).to_vector() == Doubles{0, 0});
  CHECK(ik::grad([&](const A&) { return ik::sum(c); }, ik::empty<double>(0)).size() == 0);
}

TEST_CASE("the gradient of a reduction by Product keeps a 16-bit type") {
  const auto product = [](const auto& v) { return ik::reduce(v, 1, ik::Product{}); };
  const ik::Array<ik::half> slopes = ik::grad(product, ik::array<ik::half>({2, 3, 0.5}));
  CHECK(slopes.to_vector() == std::vector<ik::half>{1.5, 1, 6});
}

}  // namespace grad_tests
