// Random layouts that are large enough for the longer schedules, beside `reference`, which has none.
#include <algorithm>
#include <numeric>
#include <random>

#include "tests/support.hpp"

namespace schedules_tests {

namespace {

using Numbers = std::vector<int64_t>;

constexpr unsigned seeds_each = 6;

class Layouts {
 public:
  explicit Layouts(unsigned seed) : random_(seed), extents_(static_cast<size_t>(between(1, 3))) {
    do {
      for (int64_t& extent : extents_)
        extent = between(0, 3) == 0 ? between(1, 9) : between(15, extents_.size() == 1 ? 9000 : 140);
    } while (shape().size() <= 4096 || shape().size() > 60000);
  }

  [[nodiscard]] ik::Shape shape() const { return extents_; }

  /// A new array, and a view of it: with margins that keep it aligned or do not, and sometimes with its axes in
  /// another order.
  template <class T>
  std::pair<ik::Array<T>, ik::Array<T>> next() {
    Numbers order(extents_.size());
    std::iota(order.begin(), order.end(), 0);
    if (between(0, 2) == 0) std::shuffle(order.begin(), order.end(), random_);
    const bool aligned = between(0, 1) == 0;
    Numbers stored(order.size());
    for (size_t d = 0; d < order.size(); ++d) {
      const bool is_innermost = order[d] + 1 == std::ssize(order);
      stored[static_cast<size_t>(order[d])] = aligned && is_innermost ? (extents_[d] + 16) / 16 * 16 : extents_[d] + 1;
    }
    std::vector<T> values(static_cast<size_t>(ik::Shape(stored).size()));
    for (T& value : values) value = static_cast<T>(random_() % 100);
    const ik::Array<T> whole = ik::array(values, stored);
    ik::Array<T> view = whole.permute(order);
    const int64_t first = aligned ? 0 : 1;
    for (int d = 0; d < view.rank(); ++d) view = view.slice(d, first, first + shape()[d]);
    return {whole, view};
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  std::mt19937 random_;
  Numbers extents_;
};

template <class Out, class In>
std::vector<Out> run(unsigned seed) {
  Layouts layouts(seed);
  const auto out = layouts.next<Out>();
  const ik::Array<Out> x = layouts.next<Out>().second;
  const ik::Array<In> y = layouts.next<In>().second;
  const auto body = [&](const ik::Index& i) {
    ik::Val<In> near = y[i];
    if (seed % 3 == 0) {
      ik::Coords at = i.coords();
      const ik::Val<In> here = y(at);
      at[0] += 1;
      near = here - ik::select(at[0] < ik::param(y.shape()[0]), y(at), In{1});
    }
    out.second[i] =
        x[i] + ik::cast<Out>(near) + (seed % 5 == 0 ? out.second[i] + ik::cast<Out>(i % 7) : ik::Val<Out>());
  };
  ik::launch(layouts.shape(), body, {.specialize = ik::Specialize::always});
  return out.first.to_vector();
}

template <class Out, class In>
void compare(unsigned first_seed) {
  for (unsigned seed = first_seed; seed < first_seed + seeds_each; ++seed) {
    const std::vector<Out> expected = [&] {
      const ik::UseDevice use(ik::device("reference"));
      return run<Out, In>(seed);
    }();
    for (const ik::Device& device : ik::devices()) {
      INFO("seed " << seed << " on " << device.id());
      const ik::UseDevice use(device);
      CHECK((run<Out, In>(seed) == expected));
    }
  }
}

/// Rows of an odd length start at every distance from a cache line.
template <class T>
void check_streamed(int64_t margin) {
  const int64_t length = 65 * 64 + 1;
  const int64_t rows = (int64_t{65} << 20) / int64_t{sizeof(T)} / (length - 2 * margin);
  const ik::Array<T> whole = ik::full<T>({rows, length}, 1);
  const ik::Array<T> inside = whole.slice(1, margin, length - margin);
  ik::launch(inside.shape(), [&](const ik::Index& i) { inside[i] = ik::cast<T>(i & 63); });
  const std::vector<T> got = whole.to_vector();
  int64_t wrong = 0;
  for (int64_t row = 0, item = 0; row < rows; ++row) {
    for (int64_t k = 0; k < length; ++k) {
      const bool is_inside = k >= margin && k < length - margin;
      wrong += got[static_cast<size_t>(row * length + k)] != static_cast<T>(is_inside ? item++ & 63 : 1);
    }
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("random layouts give what reference gives") {
  compare<int8_t, int8_t>(0);
  compare<float, float>(1000);
  compare<float, int16_t>(2000);
  compare<int32_t, int64_t>(3000);
}

TEST_CASE("bytes are transposed whichever way is written, with whole strips and without") {
  ON_EVERY_DEVICE();
  const int64_t n = GENERATE(264, 267);
  const ik::Array<uint8_t> x = ik::cast<uint8_t>(ik::arange<int64_t>(0, n * n) % 251).eval().reshape({n, n});
  const ik::Array<uint8_t> transposed = x.transpose();
  const ik::Array<uint8_t> read = ik::empty_like(x);
  const ik::Array<uint8_t> written = ik::empty_like(x).transpose();
  ik::launch(x.shape(), [&](const ik::Index& i) { read[i] = transposed[i]; });
  ik::launch(x.shape(), [&](const ik::Index& i) { written[i] = x[i] + ik::cast<uint8_t>(i); });
  std::vector<uint8_t> expected_read;
  std::vector<uint8_t> expected_written;
  for (int64_t k = 0; k < n * n; ++k) {
    expected_read.push_back(static_cast<uint8_t>((k % n * n + k / n) % 251));
    expected_written.push_back(static_cast<uint8_t>(k % 251 + k));
  }
  CHECK((read.to_vector() == expected_read));
  CHECK((written.to_vector() == expected_written));
}

TEST_CASE("a transpose may have a large local array") {
  ON_EVERY_DEVICE();
  const ik::Array<int32_t> x = ik::arange<int32_t>(0, 67 * 67).reshape({67, 67}).transpose();
  const ik::Array<int32_t> out = ik::empty<int32_t>(x.shape());
  ik::launch(out.shape(), [&](const ik::Index& i) {
    const ik::Local<int32_t> held = ik::local<int32_t>(2048);
    held[i[0]] = x[i];
    out[i] = held[i[0]] + held[i[0] + 1];
  });
  CHECK(out.to_vector() == x.to_vector());
}

TEST_CASE("an array that is stored past the caches is whole, and its margins are untouched") {
  const ik::UseDevice use(ik::device("cpu"));
  check_streamed<int8_t>(3);
  check_streamed<float>(1);
  check_streamed<double>(0);
}

TEST_CASE("so is one with short rows") {
  const ik::UseDevice use(ik::device("cpu"));
  for (const ik::Shape& shape : {ik::Shape{3000001, 3}, ik::Shape{1401, 1003, 6}}) {
    const ik::Array<int64_t> out = ik::empty<int64_t>(shape);
    ik::launch(shape, [&](const ik::Index& i) { out[i] = i - i[-1] + i[0]; });
    int64_t wrong = 0;
    int64_t k = 0;
    for (const int64_t got : out.to_vector()) {
      wrong += got != k - k % shape[-1] + k / (shape.size() / shape[0]);
      ++k;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("each schedule works with 64-bit offsets") {
  constexpr int64_t n = 70;
  constexpr int64_t pitch = int64_t{1} << 25;  // the memory between rows is never touched
  ON_DEVICES_WHERE(candidate.id() != "reference" && candidate.info().max_allocation_bytes >= n * pitch);
  const ik::Array<uint8_t> rows = ik::empty<uint8_t>({n, pitch});
  const int64_t first = GENERATE(0, 1);  // aligned, or not
  const ik::Array<uint8_t> far = rows.slice(1, first, first + n);
  const auto fresh = [&] { return ik::zeros<uint8_t>({n, 80}).slice(1, first, first + n); };
  const auto check = [&](const ik::Array<uint8_t>& got, auto value) {
    std::vector<uint8_t> expected;
    expected.reserve(static_cast<size_t>(n) * static_cast<size_t>(n));
    for (int64_t k = 0; k < n * n; ++k) expected.push_back(static_cast<uint8_t>(value(k / n, k % n)));
    CHECK((got.to_vector() == expected));
  };
  const auto run = [&](auto body) { ik::launch({n, n}, body, {.specialize = ik::Specialize::always}); };

  run([&](const ik::Index& i) { far[i] = ik::cast<uint8_t>(i[0] * 3 + i[1]); });
  const ik::Array<uint8_t> transposed = fresh();
  run([&](const ik::Index& i) { transposed[i] = far.transpose()[i]; });
  check(transposed, [](int64_t y, int64_t x) { return x * 3 + y; });

  const ik::Array<uint8_t> flipped = fresh().flip(1);
  run([&](const ik::Index& i) { flipped[i] = far[i]; });
  check(flipped, [](int64_t y, int64_t x) { return y * 3 + x; });

  const ik::Array<uint8_t> sums = fresh();
  run([&](const ik::Index& i) {
    sums[i] = far(i[0], i[1]) + ik::select(i[0] > 0, far(i[0] - 1, i[1]), uint8_t{0}) + far(0, i[1]);
  });
  check(sums, [](int64_t y, int64_t x) { return y * 3 + x + (y > 0 ? (y - 1) * 3 + x : 0) + x; });
}

}  // namespace schedules_tests
