// No kernel leaves its arrays, on any device, and no sound kernel is told that it has.
#include "tests/support.hpp"

namespace bounds_tests {

using G = const ik::Group&;
using I = const ik::Index&;

namespace {

template <class Body>
void run(const ik::Shape& shape, const Body& body) {
  ik::launch(shape, body);
  ik::device().synchronize();
}

}  // namespace

TEST_CASE("what a launch's numbers prove wrong throws before anything runs") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({2, 3});
  const std::string made = "shape (2, 3), made at " + test::at(__LINE__ - 1);
  const int64_t launches = device.stats().launches;
  // clang-format off
  CHECK_FAILS(ik::KernelError, ik::launch(9, [&](I i) { a[i] = 1; }), "write out of range: item 6 writes element [6]", made);
  CHECK_FAILS(ik::KernelError, ik::launch(3, [&](I i) { a(0, i + 1) = 1; }), "item 2 writes element (0, 3)");
  CHECK_FAILS(ik::KernelError, ik::launch({3, 2}, [&](I i) { a(i[0], i[1]) = 1; }), "item 4 writes element (2, 0)");
  CHECK_FAILS(ik::KernelError, ik::launch(3, [&](I i) { a(1, i) = a(0, i - 1); }), "read out of range: item 0 reads element (0, -1)");
  CHECK_FAILS(ik::KernelError, ik::launch(3, [&](I i) { ik::atomic_add(a(i, 0), 1); }), "write out of range: item 2");
  CHECK_FAILS(ik::KernelError, ik::launch(3, [&](I i) { a[i] = ik::local<float>(2)[i]; }), "item 2 reads", "a local array");
  CHECK_FAILS(ik::KernelError, ik::launch(2, [&](I i) { for (auto k : ik::range(4)) a(i, k) = 1; }), "item 0 writes element (0, 3)");
  CHECK_FAILS(ik::KernelError, ik::launch(9, [&](I i) { ik::if_(i <= 6, [&] { a[i] = 1; }); }), "item 6 writes");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { a[i * i] = 1; }), "item 3 writes element [9]");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [&](I i) { a.slice(0, 0, 0)[i] = 1; }), "shape (0, 3)");
  CHECK_FAILS(ik::KernelError, ik::launch_groups(1, 8, [&](G g) { a[0] = g.shared<float>(7)[g.local()] = 1; }), "item 7 of group 0", "a shared array");
  CHECK_FAILS(ik::KernelError, ik::launch_reduce(7, [&](I i) { return a[i] = 1; }, ik::Sum{}), "item 6 writes");
  // clang-format on
  CHECK(device.stats().launches == launches);
  CHECK(a.to_vector() == std::vector<float>(6));
}

TEST_CASE("a proof is made again when a host number or a shape changes") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(8);
  const auto shifted = [&](const ik::Array<int32_t>& to, int by) { run(4, [&](I i) { to[i + by] += 1; }); };
  for (int by = 0; by <= 4; ++by) shifted(a, by), shifted(a, by);
  CHECK_THROWS_AS(shifted(a, 5), ik::KernelError);
  CHECK_THROWS_AS(shifted(a, -1), ik::KernelError);
  CHECK_THROWS_AS(shifted(a.slice(0, 0, 7), 4), ik::KernelError);
  CHECK(a.to_vector() == std::vector<int32_t>{2, 4, 6, 8, 8, 6, 4, 2});
}

TEST_CASE("an index from memory is checked on the device, each against its own axis") {
  ON_EVERY_DEVICE();
  const auto whole = ik::zeros<int32_t>({4, 4});
  const auto inner = whole.slice(0, 1, 3).slice(1, 1, 3);
  const auto out = ik::zeros<int32_t>(3);
  const int64_t wild = GENERATE(int64_t{2}, -1, int64_t{1} << 32, INT64_MIN);
  const auto at = ik::array<int64_t>({0, wild, 1});
  const std::string shown = std::to_string(wild);
  // clang-format off
  CHECK_FAILS(ik::KernelError, run(3, [&](I i) { inner(0, at[i]) = 7; }), "write out of range: item 1", shown);
  CHECK_FAILS(ik::KernelError, run(3, [&](I i) { ik::atomic_max(inner(at[i], 1), 7); }), "write out of range: item 1", shown);
  inner.fill(0);
  CHECK_FAILS(ik::KernelError, run(3, [&](I i) { out[i] = inner(0, at[i]); }), "read out of range: item 1", shown);
  CHECK_FAILS(ik::KernelError, run(3, [&](I i) { auto own = ik::local<int32_t>(2); own[at[i]] = 1; out[i] = own[0]; }), "a local array");
  CHECK_FAILS(ik::KernelError, ik::sum(ik::generate(3, [&](I i) { return inner(1, at[i]); })).item(), "read out of range");
  CHECK_FAILS(ik::KernelError, ik::sort(ik::generate(600, [&](I i) { return inner(1, at[i % 3]); })).to_vector(), "read out of range");
  // clang-format on
  CHECK(whole.to_vector() == std::vector<int32_t>(16));
  test::check_still_works();
}

