// Matrix fragments as users write with them, and the library's products under Math::fast. The conformance suite has
// the bits of each type.
#include "tests/support.hpp"

namespace fragments_tests {

using test::at;

namespace {

/// Small integers, whose products are exact in every type and order.
template <class T>
ik::Array<T> pattern(const ik::Shape& shape, int seed) {
  return ik::generate(shape, [&](const ik::Index& i) { return ik::cast<T>((i * i + i / 7 + seed) % 7 - 3); });
}

template <class T>
std::vector<float> floats(const ik::Array<T>& x) {
  return ik::cast<float>(x).eval().to_vector();
}

}  // namespace

TEST_CASE("for_each guards the edges of a product whose extents fit no fragment") {
  ON_EVERY_DEVICE();
  const auto a = pattern<float>({21, 19}, 1);
  const auto b = pattern<float>({11, 19}, 2).transpose();
  const auto c = ik::zeros<float>({21, 11});
  ik::launch_groups({2, 2}, 32, [&](const ik::Group& g) {
    const ik::Tile tile = g.tile(32);
    const ik::Int top = g.index()[0] * 16;
    const ik::Int left = g.index()[1] * 8;
    ik::SumFragment<float, 16, 8> sum(tile);
    sum.fill(0.5F);
    for (const ik::Int k : ik::range(0, 19, 8)) {
      ik::LeftFragment<float, 16, 8> x(tile);
      ik::RightFragment<float, 8, 8> y(tile);
      x.for_each([&](auto r, auto d, auto& v) { v = ik::select(top + r < 21 && k + d < 19, a(top + r, k + d), 0); });
      y.for_each([&](auto d, auto s, auto& v) { v = ik::select(k + d < 19 && left + s < 11, b(k + d, left + s), 0); });
      sum.multiply_add(x, y);
    }
    sum.for_each([&](auto r, auto s, auto& v) {
      ik::if_(top + r < 21 && left + s < 11, [&] { c(top + r, left + s) = ik::max(v, 0); });
    });
  });
  CHECK(c.to_vector() == ik::max(ik::matmul(a, b) + 0.5F, 0).eval().to_vector());
}

TEST_CASE("a fragment loads an expression, is copied as a value, and passes a result on through shared memory") {
  ON_EVERY_DEVICE();
  const auto a = pattern<ik::half>({16, 16}, 3);
  const auto out = ik::zeros<float>({2, 16, 16});
  const auto first = out.at(0, 0);
  const auto second = out.at(0, 1);
  const auto negated = -a;
  ik::launch_groups(1, 32, [&](const ik::Group& g) {
    const ik::Tile tile = g.tile(32);
    ik::LeftFragment<ik::half, 16, 16> x(tile);
    ik::RightFragment<ik::half, 16, 16> y(tile);
    ik::SumFragment<float, 16, 16> sum(tile);
    x.load(negated, 0, 0);
    y.load(a, 0, 0);
    sum.multiply_add(x, y);
    const auto once = sum;
    const auto between = g.shared<ik::half>({16, 16});
    sum.store(between, 0, 0);
    g.barrier();
    x.load(between, 0, 0);
    sum.multiply_add(x, y);
    once.store(first, 0, 0);
    sum.store(second, 0, 0);
  });
  const ik::Array<float> wide = ik::cast<float>(a);
  const ik::Array<float> square = ik::matmul(-wide, wide);
  CHECK(first.to_vector() == square.to_vector());
  CHECK(second.to_vector() == (square + ik::matmul(square, wide)).eval().to_vector());
}

TEST_CASE("the tiles of a group multiply different numbers of fragments") {
  ON_EVERY_DEVICE();
  const auto a = pattern<float>({16, 8}, 1);
  const auto b = pattern<float>({8, 8}, 2);
  const auto c = ik::zeros<float>({32, 8});
  ik::launch_groups(1, 96, [&](const ik::Group& g) {
    const ik::Tile tile = g.tile(32);
    ik::return_if(tile.index() == 0);
    ik::LeftFragment<float, 16, 8> x(tile);
    ik::RightFragment<float, 8, 8> y(tile);
    ik::SumFragment<float, 16, 8> sum(tile);
    x.load(a, 0, 0);
    y.load(b, 0, 0);
    for ([[maybe_unused]] const ik::Int& k : ik::range(tile.index())) sum.multiply_add(x, y);
    sum.store(c, 16 * (tile.index() - 1), 0);
  });
  const ik::Array<float> once = ik::matmul(a, b);
  CHECK(c.to_vector() == ik::concatenate<float>({once, once * 2}).to_vector());
}

TEST_CASE("mistakes with fragments are refused") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({16, 8});
  using Left = ik::LeftFragment<float, 16, 8>;
  const auto run = [&](const auto& body) {
    ik::launch_groups(1, 64, body);
    device.synchronize();
  };
  using Right = ik::RightFragment<float, 8, 8>;
  using Sum = ik::SumFragment<float, 16, 8>;
  // clang-format off
  CHECK_FAILS(ik::ShapeError, run([&](const ik::Group& g) { Left(g.tile(16)).fill(1); }), "a tile of 32 items", "got one of 16");
  CHECK_FAILS(ik::KernelError, run([&](const ik::Group& g) { const ik::Tile t = g.tile(32); ik::if_(t.local() == 0, [&] { Sum(t).multiply_add(Left(t), Right(t)); }); }), "this multiply_add", "the ik::if_ at " + at(__LINE__));
  CHECK_FAILS(ik::KernelError, run([&](const ik::Group& g) { Left(g.tile(32)).store(a, g.tile(32).index() * 16, 0); }), "out of range");
  // clang-format on
  test::check_still_works();
}

TEST_CASE("products under Math::fast are right for any extents and layouts") {
  ON_EVERY_DEVICE();
  const auto check = [&]<class T>(T, int64_t rows, int64_t depth, int64_t columns) {
    CAPTURE(rows, depth, columns);
    const auto a = pattern<T>({depth, rows}, 1).transpose();
    const auto b = pattern<T>({depth, columns}, 2);
    const ik::nn::Chain<T> layer{ik::nn::Dense<T>(b.transpose(), pattern<T>(columns, 3), ik::nn::relu)};
    const std::array exact{floats(ik::matmul(a, b)), floats(layer(a))};
    const ik::UseMath fast(ik::Math::fast);
    CHECK(floats(ik::matmul(a, b)) == exact[0]);
    CHECK(floats(layer(a)) == exact[1]);
  };
  check(ik::half{}, 33, 70, 18);
  check(float{}, 20, 41, 24);
  if (device.info().backend != "cuda") return;
  // These are padded, given to the vendor's BLAS, or both.
  check(ik::half{}, 1001, 999, 1003);
  check(ik::bfloat16{}, 1535, 1025, 1537);
  check(ik::half{}, 1536, 1024, 1544);
  check(float{}, 1536, 1024, 1540);
}

TEST_CASE("a large product under Math::fast can be recorded") {
  ON_EVERY_DEVICE();
  const int64_t side = device.info().backend == "cuda" ? 1408 : 24;
  const auto a = pattern<ik::half>({2, side, side}, 1);
  const auto c = ik::zeros<ik::half>(a.shape());
  const ik::Graph graph = ik::record([&] {
    const ik::UseMath fast(ik::Math::fast);
    c.assign(ik::matmul(a, a.permute({0, 2, 1})));
  });
  a.assign(pattern<ik::half>(a.shape(), 2));
  graph.replay();
  CHECK(floats(c) == floats(ik::matmul(a, a.permute({0, 2, 1}))));
}

}  // namespace fragments_tests
