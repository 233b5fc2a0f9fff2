// Inputs that broke other array libraries, and bad ones. tests/numpy/programs.py has the ordinary ones.
#include <cmath>

#include "tests/support.hpp"

namespace algorithms_tests {

using I = const ik::Index&;
using Floats = std::vector<float>;
using Longs = std::vector<int64_t>;

TEST_CASE("nothing sums to 0, and has no maximum") {
  ON_EVERY_DEVICE();
  const auto nothing = ik::empty<float>({3, 0, 2});
  CHECK(ik::sum(ik::full<float>({}, 2.5)).item() == 2.5);
  CHECK(ik::sum(nothing).item() == 0);
  CHECK(ik::prod(nothing, {1}).to_vector() == Floats(6, 1));
  CHECK(ik::all(nothing).item());
  CHECK(std::isnan(ik::mean(nothing).item()));
  CHECK(ik::reduce(nothing, 7, ik::Max{}).item() == 7);
  CHECK(ik::amax(nothing, {0, 2}, ik::keepdims).shape() == ik::Shape{1, 0, 1});
  CHECK(ik::cumsum(nothing, 1).shape() == nothing.shape());
  CHECK(ik::argsort(nothing).shape() == nothing.shape());
  CHECK(ik::matmul(nothing.permute({0, 2, 1}), nothing).to_vector() == Floats(12, 0));
  CHECK_FAILS(ik::ShapeError, ik::amax(nothing), "amax", "(3, 0, 2) is empty along axis 1");
  const auto place = [](const ik::Index& i) { return i; };
  CHECK_FAILS(ik::ShapeError, ik::launch_reduce(0, place, ik::Min{}), "the shape (0) is empty", "size()");
  CHECK_FAILS(ik::ShapeError, ik::argmin(nothing, 1), "argmin");
}

TEST_CASE("NaN wins, the first one counts, and -0 is below +0") {
  ON_EVERY_DEVICE();
  const auto few = ik::array<float>({1, NAN, 5, NAN});
  const auto spread = ik::ones<float>(30000);
  spread.slice(0, 9001, 30000, 7000).fill(NAN);
  CHECK(std::isnan(ik::amax(few).item()));
  CHECK(ik::argmax(few).item() == 1);
  CHECK(std::isnan(ik::amin(spread).item()));
  CHECK(ik::argmin(spread).item() == 9001);
  const auto zeros = ik::array<float>({0, -0.0F, -0.0F, 0}, {2, 2});
  CHECK(ik::argmax(zeros, 1).to_vector() == Longs{0, 1});

  const auto mixed = ik::array<float>({NAN, 0, INFINITY, -NAN, -0.0F, -INFINITY, 0});
  CHECK(ik::argsort(mixed).to_vector() == Longs{5, 4, 1, 6, 2, 0, 3});
  CHECK(ik::argsort(mixed.broadcast_to({100, 7}).reshape(700)).slice(0, 99, 700, 100).to_vector() ==
        Longs{698, 697, 349, 699, 695, 346, 696});
  CHECK(std::isnan(ik::sort(mixed).at(0, -2).item()));
}

TEST_CASE("sums do not drift, and small types widen") {
  ON_EVERY_DEVICE();
  CHECK(ik::sum(ik::full<float>(1000000, 100)).item() == 1e8);
  CHECK(ik::mean(ik::ones<ik::half>(100000)).item() == 1);
  CHECK(ik::sum(ik::full<int8_t>(1000, 100)).item() == 100000);
  const auto x = ik::array<float>({1e4F + 1, 1e4F + 3, 3, 4}, {2, 2});
  CHECK(ik::var(x, 1).to_vector() == Floats{1, 0.25});
  CHECK(ik::norm(ik::make_complex(x.at(0, 1), 0)).item() == 5);
}

TEST_CASE("scans of views, of columns and from a first value") {
  ON_EVERY_DEVICE();
  CHECK(ik::cumsum(ik::arange<int64_t>(1, 11).reshape({1, 10}).slice(1, 3, 10), 0).to_vector() ==
        Longs{4, 5, 6, 7, 8, 9, 10});
  const auto columns = ik::cumsum(ik::ones<float>({1025, 2}), 0);
  CHECK(ik::all(columns.transpose() == ik::arange<float>(1, 1026)).item());
  CHECK(ik::scan(ik::ones<int64_t>(513), 1, ik::Sum{}).to_vector() == ik::arange<int64_t>(2, 515).to_vector());
  const auto latest = [](const ik::Int& a, const ik::Int& b) { return ik::select(b != 0, b, a); };
  CHECK(ik::scan(ik::array<int64_t>({0, 4, 0, 0, 2, 0}), latest).to_vector() == Longs{0, 4, 4, 4, 2, 2});
  const auto halves = ik::array<ik::half>({1, 2, 3}, {1, 3}).slice(1, 1, 3);
  CHECK(ik::cast<float>(halves.copy()).to_vector() == Floats{2, 3});
}

TEST_CASE("launch_reduce runs each item once, and may write") {
  ON_EVERY_DEVICE();
  const ik::Shape shape = GENERATE(ik::Shape{7, 11}, ik::Shape{300, 233});
  const auto visits = ik::zeros<int32_t>(shape);
  CHECK(ik::launch_reduce(
            shape, [&](I i) { return visits[i] += 1, i[1]; }, ik::Sum{})
            .item() == shape.size() * (shape[1] - 1) / 2);
  CHECK(ik::all(visits == 1).item());
  CHECK(ik::launch_reduce(
            0, [](I i) { return i; }, ik::Product{})
            .item() == 1);
  CHECK_FAILS(ik::ShapeError,
              ik::launch_reduce(
                  0, [](I i) { return i; }, ik::Max{}),
              "launch_reduce");
}

TEST_CASE("an index out of range in take is an error") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int64_t>(0, 6).reshape({2, 3});
  CHECK(ik::take(a, ik::array<int8_t>({-1, 0}, {2, 1}), 1).shape() == ik::Shape{2, 2, 1});
  CHECK(ik::take(a.transpose(), ik::array<int8_t>({-1, 1})).to_vector() == Longs{5, 3});
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN}) {
    CHECK_FAILS(ik::KernelError, (void)ik::take(a, ik::array<int64_t>({0, index}), 1).to_vector(),
                "index " + std::to_string(index), "axis 1 of (2, 3)");
  }
  CHECK_FAILS(ik::KernelError, (void)ik::take(a, ik::full<uint64_t>(1, UINT64_MAX)).to_vector(), "out of range");
  CHECK_FAILS(ik::KernelError, (void)ik::take(ik::empty<float>(0), ik::zeros<int32_t>(1)).to_vector(), "out of range");
  test::check_still_works();
}

