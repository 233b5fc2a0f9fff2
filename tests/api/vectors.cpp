// Vec and Mat: on the host and in kernels, with the same bits.
#include <cmath>
#include <cstring>
#include <random>
#include <sstream>

#include "tests/support.hpp"

namespace vectors_tests {
namespace {

using V3 = ik::Vec<float, 3>;
using M3 = ik::Mat<float, 3, 3>;
using D3 = ik::Mat<double, 3, 3>;

template <class T>
std::vector<T> drawn(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<typename T::value_type> normal;
  std::vector<std::array<typename T::value_type, sizeof(T) / sizeof(typename T::value_type)>> numbers(count);
  std::vector<T> values;
  for (auto& each : numbers) {
    for (auto& number : each) number = normal(engine);
    values.push_back(std::bit_cast<T>(each));
  }
  return values;
}

/// Checks that `function` of two drawn operands gives the same bits in a kernel as on the host.
template <class A, class B, class Function>
void check_same_bits(const Function& function, unsigned line = __builtin_LINE()) {
  INFO("at line " << line);
  using Result = decltype(function(A{}, B{}));
  const auto a = drawn<A>(19, line);
  const auto b = drawn<B>(19, line + 1000);
  const auto x = ik::array(a);
  const auto y = ik::array(b);
  const auto out = ik::empty<Result>(x.shape());
  ik::launch(x.shape(), [&](const ik::Index& i) { out[i] = function(x[i], y[i]); });
  const std::vector<Result> got = out.to_vector();
  using Bytes = std::array<char, sizeof(Result)>;
  for (size_t k = 0; k < a.size(); ++k)
    CHECK(std::bit_cast<Bytes>(Result(got[k])) == std::bit_cast<Bytes>(function(a[k], b[k])));
}

template <class M>
double distance(const M& a, const M& b) {
  return ik::amax(ik::abs(a - b));
}

}  // namespace

TEST_CASE("Vecs and Mats are plain values on the host") {
  constexpr V3 a = 2 * V3{1, 2, 3} - V3{0, 1, 0} / 2;
  static_assert(a[1] == 3.5F && sizeof(V3) == 12 && sizeof(M3) == 36);
  CHECK(std::vector<V3>{a} == std::vector<V3>{{2, 3.5, 6}});
  CHECK(bool(a != V3{2, 3.5, 7}));
  CHECK(bool(ik::select(a < 3, -a, 9) == V3{-2, 9, 9}));
  CHECK((ik::any(a == 6) && !ik::all(a == 6) && ik::all(!(a > 6))));

  using I2 = ik::Mat<int, 2, 2>;
  const I2 m{{1, 2}, {3, 4}};
  CHECK(bool(m == I2{1, 2, 3, 4}));
  CHECK(bool(ik::transpose(m) == I2{ik::Vec<int, 2>{1, 3}, ik::Vec<int, 2>{2, 4}}));
  CHECK(bool(ik::matmul(m, m) == I2{7, 10, 15, 22}));
  CHECK(bool(ik::matmul(ik::Vec<int, 2>{1, 10}, m) == ik::Vec<int, 2>{31, 42}));
  CHECK(bool(ik::outer(m[0], m[1]) == I2{3, 4, 6, 8}));
  CHECK((ik::det(m) == -2 && ik::trace(m) == 5 && ik::sum(m) == 10));
  CHECK(bool(m / 0 + m % 2 == I2{1, 0, 1, 0}));
  CHECK(bool(ik::Vec<int, 1>{INT32_MAX} + 1 == INT32_MIN));
  CHECK(bool(ik::cross(V3{1, 0, 0}, V3{0, 1, 0}) == V3{0, 0, 1}));
  CHECK(bool(ik::normalize(V3{0, 49, 0}) + ik::normalize(V3{}) == V3{0, 1, 0}));
  CHECK(ik::norm(V3{2, 3, 6}) == 7);
  CHECK((V3{1e30F, 0, 0} * 1e-50)[0] == 1e-20F);
  std::ostringstream text;
  text << m << ik::Vec<int8_t, 2>{65, -1};
  CHECK(text.str() == "[[1 2] [3 4]][65 -1]");
}

TEST_CASE("the host and a kernel give Vecs and Mats the same bits") {
  ON_DEVICES_WHERE(candidate.info().exact && candidate.info().fp64);
  using V4 = ik::Vec<float, 4>;
  using D5 = ik::Mat<double, 5, 5>;
  check_same_bits<V3, V3>([](const auto& a, const auto& b) { return a * b + 0.1 * a / b - 3; });
  check_same_bits<V3, V3>([](const auto& a, const auto& b) { return ik::cross(a, b) * ik::dot(a, b) / ik::norm(a); });
  check_same_bits<V3, V3>([](const auto& a, const auto& b) { return ik::exp(a) + ik::atan2(a, ik::max(b, 0.5F)); });
  check_same_bits<V3, V3>([](const auto& a, const auto& b) { return ik::cast<ik::half>(a) * ik::cast<ik::half>(b); });
  check_same_bits<V3, V3>([](const auto& a, const auto& b) { return ik::make_complex(a, b) / ik::make_complex(b, 2); });
  check_same_bits<V3, ik::Vec<double, 3>>([](const auto& a, const auto& b) { return ik::select(a < b, a * b, 1); });
  check_same_bits<M3, M3>([](const auto& a, const auto& b) { return ik::matmul(ik::inverse(a), b) * ik::det(b); });
  check_same_bits<M3, V3>([](const auto& a, const auto& b) { return ik::matmul(b, a) + ik::eigvalsh(a); });
  check_same_bits<D5, D5>([](const auto& a, const auto& b) { return ik::solve(a, b) * ik::det(a); });
  check_same_bits<V3, V4>([](const auto& a, const auto& q) {
    return ik::rotate(ik::quaternion_multiply(ik::normalize(q), ik::quaternion(a, q[0])), a);
  });
}

TEST_CASE("solve, inverse and det pivot, at any scale") {
  using D4 = ik::Mat<double, 4, 4>;
  for (D4 m : drawn<D4>(50, 1)) {
    m(0, 0) = 0;
    CHECK(distance(ik::matmul(m, ik::inverse(m)), D4::identity()) < 1e-11);
    CHECK(distance(ik::inverse(m * 0x1p-600) * 0x1p-600, ik::inverse(m)) == 0);
    CHECK(distance(ik::matmul(m, ik::solve(m, m[2])), m[2]) < 1e-11);
    ik::Mat<double, 5, 5> bordered;
    for (int k = 0; k < 16; ++k) bordered(k / 4, k % 4 + 1) = m(k / 4, k % 4);
    bordered(4, 0) = 3;
    CHECK(std::abs(ik::det(bordered) - 3 * ik::det(m)) < 1e-12);
  }
  CHECK(ik::det(ik::Mat<float, 5, 5>{}) == 0);
  CHECK(!ik::all(ik::isfinite(ik::inverse(ik::Mat<float, 2, 2>{1, 2, 2, 4}))));
}

TEMPLATE_TEST_CASE("eigh is accurate where eigenvalues are close, and at any scale", "", float, double) {
  using M = ik::Mat<TestType, 3, 3>;
  using V = ik::Vec<TestType, 3>;
  constexpr TestType ulp = std::numeric_limits<TestType>::epsilon();
  int trial = 0;
  for (const auto& q : drawn<ik::Vec<double, 4>>(600, 2)) {
    const double gap = std::pow(10.0, -(trial % 20));
    const double scale = std::array{1.0, 1e-30, 1e30}[static_cast<size_t>(trial++ % 3)];
    const ik::Vec<double, 3> values = scale * ik::Vec<double, 3>{trial % 7 < 3 ? -1 : 1 - 2 * gap, 1 - gap, 1};
    const D3 r = ik::rotation_matrix(ik::normalize(q));
    const M m = ik::cast<TestType>(ik::matmul(r * D3{values, values, values}, ik::transpose(r)));
    const auto [found, vectors] = ik::eigh(m);
    CHECK(distance(found, ik::cast<TestType>(values)) <= 16 * ulp * scale);
    CHECK(distance(ik::matmul(m, vectors), vectors * M{found, found, found}) <= 16 * ulp * scale);
    CHECK(distance(ik::matmul(ik::transpose(vectors), vectors), M::identity()) <= 16 * ulp);
  }
  CHECK(bool(ik::eigvalsh(M{3, 7, 7, 0, 1, 7, 0, 0, 2}) == V{1, 2, 3}));
  CHECK(bool(ik::eigvalsh(M{}) == V{}));
  CHECK(ik::any(ik::isnan(ik::eigvalsh(M{1, 0, 0, NAN, 1, 0, 0, 0, 1}))));
}

TEST_CASE("quaternions rotate anticlockwise, and compose from the right") {
  using V = ik::Vec<double, 3>;
  const auto around_z = ik::quaternion(V{0, 0, 5}, M_PI / 2);
  const auto both = ik::quaternion_multiply(ik::quaternion(V{1, 0, 0}, M_PI / 2), around_z);
  CHECK(distance(ik::rotate(around_z, V{1, 0, 0}), V{0, 1, 0}) < 1e-15);
  CHECK(distance(ik::rotate(both, V{1, 0, 0}), V{0, 0, 1}) < 1e-15);
  CHECK(distance(ik::matmul(ik::rotation_matrix(both), V{1, 2, 3}), ik::rotate(both, V{1, 2, 3})) < 1e-14);
  CHECK(distance(ik::rotate(ik::quaternion_conjugate(both), V{0, 0, 1}), V{1, 0, 0}) < 1e-15);
}

TEST_CASE("a component that a device value chooses is a reference") {
  ON_EVERY_DEVICE();
  using I3 = ik::Vec<int, 3>;
  using I23 = ik::Mat<int, 2, 3>;
  const auto v = ik::full<I3>(3, {1, 2, 3});
  const auto counts = ik::zeros<I3>(1);
  const auto out = ik::empty<I23>(3);
  const I3 host{7, 8, 9};
  ik::launch(3, [&](const ik::Index& i) {
    ik::Val<I23> m{v[i], host};
    auto& chosen = m(i % 2, i);
    m += 10;
    chosen = chosen * 100 + host[i];
    m[1 - i % 2][0] = ik::select(chosen > 2000, chosen, -1);
    out[i] = m;
    v[i][2 - i] += v[i][i];
    ik::atomic_add(counts[0][i / 2], 5);
    ik::atomic_add(counts[0], host);
  });
  CHECK(out.to_vector() ==
        std::vector<I23>{{1107, 12, 13, -1, 18, 19}, {-1, 12, 13, 17, 1808, 19}, {11, 12, 1309, -1, 18, 19}});
  CHECK(v.to_vector() == std::vector<I3>{{1, 2, 4}, {1, 4, 3}, {4, 2, 3}});
  CHECK(bool(counts.item() == I3{31, 29, 27}));
}

TEST_CASE("a chosen component serves as any operand") {
  ON_EVERY_DEVICE();
  const auto out = ik::zeros<int64_t>(4);
  const auto ramp = ik::generate(4, [](const ik::Index& k) { return k; });
  const auto scaled = ik::empty<float>(2);
  ik::launch(2, [&](const ik::Index& i) {
    const ik::Val<ik::Vec<int64_t, 2>> v{3, i};
    for (const auto& k : ik::range(v[i])) out[v[i]] += ramp[v[i]] + k;
    scaled[i] = ik::Val<V3>{1e30F, 2e30F, 0}[i] * 1e-50;
  });
  CHECK(out.to_vector() == std::vector<int64_t>{0, 1, 0, 12});
  CHECK(scaled.to_vector() == std::vector<float>{1e-20F, 2e-20F});
}

TEST_CASE("tables and components are checked as arrays are") {
  ON_EVERY_DEVICE();
  const auto index = ik::array<int>({4, 0, 5});
  const auto out = ik::zeros<float>(3);
  const std::vector<float> five{1, 2, 3, 4, 5};
  ik::launch(3, [&](const ik::Index& i) { out[i] = ik::select(index[i] < 5, ik::table(five)[index[i]], -1); });
  CHECK(out.to_vector() == std::vector<float>{5, 1, -1});

  const auto failure = [&](const auto& value) {
    return test::message_of<ik::KernelError>([&] {
      const auto own = ik::empty<float>(3);
      ik::launch(3, [&](const ik::Index& i) { own[i] = value(i); });
      static_cast<void>(own.to_vector());
    });
  };
  CHECK(test::has(failure([&](auto i) { return ik::table(five)[index[i]]; }), "[5] of a vector or a table of 5"));
  CHECK(test::has(failure([&](auto i) { return ik::table({1.0F})[i]; }), "a table of 1"));
  CHECK(test::has(failure([&](auto i) { return V3{}[i - 1]; }), "[-1] of a vector or a table of 3"));
  CHECK(test::has(failure([&](auto) { return ik::Val<V3>()[3]; }), "the index 3 is out of range"));
  CHECK(test::has(failure([&](auto i) { return ik::table(std::vector<float>(1025))[i]; }), "in an ik::array"));
  CHECK(test::has(failure([&](auto i) {
                    ik::Val<M3> m;
                    m(0, index[i]) = 1;
                    return ik::sum(m);
                  }),
                  "a table of 3"));
}

TEST_CASE("a table holds rows, Vecs and bools, and follows its host values") {
  ON_EVERY_DEVICE();
  const int steps[3][2] = {{0, 1}, {-1, 0}, {5, 6}};
  const auto out = ik::empty<V3>(3);
  for (const float shift : {0.0F, 1.0F, 2.0F}) {
    const std::vector<V3> corners{{shift, 0, 0}, {0, shift, 0}};
    const auto flags = ik::table(std::vector{true, false, true});
    ik::launch(3, [&](const ik::Index& i) {
      out[i] = ik::table(corners)[i % 2] + ik::select(flags[i], ik::cast<float>(ik::table(steps)[i][1]), 10);
    });
    CHECK(out.to_vector() == std::vector<V3>{{1 + shift, 1, 1}, {10, 10 + shift, 10}, {6 + shift, 6, 6}});
  }
}

TEST_CASE("a message shows Vecs, Mats and enums") {
  ON_EVERY_DEVICE();
  enum class Side : uint8_t { left, right };
  const auto v = ik::full<V3>(1, {1, 2.5, 3});
  const auto message = [&](const char* format) {
    return test::message_of<ik::KernelError>([&] {
      ik::launch(1, [&](const ik::Index& i) {
        ik::check(i > 0, format, v[i], ik::cast<Side>(i + 1), ik::Mat<int, 2, 2>{1, 2, 3, 4});
        v[i] = 0;
      });
      device.synchronize();
    });
  };
  CHECK(test::has(message("{{{:.1f}}} {} {}"), "{[1.0 2.5 3.0]} 1 [[1 2] [3 4]]"));
  CHECK(test::has(message("{2} {1} {0}"), "write {} for each"));
}

TEST_CASE("arrays of Vecs reduce, scan, and show their components") {
  ON_EVERY_DEVICE();
  const auto x = ik::array<V3>({{1, 2, 3}, {4, -5, 6}, {7, 8, -9}, {0, 0, 1}}, {2, 2});
  CHECK(x.components().shape() == ik::Shape{2, 2, 3});
  CHECK(ik::zeros<ik::Mat<float, 2, 5>>(7).components().shape() == ik::Shape{7, 2, 5});
  CHECK(ik::sum(x, 0).to_vector() == std::vector<V3>{{8, 10, -6}, {4, -5, 7}});
  CHECK(bool(ik::sum(x.slice(0, 0, 0)).item() == V3{}));
  CHECK(bool(ik::reduce(x, V3{0, 0, -20}, ik::Min{}).item() == V3{0, -5, -20}));
  CHECK(ik::exclusive_scan(x, ik::Product{}).to_vector() ==
        std::vector<V3>{{1, 1, 1}, {1, 2, 3}, {1, 1, 1}, {7, 8, -9}});
  const auto [moment, signs] = ik::launch_reduce(
      4, [&](const ik::Index& i) { return std::pair(ik::outer(x[i], x[i]), x[i] > 0); }, ik::Sum{});
  CHECK(bool(moment.item()[0] == V3{66, 38, -36}));
  CHECK(bool(signs.item() == ik::Vec<int64_t, 3>{3, 2, 3}));
}

TEST_CASE("derivatives go through Vecs, Mats, tables and chosen components") {
  ON_DEVICES_WHERE(candidate.info().fp64);
  using V = ik::Vec<double, 3>;
  const D3 m{4, 1, 0, 1, 3, -1, 0, -1, 7};
  const auto out = ik::empty<D3>(4);
  ik::launch(1, [&](const ik::Index& i) {
    out[0] = ik::derivative([](const auto& a) { return ik::det(a); }, m);
    out[1] = ik::derivative([&](const auto& b) { return ik::solve(m, b); }, V{1, 2, 3});
    out[2] = ik::derivative([](const auto& a) { return ik::eigvalsh((a + ik::transpose(a)) / 2)[2]; }, m);
    const auto turned = [&](const ik::Val<double>& t) {
      ik::Val<V> v = ik::rotate(ik::quaternion(V{0, 0, 1}, t), V{1, 0, 0});
      v[i + 2] = t * ik::table({5.0, 6.0})[i];
      return v;
    };
    const auto [value, slope] = ik::value_and_derivative(turned, 0.0);
    out[3] = {value, slope, ik::derivative([](const auto& v) { return ik::norm(v); }, V{0, 3, 4})};
  });
  const std::vector<D3> got = out.to_vector();
  const V top = ik::transpose(ik::eigh(m).second)[2];
  CHECK(distance(got[0], ik::inverse(m) * ik::det(m)) < 1e-13);
  CHECK(distance(got[1], ik::inverse(m)) < 1e-15);
  CHECK(distance(got[2], ik::outer(top, top)) < 1e-13);
  CHECK(distance(got[3], D3{1, 0, 0, 0, 1, 5, 0, 0.6, 0.8}) < 1e-15);

  const auto length = [](const ik::Array<double>& a) {
    return ik::sum(ik::map([](const auto& t) { return ik::norm(ik::Val<V>{t, 4, 0}); }, a));
  };
  CHECK(std::abs(ik::grad(length, ik::array<double>({3})).item() - 0.6) < 1e-15);
}

TEST_CASE("a derivative of vectors is never silently wrong") {
  ON_EVERY_DEVICE();
  const auto out = ik::empty<float>(2);
  const auto calls = ik::zeros<int>(1);
  ik::launch(1, [&](const ik::Index&) {
    // It rebuilds the component that it has changed, so the slope is 1 wherever there is one.
    const auto rebuilt = [](ik::Val<M3> m) {
      return [m](const ik::Val<float>& t) {
        ik::Val<M3> changed = m;
        changed(1, 0) = t;
        const auto [values, vectors] = ik::eigh(changed);
        return ik::sum(vectors[0] * values * vectors[1]);
      };
    };
    out[0] = ik::derivative(rebuilt(M3::identity()), 0.0F);
    out[1] = ik::derivative(rebuilt(M3{1, 0, 0, 0, 1, 0, 2, 3, 5}), 0.0F);
  });
  CHECK(!std::isfinite(out.to_vector()[0]));
  CHECK(std::abs(out.to_vector()[1] - 1) < 1e-5);
  const auto counted = [&](const auto& v) { return ik::atomic_add(calls[0], 1), ik::norm(v); };
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](auto) { ik::derivative(counted, V3{}); }), "an atomic operation");
}

}  // namespace vectors_tests
