// The order between queues, on a device whose queues a test can hold up. `./dev sanitize` runs this file too.
#include <barrier>

#include "tests/internal/lagging.hpp"
#include "tests/internal/mock_device.hpp"

namespace queues_tests {

using I = const ik::Index&;

namespace {

/// Keeps a queue from starting further work until it is opened, at the end of the scope at the latest.
class Gate {
 public:
  explicit Gate(const ik::Queue& queue) {
    static_cast<test::ThreadStream*>(queue.native())->post([future = opened_->get_future().share()] { future.wait(); });
  }
  void open() { opened_.reset(); }

 private:
  std::optional<std::promise<void>> opened_{std::in_place};
};

template <class Work>
ik::Event on(const ik::Queue& queue, Work&& work) {
  const ik::UseQueue use(queue);
  work();
  return queue.record();
}

/// Whether the event stays undone for long enough that it would be done if nothing held it.
bool is_held(const ik::Event& event) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return !event.done();
}

}  // namespace

TEST_CASE("a queue waits for another only where one writes what the other touches") {
  const test::ScopedDevice device(test::lagging());
  const auto read = ik::ones<int32_t>(8);
  const auto written = ik::zeros<int32_t>(8);
  const auto apart = ik::zeros<int32_t>(8);
  const ik::Queue held(ik::device());
  const ik::Queue other(ik::device());
  const ik::Queue manual(ik::device(), ik::Ordering::manual);
  ik::device().synchronize();
  Gate gate(held);
  on(held, [&] { written.slice(0, 0, 4).copy_from(read.slice(0, 0, 4)); });

  // These would hang if they waited.
  on(other, [&] { apart.copy_from(read); }).wait();
  CHECK(read.to_vector() == std::vector<int32_t>(8, 1));
  on(manual, [&] { written.slice(0, 4, 8).fill(2); }).wait();

  const auto alias = ik::wrap(written.data() + 1, 2, ik::device());
  const std::array<std::function<void()>, 4> conflicts{[&] { apart.copy_from(written); }, [&] { read.fill(3); },
                                                       [&] { written.at(0, 7).fill(2); },
                                                       [&] { static_cast<void>(alias.copy()); }};
  const ik::Event event = on(other, conflicts.at(GENERATE(0U, 1U, 2U, 3U)));
  CHECK(is_held(event));
  gate.open();
  event.wait();
  CHECK(written.to_vector() == std::vector<int32_t>{1, 1, 1, 1, 2, 2, 2, 2});
}

TEST_CASE("the first queue that is opened waits for what came before it") {
  const test::ScopedDevice device(test::lagging());
  Gate gate(ik::Queue::current(ik::device()));
  const auto a = ik::ones<int32_t>(8);
  const ik::Queue first(ik::device());
  const ik::Event event = on(first, [&] { a.fill(2); });
  CHECK(is_held(event));
  gate.open();
  CHECK(a.to_vector() == std::vector<int32_t>(8, 2));
}

TEST_CASE("a check holds up no wait beyond its own kernel") {
  const test::ScopedDevice device(test::lagging());
  const auto a = ik::ones<int32_t>(1);
  const ik::Queue held(ik::device());
  const ik::UseQueue use(held);
  ik::launch(1, [](I i) { ik::check(i == 0, "never"); });
  const Gate gate(held);
  const ik::UseQueue other(ik::Queue{ik::device()});
  CHECK(a.item() == 1);
}

TEST_CASE("the pool hands out no memory that another queue still uses") {
  const test::ScopedDevice device(test::lagging());
  const auto out = ik::empty<int32_t>(8);
  const ik::Queue held(ik::device(), ik::Ordering::manual);
  const ik::Queue other(ik::device(), ik::Ordering::manual);
  Gate gate(held);
  const int32_t* block = nullptr;
  on(held, [&] {
    const auto dropped = ik::full<int32_t>(8, 7);
    block = dropped.data();
    out.copy_from(dropped);
  });

  ik::Array<int32_t> next;
  on(other, [&] { next = ik::full<int32_t>(8, -1); }).wait();
  CHECK(next.data() != block);

  // Its own queue may have it back at once. Even a manual one then waits before it touches it.
  ik::Array<int32_t> same;
  on(held, [&] { same = ik::empty<int32_t>(8); });
  CHECK(same.data() == block);
  const ik::Event filled = on(other, [&] { same.fill(-1); });
  CHECK(is_held(filled));
  gate.open();
  CHECK(out.to_vector() == std::vector<int32_t>(8, 7));

  filled.wait();
  same = {};
  CHECK(ik::empty<int32_t>(8).data() == block);
}

TEST_CASE("eight threads launch, copy, check and replay at once, on queues of their own and on a shared one") {
  const test::ScopedDevice lagging(test::lagging());
  const ik::Device device =
      std::array{ik::device(), ik::device("cpu"), ik::device("reference")}.at(GENERATE(0U, 1U, 2U));
  const int64_t size = device.id() == "reference" ? 64 : 1 << 16;
  constexpr int threads = 8;
  constexpr int rounds = 16;
  const auto common = ik::ones<int32_t>(size, device);
  const auto count = ik::zeros<int32_t>(1, device);
  const ik::Queue shared(device);
  std::vector<ik::Array<int32_t>> totals(threads);
  for (auto& total : totals) total = ik::zeros<int32_t>(size, device);

  std::barrier together(threads);
  const auto work = [&](int self) {
    for (int round = 0; round < rounds; ++round) {
      const ik::UseQueue use(round % 3 == 0 ? shared : round % 3 == 1 ? ik::Queue::current(device) : ik::Queue(device));
      // In each round, a thread takes over the array of its neighbour, whose work may still be queued.
      const ik::Array<int32_t>& total = totals[static_cast<size_t>((self + round) % threads)];
      const auto term = total.copy();
      const auto step = [&] {
        ik::launch_groups(size / 32, 32, [&](const ik::Group& g) {
          ik::check(common[g.global()] == 1, "not 1");
          term[g.global()] += g.reduce(common[g.global()], ik::Sum{});
        });
        ik::launch(size, [&](I i) { term[i] += round * common[i]; });
        ik::launch(1, [&](I) { ik::atomic_add(count[0], 1); });
      };
      round % 2 == 0 ? step() : ik::record(step).replay();
      const ik::Event copied = total.copy_from(term);
      if (round % 4 == self % 4) copied.wait();
      if (round == self) device.trim();
      static_cast<void>(device.stats());
      together.arrive_and_wait();
    }
  };
  std::vector<std::thread> all;
  all.reserve(threads);
  for (int self = 0; self < threads; ++self) all.emplace_back(work, self);
  for (std::thread& thread : all) thread.join();

  CHECK(count.item() == threads * rounds);
  for (const auto& total : totals)
    CHECK((total.to_vector() == std::vector(static_cast<size_t>(size), 32 * rounds + rounds * (rounds - 1) / 2)));
}

}  // namespace queues_tests
