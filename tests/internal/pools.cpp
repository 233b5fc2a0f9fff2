#include <algorithm>
#include <chrono>

#include "backends/cpu/thread_pool.hpp"
#include "tests/internal/stand_in.hpp"

TEST_CASE("the memory pool gives up freed blocks to make room") {
  constexpr int64_t mebibyte = 1 << 20;
  ik::detail::DeviceDescription description = test::stand_in({}, {});
  description.info.memory_bytes = description.info.max_allocation_bytes = 1024 * mebibyte;
  const test::ScopedDevice device(description);

  ik::empty<int8_t>(512 * mebibyte);
  const auto large = ik::empty<int8_t>(768 * mebibyte);
  CHECK(ik::device().stats().bytes_pooled == 0);
  CHECK_FAILS(ik::OutOfMemory, ik::empty<int8_t>(257 * mebibyte), "no room", "768.0 MiB of its 1.0 GiB");

  const auto one_more = ik::empty<int8_t>(mebibyte);
  const auto the_rest = ik::empty<int8_t>(255 * mebibyte);  // fits only without rounding up
  CHECK(ik::device().stats().bytes_in_use == 1024 * mebibyte);
}

TEST_CASE("the thread pool runs each item once, whether its workers are awake or asleep") {
  ik::cpu::ThreadPool pool(GENERATE(1, 2, 7));
  const auto visit = [](const uint64_t* words, int64_t begin, int64_t end, void* /*workspace*/) {
    auto* visits = reinterpret_cast<int*>(words[0]);  // NOLINT(performance-no-int-to-ptr)
    for (int64_t k = begin; k < end; ++k) ++visits[k];
  };
  int wrong = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> visits(static_cast<size_t>(1 + round * 37 % 5000));
    const auto word = reinterpret_cast<uint64_t>(visits.data());
    pool.run({visit, &word, std::ssize(visits), int64_t{1} << (round % 9)});
    wrong += std::ranges::count(visits, 1) == std::ssize(visits) ? 0 : 1;
    if (round % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  CHECK(wrong == 0);
}