TEST_CASE("bad axes and shapes are refused") {
  const auto a = ik::zeros<float>({2, 3});
  CHECK_FAILS(ik::ShapeError, ik::sum(a, {1, -1}), "sum", "at most once", "(1, -1)");
  CHECK_FAILS(ik::ShapeError, ik::mean(a, 2), "mean", "got 2");
  CHECK_FAILS(ik::ShapeError, ik::cumsum(a, -3), "cumsum");
  CHECK_FAILS(ik::ShapeError, ik::sort(ik::zeros<float>({})), "sort");
  CHECK_FAILS(ik::ShapeError, ik::dot(a, a.transpose()), "(2, 3) and (3, 2)");
  CHECK_FAILS(ik::ShapeError, ik::matmul(a, a), "(2, 3) and (2, 3)");
  CHECK_FAILS(ik::ShapeError, ik::matmul(ik::zeros<float>({4, 2, 2}), ik::zeros<float>({3, 2, 2})), "batch");
  CHECK_FAILS(ik::ShapeError, ik::concatenate({a, a.transpose()}), "(2, 3) and (3, 2)");
  CHECK_FAILS(ik::ShapeError, ik::concatenate(std::vector<ik::Array<float>>()), "at least one");
}

TEST_CASE("large tiles of matmul give the bits of small ones, for every kind of number", "[.full]") {
  ON_EVERY_DEVICE();
  const int64_t n = device.info().kind == ik::DeviceKind::gpu ? 1540 : device.id() == "reference" ? 50 : 260;
  const auto check = [&](const auto& a, const auto& b) {
    const auto whole = ik::matmul(a, b);
    for (const int64_t row : {int64_t{0}, n - 3})
      CHECK(ik::all(whole.slice(0, row, row + 3) == ik::matmul(a.slice(0, row, row + 3), b)).item());
  };
  const auto x = ik::random::normal<float>({n, 37}, 1);
  const auto y = ik::random::normal<float>({37, n}, 2);
  check(x, y);
  check(ik::cast<ik::half>(x), ik::cast<ik::half>(y));
  check(ik::make_complex(x, 1), ik::make_complex(2, y));
  if (device.supports<double>()) check(ik::cast<double>(x), y);
}

