#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "backends/cpu/thread_pool.hpp"
#include "tests/internal/mock_device.hpp"

namespace pools_tests {

namespace {

constexpr int64_t mebibyte = 1 << 20;

/// Counts the calls that reach the driver.
class CountingBackend final : public ik::detail::HostBackend {
 public:
  explicit CountingBackend(int& calls) : calls_(calls) {}

  void* allocate(size_t /*bytes*/) override { return ++calls_, HostBackend::allocate(1); }
  std::unique_ptr<ik::detail::Program> compile(const ik::ir::Kernel& /*kernel*/,
                                               const std::stop_token& /*stop*/) override {
    return nullptr;
  }

 private:
  int& calls_;
};

ik::detail::DeviceDescription counting(int& calls) {
  ik::detail::DeviceDescription description = test::mock_device({}, {});
  description.info.memory_bytes = description.info.max_allocation_bytes = int64_t{64} << 30;
  description.open = [&calls] { return std::make_unique<CountingBackend>(calls); };
  return description;
}

}  // namespace

TEST_CASE("the memory pool stays within three times the peak in use") {
  const size_t at_once = GENERATE(1U, 3U);
  int calls = 0;
  const test::ScopedDevice device(counting(calls));
  std::vector<int64_t> sizes;
  for (int64_t size = 8 * mebibyte; size < 200 * mebibyte; size += size / 16) sizes.push_back(size);
  const std::string_view order = GENERATE("growing", "shrinking", "random");
  if (order == "shrinking") std::ranges::reverse(sizes);
  if (order == "random") std::ranges::shuffle(sizes, std::mt19937(1));

  std::vector<ik::Array<int8_t>> live(at_once);
  std::vector<int64_t> live_bytes(live.size());
  int64_t peak = 0;
  for (size_t k = 0; k < 3 * sizes.size(); ++k) {
    const size_t slot = k % live.size();
    live[slot] = {};
    live[slot] = ik::empty<int8_t>(live_bytes[slot] = sizes[k % sizes.size()]);
    peak = std::max(peak, std::accumulate(live_bytes.begin(), live_bytes.end(), int64_t{0}));
    const ik::DeviceStats stats = ik::device().stats();
    REQUIRE(stats.bytes_in_use + stats.bytes_pooled <= 3 * (peak + peak / 8));  // size classes add up to an eighth
  }
}

TEST_CASE("a loop over a handful of sizes stops reaching the driver") {
  using Sizes = std::vector<int64_t>;
  const Sizes sizes = GENERATE(Sizes{64, 72, 80, 88, 96, 104, 112, 120}, Sizes{100, 90, 80, 70, 35}, Sizes{1, 2, 3, 4},
                               Sizes{1, 500, 30, 400, 7, 450, 350});
  int calls = 0;
  const test::ScopedDevice device(counting(calls));
  for (int iteration = 0; iteration < 20; ++iteration) {
    if (iteration == 4) calls = 0;
    for (const int64_t size : sizes) ik::empty<int8_t>(size * mebibyte);
  }
  CHECK(calls == 0);
}

TEST_CASE("the memory pool releases its least recently used blocks first") {
  int calls = 0;
  const test::ScopedDevice device(counting(calls));
  for (int64_t size = 8 * mebibyte; size < 200 * mebibyte; size += size / 8) {
    calls = 0;
    ik::empty<int8_t>(1000);
    CHECK(calls == (size == 8 * mebibyte ? 1 : 0));
    ik::empty<int8_t>(size);
  }
}

TEST_CASE("the memory pool gives up freed blocks to make room") {
  ik::detail::DeviceDescription description = test::mock_device({}, {});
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

}  // namespace pools_tests
