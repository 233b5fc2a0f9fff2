// Seeded views and shapes that are large enough for the schedules and tilings which small arrays never get: transposes
// over several axes, rows that are transposed in registers, and the kernels for skinny and for middling products. The
// results must have the bits of `reference`.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support.hpp"

namespace layouts_tests {
namespace {

using I = const ik::Index&;
using Numbers = std::vector<int64_t>;

class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  /// Two to five axes, some of which are short, with `size` elements or up to twice that.
  Numbers shape(int64_t size) {
    Numbers extents(static_cast<size_t>(between(2, 5)), 1);
    int64_t product = 1;
    for (size_t axis = 1; axis < extents.size(); ++axis)
      product *= extents[axis] = std::min(between(2, between(0, 1) == 0 ? 15 : 130), std::max(size / product, 1L));
    extents[0] = size / product + 1;
    shuffle(extents);
    return extents;
  }

  /// Makes, on any device, the same view of that shape: with its axes in any order, and perhaps with gaps along one.
  template <class T>
  std::function<ik::Array<T>()> view(const Numbers& shape, bool may_transpose = true) {
    Numbers order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (may_transpose) shuffle(order);
    const int64_t axis = between(0, std::ssize(shape) - 1);
    const int64_t gaps = between(0, 5);
    const int64_t start = gaps == 0 ? 1 : 0;
    const int64_t step = gaps == 1 ? between(2, 3) : 1;
    Numbers stored(shape.size());
    for (size_t k = 0; k < shape.size(); ++k)
      stored[size_t(order[k])] = k == size_t(axis) ? shape[k] * step + start : shape[k];
    std::vector<T> values(static_cast<size_t>(ik::Shape(stored).size()));
    for (T& value : values) value = T(static_cast<float>(between(40, 127)) / (std::is_integral_v<T> ? 1.0F : 80.0F));
    return [=] {
      return ik::array(values, stored).permute(order).slice(axis, start, shape[size_t(axis)] * step + start, step);
    };
  }

 private:
  void shuffle(Numbers& numbers) {
    for (int64_t k = std::ssize(numbers) - 1; k > 0; --k) std::swap(numbers[size_t(k)], numbers[size_t(between(0, k))]);
  }

  std::mt19937 random_;
};

/// `cpu` and the GPUs. A CPU's OpenCL driver would spend minutes on these kernels.
std::vector<ik::Device> tested_devices() {
  std::vector<ik::Device> all = test::devices();
  std::erase_if(all, [](const ik::Device& device) { return device.info().kind != ik::DeviceKind::gpu; });
  all.push_back(ik::device("cpu"));
  return all;
}

/// Checks that `make()` gives the same array on each device.
template <class Make>
void check_same(const char* what, const Make& make) {
  const auto on = [&](const ik::Device& device) {
    const ik::UseDevice use(device);
    return make().to_vector();
  };
  const auto expected = on(ik::device("reference"));
  for (const ik::Device& device : tested_devices()) {
    INFO(what << " on " << device.id());
    const auto got = on(device);
    REQUIRE(got.size() == expected.size());
    CHECK(std::memcmp(got.data(), expected.data(), got.size() * sizeof got[0]) == 0);
  }
}

template <class T>
void check_launches(Draw& draw) {
  const Numbers shape = draw.shape(4200);
  const auto x = draw.view<T>(shape);
  const auto y = draw.view<T>(shape, draw.between(0, 2) == 0);
  const int64_t axis = draw.between(0, std::ssize(shape) - 1);
  INFO(x().shape());
  check_same("a copy", [&] { return x().copy(); });
  check_same("a sum", [&] { return (x() + y()).eval(); });
  check_same("roll", [&] { return ik::roll(y(), 3, axis).eval(); });
  const int64_t kind = draw.between(0, 2);
  check_same("a launch", [&] {
    const ik::Array<T> a = x();
    ik::Array<T> out = y();
    ik::launch(a.shape(), [&](I i) {
      if (kind == 0) out[i] = ik::select(i % 3 == 0, a[i], out[i]);
      if (kind == 1) out[i] = ik::select(i[int(axis)] == 1, a[i] + a[i], a[i]);
      if (kind == 2) ik::if_(a[i] != out[i], [&] { out[i] = a[i] + out[i]; });
    });
    return out;
  });
}

template <class T>
void check_lines(Draw& draw) {
  const int64_t length = draw.between(2, draw.between(0, 2) == 0 ? 700 : 130);
  const Numbers shape{3, 5600 / length + 6, length};
  const auto x = draw.view<T>(shape, draw.between(0, 3) == 0);
  INFO(x().shape());
  check_same("sum", [&] { return ik::sum(x(), 2); });
  const auto images = draw.view<T>({4, 3, 16 * draw.between(1, 90)}, false);
  check_same("a sum of each channel", [&] { return ik::sum(images(), {0, 2}); });
  check_same("amin", [&] { return ik::amin(x(), {1, 2}); });
  check_same("argmax", [&] { return ik::argmax(x(), 2); });
  check_same("top_k", [&] { return ik::top_k(x(), std::min<int64_t>(length, 7), 2).indices; });
  if constexpr (!std::is_integral_v<T>) {
    check_same("mean", [&] { return ik::mean(x(), 2); });
    check_same("prod", [&] { return ik::prod(x(), 2); });
    check_same("softmax", [&] { return ik::softmax(x()); });
    check_same("a running maximum", [&] { return ik::scan(x(), ik::Max{}, 2); });
  }
}

template <class T>
void check_product(Draw& draw) {
  Numbers sides{draw.between(1, 7), draw.between(16, 90), draw.between(17, 110)};
  std::swap(sides[size_t(draw.between(0, 2))], sides[1]);
  if (draw.between(0, 2) == 0) sides = {draw.between(8, 40), draw.between(5, 40), draw.between(9, 70)};
  if (sides[0] * sides[2] < 200 && draw.between(0, 1) == 0) sides[1] += 1024;
  const auto a = draw.view<T>({sides[0], sides[1]});
  const auto b = draw.view<T>({sides[1], sides[2]});
  INFO(a().shape() << " by " << b().shape());
  check_same("matmul", [&] { return ik::matmul(a(), b()); });
}

/// Calls `check(T{}, draw)` for each seed, with one of the types in turn.
template <class... T, class Check>
void for_seeds(unsigned first, unsigned end, const Check& check) {
  for (unsigned seed = first; seed < end; ++seed) {
    INFO("seed " << seed);
    Draw draw(seed);
    unsigned k = 0;
    (..., (k++ == seed % sizeof...(T) ? check(T{}, draw) : void()));
  }
}

void check_seeds(unsigned first, unsigned count) {
  using Complex = std::complex<float>;
  for_seeds<float, uint8_t, double, ik::half, Complex>(first, first + 2 * count,
                                                       []<class T>(T, Draw& draw) { check_launches<T>(draw); });
  for_seeds<float, uint8_t, double, ik::bfloat16>(first, first + count / 2,
                                                  []<class T>(T, Draw& draw) { check_lines<T>(draw); });
  for_seeds<float, double, ik::half, Complex, int32_t>(first, first + 2 * count,
                                                       []<class T>(T, Draw& draw) { check_product<T>(draw); });
}

}  // namespace

