// Accumulator and scatter_add. The conformance suite has their rounding and their special values.
#include "tests/support.hpp"

namespace accumulators_tests {

TEST_CASE("an Accumulator holds Vecs and complex numbers, in any shape, and goes on after a result") {
  ON_DEVICES_WHERE(candidate.info().atomics64);
  using V2 = ik::Vec<float, 2>;
  const ik::Accumulator<V2> forces({2, 3});
  const ik::Accumulator<std::complex<float>> wave(ik::Shape{});
  const auto add = [&] {
    ik::launch(12, [&](const ik::Index& i) {
      forces.add({i % 2, 2}, {ik::cast<float>(i), 1});
      wave.add(0, ik::make_complex(1, ik::cast<float>(-i)));
    });
  };
  add();
  CHECK(forces.result().at(1, 2).to_vector() == std::vector<V2>{{30, 6}, {36, 6}});
  add();
  CHECK(wave.result().item() == std::complex<float>(24, -132));
  forces.clear();
  CHECK(forces.result().to_vector() == std::vector<V2>(6));
  CHECK(ik::Accumulator<float>({0, 4}).result().shape() == ik::Shape{0, 4});
}

TEST_CASE("Accumulators merge exactly, also across devices and with themselves") {
  ON_DEVICES_WHERE(candidate.info().atomics64);
  const auto holding = [](std::vector<float> terms, const ik::Device& on) {
    const ik::Accumulator<float> sums(1, on);
    const auto values = ik::array(terms, on);
    ik::launch(values.shape(), [&](const ik::Index& i) { sums.add(0, values[i]); });
    return sums;
  };
  const auto sums = holding({1e30F, 3}, device);
  sums.merge(sums);
  sums.merge(holding({-1e30F, 0.5F, -1e30F}, ik::device("reference")));
  CHECK(sums.result().item() == 6.5F);
  CHECK_FAILS(ik::ShapeError, sums.merge(ik::Accumulator<float>(2)), "(1", "(2");
}

TEST_CASE("an Accumulator refuses a slot that it does not have") {
  ON_DEVICES_WHERE(candidate.info().atomics64);
  for (const int slot : {-1, 3, 8}) {
    const ik::Accumulator<float> sums(3);
    const std::string message = test::message_of<ik::KernelError>([&] {
      ik::launch(1, [&](const ik::Index&) { sums.add(slot, 1); });
      static_cast<void>(sums.result().to_vector());
    });
    CHECK(test::has(message, "the index " + std::to_string(slot) + " is out of range for 3 slots"));
  }
  CHECK_FAILS(ik::ShapeError, ik::Accumulator<float>(INT64_MAX / 8), "Accumulator");
  CHECK_THROWS_AS(ik::Accumulator<float>().result(), ik::Error);
}

TEST_CASE("scatter_add is the reverse of take") {
  ON_DEVICES_WHERE(candidate.info().atomics64);
  const auto target = ik::array<float>({1, -0.0F, 3, 4, 5, 6}, {2, 3});
  const auto columns = ik::array<int>({2, 0, -1, 2});
  const auto values = ik::array<float>({1e30F, 10, 0.5F, -1e30F});
  const std::vector<float> sums = ik::scatter_add(target, columns, values, 1).to_vector();
  CHECK(sums == std::vector<float>{11, 0, 3.5F, 14, 5, 6.5F});
  CHECK(std::signbit(sums[1]));
  CHECK(ik::scatter_add(target.transpose() * 2, columns, 1).to_vector() == std::vector<float>{3, 8, 2, 10, 6, 13});
  CHECK(ik::scatter_add(target, ik::empty<int>(0), 1).to_vector() == target.to_vector());
  CHECK(ik::scatter_add(ik::full<int8_t>(3, 100), columns, 10).to_vector() == std::vector<int8_t>{110, 100, -126});
  CHECK(ik::scatter_add(ik::full<ik::half>(1, 2048), ik::zeros<int>(4), 1).item() == 2052);
  CHECK(ik::scatter_add(ik::zeros<std::complex<float>>(1), ik::zeros<int>(2), std::complex<float>(1, 2)).item() ==
        std::complex<float>(2, 4));
  const auto counts = ik::zeros<int>(3);
  CHECK(ik::scatter_add(counts, columns, 1).to_vector() == std::vector<int>{1, 0, 3});
  CHECK(counts.to_vector() == std::vector<int>{0, 0, 0});

  CHECK_FAILS(ik::ShapeError, (void)ik::scatter_add(target, columns, ik::ones<float>(3), 1), "(3");
  for (const auto& some : {target, target.slice(0, 0, 0)}) {
    CHECK(test::has(test::message_of<ik::KernelError>([&] {
                      static_cast<void>(ik::scatter_add(some, columns, 1, 0));
                      device.synchronize();
                    }),
                    "scatter_add: index 2 is out of range"));
  }

  const auto weighted = [&](const auto& a, const auto& v) {
    return ik::sum(ik::scatter_add(a, columns, v, 1) * target);
  };
  const auto [of_target, of_values] = ik::grad(weighted, ik::zeros_like(target), ik::ones<float>(4));
  CHECK(of_target.to_vector() == target.to_vector());
  CHECK(of_values.to_vector() == std::vector<float>{9, 5, 9, 9});
}

TEST_CASE("scatter_add does a large target in stretches") {
  const ik::UseDevice use(ik::device("cpu"));
  constexpr int64_t size = 1000000;
  const auto sums =
      ik::scatter_add(ik::arange<double>(size), ik::array<int64_t>({0, size - 1, 500000, size - 1}), 0.25);
  CHECK(ik::sum(sums - ik::arange<double>(size)).item() == 1);
  CHECK(ik::take(sums, ik::array<int>({500000, -1})).to_vector() == std::vector<double>{500000.25, size - 0.5});
}

}  // namespace accumulators_tests
