// What tests/numpy/library.py cannot see of selection, sparse matrices and transforms: their errors, their gradients,
// structs, and graphs.
#include <thread>

#include "tests/support.hpp"

namespace library_tests {

namespace {

using Doubles = ik::Array<double>;
using Floats = std::vector<float>;
using Places = std::vector<int64_t>;

/// Compares the gradient of a weighted sum of `function`'s results with central differences.
template <class Function>
void check_gradient(const char* name, const ik::Shape& shape, const Function& function) {
  INFO(name);
  const ik::UseDevice use(ik::device("reference"));
  const Doubles x = ik::random::normal<double>(shape, 5);
  const auto loss = [&](const Doubles& v) {
    const auto y = function(v);
    const Doubles weights = ik::random::normal<double>(y.shape(), 6);
    return ik::sum(ik::real(y) * weights + ik::imag(y) * ik::cos(weights));
  };
  const std::vector<double> slopes = ik::grad(loss, x).to_vector();
  for (size_t k = 0; k < slopes.size(); ++k) {
    const auto moved = [&](double step) {
      std::vector<double> values = x.to_vector();
      values[k] += step;
      return loss(ik::array(values, shape)).item();
    };
    CHECK(std::abs(slopes[k] - (moved(1e-6) - moved(-1e-6)) / 2e-6) < 1e-6);
  }
}

struct Particle {
  float mass;
  int32_t cell;
};

}  // namespace

TEST_CASE("selection and rearrangement have gradients") {
  const auto ints = [](const std::vector<int>& values) { return ik::array(values); };
  const auto check = [](const char* name, const auto& function) { check_gradient(name, {5, 2}, function); };
  check("take", [&](auto x) { return ik::take(x * x, ints({4, 0, 4, -1}), 0); });
  check("take_along_axis", [&](auto x) { return ik::take_along_axis(x, ints({1, 1, 0}).reshape({1, 3})); });
  check("sort", [](auto x) { return ik::sort(x, 0, ik::descending); });
  check("sort_by_key", [](auto x) { return ik::sort_by_key(ik::abs(x), x * x, 0).values; });
  check("top_k", [](auto x) { return ik::top_k(x, 2, 0).values; });
  check("compress", [](auto x) { return ik::compress(x > 0, x * x); });
  check("compress with room", [&](auto x) { return ik::compress(ints({1, 0, 1, 0, 0}), x, 0, ik::at_most(4)).result; });
  check("unique", [](auto x) { return ik::unique(x) + ik::unique_all(x).values; });
  check("bincount", [&](auto x) { return ik::bincount(ints({1, 3, 1, 0, 1}), x.at(1, 0)); });
  check("histogram", [](auto x) { return ik::histogram(x, ik::Bins{3, -1, 1}, x * x).counts; });
  check("edges", [](auto x) { return ik::histogram(x, ik::sort(x.at(1, 0))).edges; });
  check("segment_reduce", [&](auto x) { return ik::segment_reduce(x, ints({1, 1, 3, 4})); });
  check("segment_scan", [&](auto x) { return ik::segment_scan(x, ints({0, 3, 5})); });
  check("by key", [&](auto x) {
    return ik::reduce_by_key(ints({1, 1, 2, 2, 1}), ik::scan_by_key(ints({0, 0, 0, 1, 1}), x)).values;
  });
  check("roll and tile", [](auto x) { return ik::tile(ik::roll(x, 3), {2, 1, 2}); });
  check("repeat", [&](auto x) { return ik::repeat(ik::repeat(x, 2, 1), ints({0, 3, 1, 0, 2}), 0); });
  check("pad", [](auto x) { return ik::pad(ik::pad(x, 3, ik::PadMode::reflect), {{1, 0}, {0, 2}}, 7); });
  check("tril, diff and stack", [](auto x) { return ik::diff(ik::tril(ik::stack({x, x.flip(0)}), -1), 4, 1); });
  check("tensordot and vecdot", [](auto x) { return ik::vecdot(ik::tensordot(x, x, 0, 0), x.at(0, 1)); });
  check("cumprod, with zeros", [](auto x) { return ik::cumprod(ik::triu(x, -2) + ik::tril(x, -4), 0); });
  check("logarithms",
        [](auto x) { return ik::logaddexp(ik::log_softmax(x, 0), ik::logsumexp(x * x, 1, ik::keepdims)); });
}

TEST_CASE("transforms and sparse products have gradients") {
  namespace fft = ik::fft;
  const auto complex = [](const Doubles& x) { return ik::make_complex(x, x.flip(0) * x); };
  for (const int n : {4, 5, 6, 9}) {
    INFO("length " << n);
    check_gradient("fft", {5, 2},
                   [&](auto x) { return fft::fft(x, n, 0) * fft::ifft(complex(x), n, 0, fft::Norm::ortho); });
    check_gradient("rfft", {2, 6}, [&](auto x) { return fft::rfft(x, n); });
    check_gradient("irfft", {2, 4}, [&](auto x) { return fft::irfft(complex(x), n); });
  }
  check_gradient("several axes", {3, 4}, [](auto x) { return fft::irfft2(ik::square(fft::rfft2(x))); });
  const auto matrix = [](const auto& values) {
    return ik::sparse::from_coo(ik::array<int>({3, 0, 3, 1, 0, 1}), ik::array<int>({0, 2, 0, 1, 1, 2}), values, {4, 3});
  };
  check_gradient("a product", {6}, [&](auto x) { return ik::matmul(matrix(complex(x)), complex(x).reshape({3, 2})); });
  check_gradient("from the left", {6}, [&](auto x) { return ik::matmul(x.slice(0, 0, 4), matrix(x * x)); });
  check_gradient("dense", {6}, [&](auto x) { return matrix(x).to_dense() * matrix(x).transpose().diagonal(); });
}

TEST_CASE("a kernel with its own pullback works inside grad") {
  ON_EVERY_DEVICE();
  const auto scaled_product = ik::with_pullback(
      [](const ik::Array<float>& a, float scale, const ik::Array<int>& at, const ik::Array<float>& b) {
        auto y = ik::empty_like(a);
        ik::launch(y.shape(), [&](const ik::Index& i) { y[i] = scale * a[i] * b[at[i]]; });
        return y;
      },
      [](auto g, auto y, auto a, float scale, auto at, auto b) {
        return std::tuple{g * y / a, ik::cast<float>(at) * 0 + (g * scale * a).flip(0) + b * 0};
      });
  const auto at = ik::array<int>({1, 0});
  const auto a = ik::array<float>({1, 2}), b = ik::array<float>({3, 5});
  CHECK(scaled_product(a + 1, 2.0F, at, b).to_vector() == Floats{20, 18});
  const auto [of_a, of_b] = ik::grad([&](auto u, auto v) { return ik::sum(scaled_product(u * u, 2.0F, at, v)); }, a, b);
  CHECK(of_a.to_vector() == Floats{20, 24});
  CHECK(of_b.to_vector() == Floats{8, 2});
}

TEST_CASE("a pullback that would lose a gradient is refused") {
  const auto x = ik::ones<float>(3);
  const auto same = [](auto v) { return v; };
  const auto total = [](auto g, auto /*y*/, auto /*v*/) { return ik::sum(g); };
  CHECK_FAILS(ik::ShapeError, ik::grad([&](auto v) { return ik::sum(ik::with_pullback(same, total)(v)); }, x), "(3)");
  const auto capturing = [&](auto v) { return ik::sum(ik::with_pullback([&](auto u) { return u * v; }, total)(v)); };
  CHECK(test::has(test::message_of<ik::KernelError>([&] { ik::grad(capturing, x); }), "captured"));
  const auto doubled = [](auto v) { return v *= 2, v; };
  const auto writing = [&](auto v) { return ik::sum(ik::with_pullback(doubled, total)(v)); };
  CHECK(test::has(test::message_of<ik::Error>([&] { ik::grad(writing, x); }), "grad still needs"));
  CHECK(x.to_vector() == Floats{1, 1, 1});
}

TEST_CASE("a gradient is neither lost nor made NaN by a factor of 0") {
  const auto x = ik::array<float>({4, 2});
  CHECK_FAILS(ik::KernelError, ik::grad([](auto v) { return ik::sum(ik::histogram(v, 2).edges); }, x), "no derivative");
  const auto a = ik::sparse::from_dense(ik::array<float>({INFINITY, 1, 0, 1}, {2, 2}));
  CHECK(ik::grad([&](auto v) { return ik::matmul(a, v).at(0, 1); }, x).to_vector() == Floats{0, 1});
}

TEST_CASE("structs are selected and sorted") {
  ON_EVERY_DEVICE();
  const auto all = ik::array<Particle>({{1, 7}, {-2, 5}, {3, 6}});
  const auto masses = [](const ik::Array<Particle>& some) { return some.field(&Particle::mass).to_vector(); };
  const auto is_alive = all.field(&Particle::mass) > 0;
  CHECK(masses(ik::compress(is_alive, all)) == Floats{1, 3});
  CHECK(masses(ik::compress(is_alive, all, ik::at_most(3)).result) == Floats{1, 3, 0});
  CHECK(masses(ik::partition(is_alive, all).values) == Floats{1, 3, -2});
  CHECK(masses(ik::sort_by_key(all.field(&Particle::cell), all).values) == Floats{-2, 3, 1});
}

TEST_CASE("the forms that do not wait are replayed by a graph") {
  ON_EVERY_DEVICE();
  const auto x = ik::array<int>({0, 0, 0, 0, 0});
  const auto a = ik::sparse::from_dense(ik::eye<float>(5, 5, -1));
  ik::Padded<ik::Array<int>> kept;
  ik::Padded<ik::Keyed<int, int64_t>> runs;
  ik::Array<int64_t> counts;
  ik::Array<float> smoothed;
  const ik::Graph graph = ik::record([&] {
    kept = ik::unique(ik::compress(x > 1, x, ik::at_most(4)).result, ik::at_most(4));
    runs = ik::reduce_by_key(x, x, ik::at_most(5));
    counts = ik::bincount(x, ik::at_most(4));
    smoothed = ik::rint(ik::fft::irfft(ik::fft::rfft(ik::matmul(ik::cast<float>(x), a), 74), 74).slice(0, 0, 4));
  });
  for (int round = 0; round < 2; ++round) {
    x.copy_from(std::vector{3, 3, round, 2, 3});
    graph.replay();
    CHECK(kept.result.to_vector() == std::vector{2, 3, 0, 0});
    CHECK(kept.count.item() == 2);
    CHECK(runs.result.values.to_vector() == Places{6, round, 2, 3, 0});
    CHECK(counts.to_vector() == Places{1 - round, round, 1, 3});
    CHECK(smoothed.to_vector() == Floats{3, float(round), 2, 3});
  }
}

TEST_CASE("repeated calls follow their numbers and arrays") {
  const auto x = ik::arange<float>(0, 6);
  for (int round = 1; round < 5; ++round) {
    const auto limit = static_cast<float>(round);
    CHECK(ik::compress(x < limit, x + limit).to_vector() == ik::arange<float>(limit, 2 * limit).to_vector());
    CHECK(ik::histogram(x, ik::Bins{1, 0, double(limit)}).counts.item() == round + 1);
    CHECK(ik::roll(x * limit, round).to_vector()[size_t(round) + 1] == limit);
    CHECK(ik::top_k(x * limit, 1).values.item() == 5 * limit);
    CHECK(ik::searchsorted(x, limit).item() == round);
    CHECK(ik::segment_reduce(x * limit, ik::array<int>({round, round + 1})).item() == limit * limit);
    CHECK(ik::fft::rfft(x * limit).to_vector()[0] == 15 * limit);
    const auto a =
        ik::sparse::from_csr(ik::array<int>({0, 1}), ik::array<int>({round}), ik::array<float>({limit}), {1, 6});
    CHECK(ik::matmul(a, x).item() == limit * limit);
  }
  x.assign(ik::roll(x, 1));
  CHECK(x.to_vector() == Floats{5, 0, 1, 2, 3, 4});
}

TEST_CASE("threads share the plans of transforms") {
  std::array<float, 4> sums{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (float& sum : sums)
      threads.emplace_back([&] { sum = ik::fft::fft(ik::ones<float>(43)).to_vector()[0].real(); });
  }
  for (const float sum : sums) CHECK(std::abs(sum - 43) < 1e-4);
}

TEST_CASE("a wrong shape or count is named") {
  const auto x = ik::ones<float>({2, 3});
  const auto k = ik::array<int>({0, 1});
  CHECK_FAILS(ik::ShapeError, ik::compress(k, x), "compress", "(6)", "(2)");
  CHECK_FAILS(ik::ShapeError, ik::compress(k, x, 0, ik::at_most(-1)), "at_most", "-1");
  CHECK_FAILS(ik::ShapeError, ik::top_k(x, 4), "top_k", "0 to 3");
  CHECK_FAILS(ik::ShapeError, (void)ik::partition(x, 3), "partition", "3 is out of range");
  CHECK_FAILS(ik::ShapeError, (void)ik::sort_by_key(x, k), "sort_by_key", "(2, 3)", "(2)");
  CHECK_FAILS(ik::ShapeError, ik::searchsorted(x, 1), "rank 1");
  CHECK_FAILS(ik::ShapeError, ik::take_along_axis(x, k), "take_along_axis", "rank");
  CHECK_FAILS(ik::ShapeError, ik::bincount(k, x), "a weight for each");
  CHECK_FAILS(ik::ShapeError, ik::histogram(x, 0), "at least 1 bin");
  CHECK_FAILS(ik::ShapeError, ik::histogram(x, ik::Bins{2, 1, 0}), "does not fall");
  CHECK_FAILS(ik::ShapeError, ik::segment_reduce(x, k.slice(0, 0, 0)), "offsets");
  CHECK_FAILS(ik::ShapeError, (void)ik::tile(x, {2, -1}), "tile", "-1");
  CHECK_FAILS(ik::ShapeError, (void)ik::repeat(x, INT64_MAX), "too large");
  CHECK_FAILS(ik::ShapeError, (void)ik::pad(x, {{1, 1}, {0, -2}}), "pad", "-2");
  CHECK_FAILS(ik::ShapeError, ik::squeeze(x, 0), "extent 1");
  CHECK_FAILS(ik::ShapeError, ik::stack({x, x.transpose()}), "stack", "(3, 2)");
  CHECK_FAILS(ik::ShapeError, ik::tensordot(x, x, 1), "tensordot");
  CHECK_FAILS(ik::ShapeError, ik::linspace<float>(0, 1, -2), "count");
  CHECK_FAILS(ik::ShapeError, ik::arange<int>(0, 9, 0), "step");
  CHECK_FAILS(ik::ShapeError, ik::arange<uint8_t>(9, -9, -3), "fit");
  CHECK_FAILS(ik::ShapeError, ik::fft::fft(x, 0), "fft", "length");
  CHECK_FAILS(ik::ShapeError, ik::fft::fftn(x, {.axes = {0, -2}}), "at most once");
  CHECK_FAILS(ik::ShapeError, ik::matmul(ik::sparse::from_dense(x), ik::ones<float>(2)), "(2, 3)", "(3)");
  CHECK_FAILS(ik::Error, (void)ik::record([&] { (void)ik::unique(x); }), "unique", "at_most");
  CHECK_FAILS(ik::Error, (void)ik::sparse::Csr<float>().nnz(), "refers to nothing");
  CHECK_FAILS(ik::Error, ik::sparse::from_dense(x).indices().fill(9), "sparse matrix");
}

TEST_CASE("a wrong index is named") {
  ON_EVERY_DEVICE();
  const auto x = ik::ones<float>(3);
  const auto ints = [](const std::vector<int>& values) { return ik::array(values); };
  const auto fails = [&](const char* phrase, const auto& action) {
    const std::string message = test::message_of<ik::KernelError>(action);
    INFO(message);
    CHECK(test::has(message, phrase));
    CHECK(test::has(message, "library.cpp"));
  };
  const auto read = [](const auto& result) { std::ignore = result.to_vector(); };
  fails("3 entries, which do not fit at_most(2)", [&] { read(ik::compress(x, x, ik::at_most(2)).result); });
  fails("element 2 is less than element 1", [&] { read(ik::searchsorted(ints({1, 5, 2}), 3)); });
  fails("got -4", [&] { read(ik::bincount(ints({1, -4, 2}))); });
  fails("5 has no bin", [&] { read(ik::bincount(ints({1, 5, 2}), ik::at_most(5))); });
  fails("edge 2 is 1", [&] { read(ik::histogram(x, ik::array<float>({0, 2, 1})).counts); });
  fails("counts[1] is -1", [&] { read(ik::repeat(x, ints({1, -1, 2}))); });
  fails("offsets[2] is 1, after 2", [&] { read(ik::segment_reduce(x, ints({0, 2, 1}))); });
  fails("offsets[2] is 4", [&] { read(ik::segment_reduce(x, ints({0, 2, 4}))); });
  fails("index 3 is out of range", [&] { read(ik::take_along_axis(x, ints({0, 3}))); });
  fails("indptr[2] is 1, after 2", [&] { ik::sparse::from_csr(ints({0, 2, 1, 3}), ints({0, 1, 2}), x, {3, 3}); });
  fails("from 0 to the 3 entries", [&] { ik::sparse::from_csr(ints({1, 2, 3, 3}), ints({0, 1, 2}), x, {3, 3}); });
  fails("indices[1] is 3", [&] { ik::sparse::from_csr(ints({0, 1, 2, 3}), ints({0, 3, 2}), x, {3, 3}); });
  fails("row -1", [&] { ik::sparse::from_coo(ints({0, -1, 2}), ints({0, 1, 2}), x, {3, 3}); });
  fails("index -4 is out of range", [&] { ik::put(x, ints({-4}), 2), read(x); });
  test::check_still_works();
}

}  // namespace library_tests
