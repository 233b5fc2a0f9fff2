#include <thread>

#include "tests/support.hpp"

namespace threads_tests {

TEST_CASE("threads launch the same kernels at once") {
  ON_EVERY_DEVICE();
  const int64_t size = device.id() == "reference" ? 500 : 50000;
  std::vector<std::vector<int32_t>> results(5);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (size_t t = 0; t < results.size(); ++t) {
    threads.emplace_back([&, t] {
      const auto total = ik::zeros<int32_t>(size, device);
      for (int round = 1; round <= 100; ++round) {
        const auto term = ik::full<int32_t>(size, round, device);
        ik::launch(size, [&](const ik::Index& i) { total[i] += term[i] * static_cast<int>(t); });
      }
      results[t] = total.to_vector();
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (size_t t = 0; t < results.size(); ++t) {
    CHECK((results[t] == std::vector<int32_t>(static_cast<size_t>(size), 5050 * static_cast<int>(t))));
  }
}

TEST_CASE("launches keep the host's order across threads") {
  ON_EVERY_DEVICE();
  const auto a = ik::ones<int32_t>(1000);
  std::thread([&] { ik::launch(1000, [&](const ik::Index& i) { a[i] += 2; }); }).join();
  ik::launch(1000, [&](const ik::Index& i) { a[i] *= 5; });
  CHECK(a.to_vector() == std::vector<int32_t>(1000, 15));
}

}  // namespace threads_tests