TEST_CASE("a read out of range whose value is not used is no failure") {
  ON_EVERY_DEVICE();
  const auto x = ik::array<float>({1, 2, 3});
  const auto at = ik::array<int32_t>({2, -1, 1 << 30, 0});
  const auto counts = ik::array<int32_t>({1, 0, 0, 2});
  const auto out = ik::zeros<float>({4, 4});
  run(4, [&](I i) {
    const ik::Val<float> value = x[at[i]];
    out(0, i) = ik::select(counts[i] > 0, ik::sin(value) * 0 + value, -1);
    for (const auto k : ik::range(counts[i])) out(1, i) += value + ik::cast<float>(k);
    ik::Val<float> kept = value;
    ik::if_(counts[i] == 0, [&] { kept = 9; });
    out(2, i) = kept;
    ik::return_if(counts[i] == 0);
    out(3, i) = value;
  });
  CHECK(out.to_vector() == std::vector<float>{3, -1, -1, 1, 3, 0, 0, 3, 3, 9, 9, 1, 3, 0, 0, 1});
}

TEST_CASE("sound kernels that look wrong are accepted") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(4);
  const auto stop = ik::full<int32_t>(1, 4);
  run(9, [&](I i) { ik::if_(i < stop[0], [&] { a[i] += 1; }); });
  run(9, [&](I i) {
    ik::if_(i > 1, [&] { ik::return_if(i > 3); });
    a[i] += 1;
  });
  run(1, [&](I) {
    for (const auto k : ik::range(100)) {
      a[k] += 1;
      ik::break_if(k == 3);
    }
    for (const auto k : ik::range(7, 7)) a[k] = 0;
  });
  run(4, [&](I i) { a[ik::cast<uint8_t>(i + 256)] += 1; });
  run(0, [&](I i) { a[i + 9] = 0; });
  CHECK(a.to_vector() == std::vector<int32_t>(4, 4));
}

TEST_CASE("a long loop between bounds from memory keeps every iteration") {
  ON_EVERY_DEVICE();
  const auto ones = ik::ones<int64_t>(1);
  const auto zero = ik::zeros<int32_t>(1);
  const auto bounds = ik::array<int64_t>(
      {0, 5000, 1, 5000, -3, -7, INT64_MAX - 3000, INT64_MAX, 2, INT64_MIN, INT64_MAX, int64_t{1} << 62, 0, 9, 0},
      {5, 3});
  const auto out = ik::zeros<int64_t>(5);
  run(5, [&](I i) {
    for ([[maybe_unused]] const auto k : ik::range(bounds(i, 0), bounds(i, 1), bounds(i, 2))) out[i] += ones[zero[0]];
  });
  CHECK(out.to_vector() == std::vector<int64_t>{5000, 715, 1500, 4, 0});
}

TEST_CASE("a loop over an array between bounds from memory fails exactly if a counter is outside") {
  ON_EVERY_DEVICE();
  const auto x = ik::arange<int64_t>(1, 8);
  const auto out = ik::zeros<int64_t>(1);
  const std::vector<int64_t> ends{INT64_MIN, -2, -1, 0, 3, 6, 7, 8, 10, INT64_MAX};
  for (const int64_t step : {int64_t{0}, int64_t{1}, int64_t{-1}, int64_t{4}, int64_t{-3}, INT64_MAX, INT64_MIN}) {
    for (size_t pair = 0; pair < ends.size() * ends.size(); ++pair) {
      const int64_t start = ends[pair / ends.size()];
      const int64_t stop = ends[pair % ends.size()];
      int64_t total = 0;
      int64_t k = start;
      const auto iterates = [&] { return step > 0 ? k < stop : step < 0 && k > stop; };
      while (iterates() && k >= 0 && k < 7) {
        total += k + 1;
        if (__builtin_add_overflow(k, step, &k)) k = stop;
      }
      const auto bounds = ik::array<int64_t>({start, stop, step});
      const std::string message = test::message_of<ik::KernelError>([&] {
        run(1, [&](I i) {
          ik::Int sum;
          for (const auto j : ik::range(bounds[0], bounds[1], bounds[2])) sum += x[j];
          out[i] = sum;
        });
      });
      INFO(start << ' ' << stop << ' ' << step << ": " << message);
      CHECK(test::has(message, "read out of range") == iterates());
      if (!iterates()) CHECK(out.item() == total);
      if (iterates() && device.id() != "reference") CHECK(test::has(message, '[' + std::to_string(k) + ']'));
    }
  }
}

TEST_CASE("a bad column in one long row is reported for that row") {
  ON_EVERY_DEVICE();
  constexpr int rows = 8;
  const ik::Array<int> start = ik::arange<int>(0, rows + 1) * 50;
  const auto x = ik::ones<float>(3);
  for (const int row : {1, 4, 6}) {
    std::vector<int> columns(size_t{50} * rows, 2);
    columns[size_t(row) * 50 + 40] = 77;
    const auto column = ik::array(columns);
    const auto out = ik::zeros<float>(rows);
    const std::string message = test::message_of<ik::KernelError>([&] {
      run(rows, [&](I i) {
        ik::Val<float> sum = 0;
        for (const auto k : ik::range(start[i], start[i + 1])) sum += x[column[k]];
        out[i] = sum;
      });
    });
    CHECK(test::has(message, "item " + std::to_string(row) + " reads element [77]"));
  }
}

TEST_CASE("a launch can opt out") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto whole = ik::zeros<int32_t>(4);
  const auto half = whole.slice(0, 0, 2);
  const auto body = [&](I i) { half[i] = 1; };
  ik::launch(3, body, {.checked = false});
  CHECK(whole.to_vector() == std::vector<int32_t>{1, 1, 1, 0});
  CHECK_THROWS_AS(ik::launch(3, body), ik::KernelError);
}

}  // namespace bounds_tests
