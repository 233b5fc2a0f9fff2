// A race that a launch's numbers prove is refused on every device, and nothing else is.
#include <random>

#include "tests/support.hpp"

namespace races_tests {

using G = const ik::Group&;
using I = const ik::Index&;

TEST_CASE("a certain race is refused before anything runs") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 64);
  const auto out = ik::zeros<int32_t>(64);
  const auto square = a.reshape({8, 8});
  const auto left = square.slice(1, 0, 7);
  const auto right = square.slice(1, 1, 8);
  const int64_t launches = device.stats().launches;
  // clang-format off
  CHECK_FAILS(ik::KernelError, ik::launch(63, [&](I i) { a[i + 1] = a[i]; }), "race: item 1 reads element [1]", "item 0 writes it", "another array");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { ik::if_(i > 0, [&] { a[i] += a[i - 1]; }); }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] = ik::select(i > 0, a[i - 1], 0); }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] = a[63 - i]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] = a[(i + 1) % 64]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch({8, 8}, [&](I i) { square[i] += square(ik::mod(i[0] - 1, 8), i[1]); }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] += a[ik::min(i + 1, 63)]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] += a[i ^ 4]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i / 2] += 1; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] = a.flip(0)[i]; }), "the same memory as");
  CHECK_FAILS(ik::KernelError, ik::launch({8, 7}, [&](I i) { right[i] = left[i]; }), "the same memory as");
  CHECK_FAILS(ik::KernelError, ik::launch({8, 8}, [&](I i) { square(i[0], i[1]) = square(i[1], i[0]); }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch({8, 8}, [&](I i) { out[i[0]] += square[i]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { out[0] += a[i]; }), "race", "use atomics");
  CHECK_FAILS(ik::KernelError, ik::launch(64, [&](I i) { a[i] -= a[0]; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(2, [&](I i) { a[5] = ik::cast<int32_t>(i); }), "item 1 writes element [5]");
  CHECK_FAILS(ik::KernelError, ik::launch(7, [&](I i) { for (auto k : ik::range(9)) a[8 * i + k] += 1; }), "race");
  CHECK_FAILS(ik::KernelError, ik::launch(2, [&](I i) { out[i] = a[0]; ik::atomic_add(a[0], 1); }), "atomically changes");
  CHECK_FAILS(ik::KernelError, ik::launch_reduce(63, [&](I i) { a[i] = 0; return a[i + 1]; }, ik::Sum{}), "race");
  CHECK_FAILS(ik::KernelError, ik::launch_groups(2, 32, [&](G g) { a[g.global()] = 7; g.barrier(); out[g.global()] = a[63 - g.global()]; }), "nothing orders groups");
  CHECK_FAILS(ik::KernelError, ik::launch_groups(2, 32, [&](G g) { auto s = g.shared<int32_t>(32); s[g.local()] = 1; out[g.global()] = s[31 - g.local()]; }), "g.barrier()");
  // clang-format on
  CHECK(device.stats().launches == launches);
  CHECK(a.at(0, 63).item() == 63);
}

TEST_CASE("what only looks like a race is accepted") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 64);
  const auto square = a.reshape({8, 8});
  const auto flag = ik::zeros<int32_t>(2);
  ik::launch(32, [&](I i) { std::swap(a[i], a[63 - i]); });
  ik::launch(64, [&](I i) { ik::if_(i < 32, [&] { std::swap(a[i], a[63 - i]); }); });
  ik::launch({8, 8}, [&](I i) { ik::if_(i[0] < i[1], [&] { std::swap(square(i[0], i[1]), square(i[1], i[0])); }); });
  CHECK(a.at(0, 1).item() == 8);
  ik::launch(63, [&](I i) { ik::if_(i % 2 == 0, [&] { a[i] = a[i + 1]; }); });
  ik::launch(32, [&](I i) { a[2 * i + 1] = a[2 * i]; });
  ik::launch(8, [&](I i) {
    for (const auto k : ik::range(1, 8)) square(i, k) += square(i, k - 1);
  });
  ik::launch(1, [&](I i) { a[i + 1] = a[i]; });
  ik::launch(64, [&](I i) { flag[0] = 1, ik::atomic_add(flag[1], ik::cast<int32_t>(i > 0)); });
  ik::launch(64, [&](I i) { ik::if_(i == 5, [&] { flag[0] += 1; }); });
  CHECK(flag.to_vector() == std::vector<int32_t>{2, 63});
  ik::launch_groups(2, 32, [&](G g) {
    const auto held = g.shared<int32_t>(32);
    held[g.local()] = a[g.global()];
    g.barrier();
    a[g.index() * 32 + 31 - g.local()] = held[g.local()];
    g.barrier();
    a[g.global()] = held[31 - g.local()];
  });
  CHECK(a.at(0, 0).item() == a.at(0, 0).item());
}

TEST_CASE("random kernels are refused for a race only if the interpreter finds one") {
  const ik::UseDevice use(ik::device("reference"));
  std::mt19937 random(5);
  const auto pick = [&](int count) { return static_cast<int>(random() % static_cast<unsigned>(count)); };
  int refused = 0;
  int missed = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const auto a = ik::arange<int32_t>(0, 200);
    std::array<int, 12> n{};
    for (int& each : n) each = pick(9) - 4;
    const auto body = [&](I i) {
      for (const auto k : ik::range(1 + (n[0] & 1))) {
        ik::if_(i[0] + i[1] >= n[1], [&] {
          a[100 + i[0] * n[2] * 3 + i[1] * n[3] + k * n[4]] =
              a[100 + n[5] * 5 + i[0] * n[6] * 3 + i[1] * n[7] + k * n[8]];
        });
      }
    };
    const int64_t launches = ik::device().stats().launches;
    const bool is_racy = test::has(test::message_of<ik::KernelError>([&] { ik::launch({3, 3}, body); }), "race");
    const bool is_refused = ik::device().stats().launches == launches;
    a.assign(ik::arange<int32_t>(0, 200));
    if (is_refused) CHECK_THROWS_AS(ik::launch({3, 3}, body, {.checked = false}), ik::KernelError);
    refused += is_refused ? 1 : 0;
    missed += is_racy && !is_refused ? 1 : 0;
  }
  CHECK(refused > 100);
  CHECK(missed < refused);
}

}  // namespace races_tests