TEMPLATE_TEST_CASE("long products, scans and statistics have the bits of reference, for every kind of number",
                   "[.full]", int8_t, uint64_t, ik::half, float, double, std::complex<float>, std::complex<double>) {
  using T = TestType;
  ON_DEVICES_WHERE(candidate.id() != "reference" && candidate.info().fp64 && candidate.info().exact);
  const auto values = [](const ik::Shape& shape, int seed) {
    const auto draw = [&](int stream) {
      return ik::random::normal<float>(shape, 2 * uint64_t(seed) + uint64_t(stream));
    };
    if constexpr (ik::detail::Complex<T>) {
      return ik::cast<T>(ik::make_complex(draw(0), draw(1))).eval();
    } else {
      return ik::cast<T>(draw(0) * (ik::detail::Integer<T> ? 50 : 1)).eval();
    }
  };
  const auto agrees = [](const auto& function, const auto&... x) {
    const ik::Device oracle = ik::device("reference");
    return function(x...).to_vector() == function(x.to(oracle)...).to_vector();
  };
  // Each is (batch, rows, k, columns).
  for (const ik::Shape& s : std::initializer_list<ik::Shape>{
           {1, 1, 40'000, 1}, {2, 37, 2051, 1}, {1, 1, 1100, 130}, {70, 1, 64, 1}, {1, 5, 17'500, 3}}) {
    INFO(s);
    CHECK(agrees([](const auto& a, const auto& b) { return ik::matmul(a, b); }, values({s[0], s[1], s[2]}, 1),
                 values({s[2], s[3]}, 2)));
  }
  for (const ik::Shape& s : std::initializer_list<ik::Shape>{{2, 70'001, 1}, {1, 4099, 19}, {1500, 45, 1}}) {
    INFO(s);
    const ik::Array<T> x = values(s, 3);
    CHECK(agrees([](const auto& a) { return ik::exclusive_scan(a, ik::Sum{}, 1); }, x));
    CHECK(agrees([](const auto& a) { return ik::var(a, 1); }, x));
    CHECK(agrees([](const auto& a) { return ik::mean(a, 1); }, x));
  }
}

TEST_CASE("a kernel that is not traced again still gets the arrays and numbers of its own call") {
  ON_EVERY_DEVICE();
  const ik::Array<float> a = ik::array<float>({1, 2, 3, 4}, {2, 2});
  const ik::Array<float> b = ik::array<float>({0, 1, 1, 0}, {2, 2});
  const auto product = [](const ik::Array<float>& x, const ik::Array<float>& y) {
    return ik::matmul(x, y).to_vector();
  };
  CHECK(product(a, a.transpose()) == std::vector<float>{5, 11, 11, 25});
  CHECK(product(a, b.transpose()) == std::vector<float>{2, 1, 4, 3});
  CHECK(product(b, a.transpose()) == std::vector<float>{2, 4, 1, 3});
  for (const double ddof : {0, 2, 3, 0}) CHECK(ik::var(a, ik::ddof(ddof)).item() == 5 / (4 - ddof));
}

TEST_CASE("a combiner sees only real values, never padding") {
  ON_EVERY_DEVICE();
  const auto least = [](const ik::Int& u, const ik::Int& v) {
    ik::check(u > 0 && v > 0, "padding");
    return ik::min(u, v);
  };
  for (const ik::Shape& shape : {ik::Shape{1, 5, 1}, ik::Shape{1, 20, 8}, ik::Shape{3, 300, 9}}) {
    const auto a = (ik::arange<int64_t>(0, shape.size()).reshape(shape) + 7).eval();
    const auto first = a.slice(1, 0, 1);
    CHECK(ik::reduce(a, 1 << 20, least, 1).to_vector() == first.to_vector());
    CHECK(ik::scan(a, 1 << 20, least, 1).to_vector() == first.broadcast_to(shape).to_vector());
  }
  const auto ranks = ik::arange<int32_t>(0, 9);
  const auto by_rank = [&](ik::Int u, const ik::Int& v) {
    ik::if_(ranks[v - 1] < ranks[u - 1], [&] { u = v; });
    return u;
  };
  const auto out = ik::empty<int64_t>(3);
  ik::launch_groups(1, 3, [&](ik::Group g) { out[g.local()] = g.exclusive_scan(5 - g.local(), 9, by_rank); });
  CHECK(out.to_vector() == std::vector<int64_t>{9, 5, 4});
}

TEST_CASE("what reads no array follows the other operands to their device") {
  const ik::Device reference = ik::device("reference");
  const ik::UseDevice use(ik::device("cpu"));
  const auto g = ik::generate({2, 2}, [](ik::Index i) { return ik::cast<float>(i); });
  const auto ones = ik::ones<float>({2, 2}, reference);
  CHECK(ik::matmul(g, ones).to_vector() == std::vector<float>{1, 1, 5, 5});
  CHECK(ik::matmul(ones, ik::exp2(g)).to_vector() == std::vector<float>{5, 10, 5, 10});
  CHECK(ik::take(g, ik::full<int32_t>(1, 3, reference)).item() == 3);
  CHECK(ik::concatenate<float>({g, ones}).device() == reference);
  const auto here = ik::ones<float>({2, 2});
  CHECK_FAILS(ik::KernelError, ik::matmul(here, ones), "matmul", "on cpu", "on reference");
  CHECK_FAILS(ik::KernelError, ik::concatenate({here, ones}), "concatenate", "to(device)");
}

TEST_CASE("dot takes the common type, and launch_reduce the options of launch") {
  CHECK(ik::dot(ik::full<int32_t>(3, -2), ik::full<uint8_t>(3, 200)).item() == -1200);
  const auto a = ik::ones<float>(4, ik::device("cpu"));
  const auto past_the_end = [&](ik::Index i) { return a[i + 1]; };
  CHECK_THROWS_AS(ik::launch_reduce(4, past_the_end, ik::Sum{}, {.checked = true}).item(), ik::KernelError);
}

}  // namespace algorithms_tests
