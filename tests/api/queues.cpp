// Queues, copies and graphs. The conformance suite checks their order on each driver.
#include <algorithm>
#include <numeric>

#include "tests/support.hpp"

namespace queues_tests {

using I = const ik::Index&;
using Ints = std::vector<int32_t>;

TEST_CASE("UseQueue chooses the queue and the default device, for its own device and scope") {
  const ik::Device device = GENERATE(from_range(ik::devices()));
  const ik::UseDevice outer(ik::device("reference"));
  const ik::Queue queue(device);
  {
    const ik::UseQueue use(queue);
    CHECK(ik::device() == device);
    const ik::UseQueue inner(ik::Queue(ik::device(device.id() == "cpu" ? "reference" : "cpu")));
    CHECK(ik::Queue::current(device).native() == queue.native());
  }
  CHECK(ik::device().id() == "reference");
  CHECK(ik::Queue::current(device).native() == device.native().queue);
  CHECK((queue.native() == nullptr || queue.native() != device.native().queue));
}

TEST_CASE("an adopted stream takes work, and may be gone before its queue") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(3);
  std::optional<ik::Queue> owner(std::in_place, device);
  const ik::Queue adopted = ik::Queue::adopt(device, owner->native());
  CHECK(adopted.native() == owner->native());
  {
    const ik::UseQueue use(adopted);
    a.fill(4);
  }
  owner.reset();
  ik::launch(3, [&](I i) { a[i] += 1; });
  device.synchronize();
  CHECK(a.to_vector() == Ints{5, 5, 5});
  if (device.info().backend == "cuda" || device.info().backend == "hip") return;  // these cannot tell
  std::array<void*, 4> other{};
  CHECK_FAILS(ik::DeviceError, ik::Queue::adopt(device, other.data()), "adopt");
}

TEST_CASE("events wait across devices, and time only within one") {
  ON_EVERY_DEVICE();
  const ik::Queue queue(device);
  const ik::Queue foreign(ik::device(device.id() == "cpu" ? "reference" : "cpu"));
  const ik::Event event = queue.record();
  foreign.wait(event);
  CHECK(event.done());
  CHECK(event.seconds_since(event) == 0);
  CHECK(ik::Event().done());
  CHECK_FAILS(ik::DeviceError, (void)event.seconds_since(foreign.record()), "one device", device.id());
  CHECK_FAILS(ik::Error, (void)event.seconds_since({}), "no queue recorded it");
}

TEST_CASE("copies take any view, on any pair of devices, and may overlap") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>({2, 3});
  for (const ik::Device& other : ik::devices()) {
    a.fill(0);
    a.transpose().copy_from(ik::arange<int32_t>(0, 6, other).reshape({3, 2}).flip(0)).wait();
    CHECK(a.to_vector() == Ints{4, 2, 0, 5, 3, 1});
  }
  const auto line = a.reshape(6);
  line.slice(0, 1, 6).copy_from(line.slice(0, 0, 5));
  CHECK(a.to_vector() == Ints{4, 4, 2, 0, 5, 3});
  a.copy_from(a.flip(1));
  Ints out(6);
  a.transpose().copy_to(out).wait();
  CHECK(out == Ints{2, 3, 4, 5, 4, 0});
  ik::empty<int32_t>(0).copy_from(ik::pinned<int32_t>(0)).wait();

  CHECK_FAILS(ik::ShapeError, a.copy_from(Ints(5)), "(2, 3) has 6 elements", "the span has 5");
  CHECK_FAILS(ik::ShapeError, a.copy_to(std::span(out).first(2)), "the span has 2");
  CHECK_FAILS(ik::ShapeError, a.copy_from(line), "(2, 3)", "(6)");
  CHECK_FAILS(ik::Error, a.at(0, 0).broadcast_to({2, 3}).copy_from(out), "read-only");
  CHECK_FAILS(ik::OutOfMemory, ik::pinned<int32_t>(int64_t{1} << 50), "cannot pin");
}

TEST_CASE("a graph runs nothing until replayed, freezes host values and keeps its arrays") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(4);
  const ik::DeviceStats before = device.stats();
  int step = 1;
  int calls = 0;
  ik::Graph graph = ik::record([&] {
    Ints values{1, 2, 3, 4};
    const auto addend = ik::empty<int32_t>(4);
    addend.copy_from(values);
    values.assign(4, 0);
    ++calls;
    for (int k = step; k <= 2; ++k) ik::launch(4, [&](I i) { a[i] += addend[i] * k; });
  });
  CHECK(a.to_vector() == Ints(4, 0));
  CHECK(device.stats().launches == before.launches);
  ik::full<int32_t>(4, -1);  // would get a block that the graph had let go of

  step = 100;
  graph.replay();
  const ik::Graph twice = ik::record([&] { graph.replay(), graph.replay(); });
  graph = {};
  graph.replay();
  twice.replay();
  CHECK(a.to_vector() == Ints{9, 18, 27, 36});
  CHECK(calls == 2);
  CHECK(device.stats().launches == before.launches + 7);
}

TEST_CASE("a graph may end in a copy to the host, and have kernels with spilled arguments") {
  ON_EVERY_DEVICE();
  std::vector<ik::Array<int32_t>> terms(600);
  for (auto& term : terms) term = ik::ones<int32_t>(2);
  const auto sum = ik::zeros<int32_t>(2);
  const ik::Graph add = ik::record([&] {
    ik::launch(2, [&](I i) {
      sum[i] = std::accumulate(terms.begin(), terms.end(), sum[i], [&](auto s, auto& t) { return s + t[i]; });
    });
  });
  const auto host = ik::pinned<int32_t>(2);
  const ik::Graph fetch = ik::record([&] { add.replay(), sum.copy_to(host); });
  add.replay();
  terms[5].fill(2);
  fetch.replay();
  device.synchronize();
  CHECK(std::ranges::equal(host, Ints{1201, 1201}));
}

TEST_CASE("a wait while recording throws, and recording then ends") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int32_t>(1);
  const ik::Queue queue(device);
  const ik::Event event = queue.record();
  const ik::Device other = ik::device(device.id() == "cpu" ? "reference" : "cpu");
  const auto b = ik::zeros<int32_t>(1, other);
  CHECK_FAILS(ik::Error, ik::record([&] { a.fill(1), (void)a.item(); }), "item() inside the ik::record at");
  CHECK_FAILS(ik::Error, ik::record([&] { (void)a.to_vector(); }), "to_vector()");
  CHECK_FAILS(ik::Error, ik::record([&] { (void)a.to(other); }), "to()");
  CHECK_FAILS(ik::Error, ik::record([&] { device.synchronize(); }), "synchronize()");
  CHECK_FAILS(ik::Error, ik::record([&] { queue.synchronize(); }), "synchronize()");
  CHECK_FAILS(ik::Error, ik::record([&] { event.wait(); }), "Event::wait()");
  CHECK_FAILS(ik::DeviceError, ik::record([&] { a.fill(1), b.fill(1); }), "a graph for each device");
  Ints host(1);
  CHECK_FAILS(ik::DeviceError, ik::record([&] { a.copy_to(host), a.copy_from(host); }), "would read it only now");
  CHECK_FAILS(ik::KernelError, ik::launch(1, [](I) { ik::record([] {}); }), "inside the kernel");
  CHECK(a.item() == 0);
  test::check_still_works();
}

}  // namespace queues_tests