TEST_CASE("views of thousands of elements give the bits of the reference") { check_seeds(0, 10); }

TEST_CASE("so do many more", "[.full]") { check_seeds(100, 100); }

// A GPU's model chooses other tiles for nearly every such shape.
TEMPLATE_TEST_CASE("products of middling sizes give the bits of cpu", "", double, float, int8_t) {
  Draw draw(sizeof(TestType));
  for (int round = 0; round < 12; ++round) {
    const auto side = [&] { return draw.between(8, 8 << draw.between(1, 7)); };
    const Numbers sides{side(), side() * (round % 4 == 0 ? 8 : 1), side()};
    const auto a = draw.view<TestType>({sides[0], sides[1]});
    const auto b = draw.view<TestType>({sides[1], sides[2]});
    INFO(a().shape() << " by " << b().shape());
    // Where there is no GPU, the layout of the operands must still change no bit.
    const ik::UseDevice use(ik::device("cpu"));
    const auto expected = ik::matmul(a().copy(), b().copy()).to_vector();
    for (const ik::Device& device : tested_devices()) {
      const ik::UseDevice use_other(device);
      CHECK((ik::matmul(a(), b()).to_vector() == expected));
    }
  }
}

TEST_CASE("a convolution whose channels exceed a group's shared memory is right") {
  ON_DEVICES_WHERE(candidate.info().backend == "cpu");
  Draw draw(1);
  const ik::Array<float> x = ik::floor(draw.view<float>({2, 400, 9, 21})() * 2);
  const ik::Array<float> filters = ik::floor(draw.view<float>({10, 400, 3, 3})() * 2);
  // Its sums are exact, so it is the sum of those over fewer channels.
  ik::Array<float> expected = ik::zeros<float>({2, 10, 9, 21});
  for (int first = 0; first < 400; first += 20) {
    expected += ik::nn::conv2d(x.slice(1, first, first + 20), filters.slice(1, first, first + 20), {}, {.padding = 1});
  }
  CHECK(ik::nn::conv2d(x, filters, {}, {.padding = 1}).to_vector() == expected.to_vector());
}

TEST_CASE("a large product of bfloat16 is right under Math::fast, where a CPU may use its matrix unit") {
  ON_DEVICES_WHERE(candidate.info().backend == "cpu");
  const unsigned seed = GENERATE(1U, 2U, 3U);
  Draw draw(seed);
  const auto a = draw.view<ik::bfloat16>({2, 501, 333})();
  const auto b = draw.view<ik::bfloat16>({2, 333, 411})();
  const ik::Array<float> exact = ik::matmul(ik::cast<float>(a), ik::cast<float>(b));
  const ik::UseMath fast(ik::Math::fast);
  CHECK(ik::amax(ik::abs(ik::cast<float>(ik::matmul(a, b)) / exact - 1)).item() <= 0x1p-8F + 335 * 0x1p-22F);
}

}  // namespace layouts_tests
