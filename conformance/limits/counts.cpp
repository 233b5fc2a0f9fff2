// The numbers of things that a program makes or does: launches, copies, kernels, arrays, events, queues and threads.
#include <fmt/format.h>

#include <future>

#include "conformance/limits/limits.hpp"

namespace isokern::conformance {
namespace {

/// A list on the device to which each launch adds one word, so that a launch that is lost, repeated, reordered or given
/// another's arguments changes the list. The launch numbered k should add scrambled(k).
class Log {
 public:
  explicit Log(int64_t room)
      : words_(Probe::filled<uint32_t>(room)), length_(array<int64_t>({0})), zero_(array<uint32_t>({0})) {}

  /// Adds `number + addend[0]`. Each `kernel` has a source of its own, which differs from the others in one constant.
  void add(uint32_t number, const Array<uint32_t>& addend, uint32_t kernel = 0) const {
    const auto body = [&](const Index&) {
      words_[length_[0] % words_.size()] = param(number - 1000 - kernel) + addend[0] + constant(1000 + kernel);
      length_[0] += 1;
    };
    launch(1, body, {.name = "conform", .specialize = Specialize::always});
  }
  void add(int64_t k, uint32_t kernel = 0) const { add(scrambled(static_cast<uint32_t>(k)), zero_, kernel); }

  void check(Probe& probe, const std::string& label, uint32_t first = 0) const {
    expect_pattern(probe, label + ", an element for each", words_, first);
  }

 private:
  Array<uint32_t> words_;
  Array<int64_t> length_;
  Array<uint32_t> zero_;
};

/// One kernel is launched again and again with no wait, and each launch has another number and another array.
void many_launches(Probe& probe) {
  constexpr uint32_t count = 66000;
  const std::array addends{array<uint32_t>({0}), array<uint32_t>({1}), array<uint32_t>({2})};
  const Log log(count);
  for (uint32_t k = 0; k < count; ++k) log.add(scrambled(k) - k % 3, addends[k % 3]);
  log.check(probe, "66000 launches of one kernel");
}

/// Uploads, launches and downloads take turns on one element, with no wait between them.
void many_copies(Probe& probe) {
  constexpr int64_t count = 4200;
  const Pinned<uint32_t> in = pinned<uint32_t>(count);
  const Pinned<uint32_t> out = pinned<uint32_t>(count);
  const Array<uint32_t> word = empty<uint32_t>(1);
  const Log log(count);
  for (uint32_t k = 0; k < count; ++k) {
    in[k] = scrambled(k);
    out[k] = poison<uint32_t>();
    word.copy_from(std::span(&in[k], 1));
    log.add(0, word);
    word.copy_to(std::span(&out[k], 1));
  }
  log.check(probe, "4200 launches that each read an upload");
  device().synchronize();
  expect_pattern(probe, "4200 downloads in a queue", array(std::vector(out.begin(), out.end()), device("cpu")));
}

/// Kernels that are nearly the same stay loaded together, and each runs again after all the others.
void many_kernels(Probe& probe) {
  constexpr uint32_t count = 34;
  const Log log(2 * count);
  for (uint32_t k = 0; k < 2 * count; ++k) {
    log.add(k, k % count);
    probe.still_alive();
  }
  log.check(probe, "two launches of each of 34 kernels");
}

/// Thousands of arrays live at once, and half of them then give way to new ones. None may overlap another.
void many_arrays(Probe& probe) {
  constexpr uint32_t count = 4200;
  const auto make = [](uint32_t k) { return array(std::vector(1 + k % 67 * 61, scrambled(k))); };
  std::vector<Array<uint32_t>> arrays = tabulate(count, [&](int64_t k) { return make(static_cast<uint32_t>(k)); });
  for (uint32_t k = 0; k < count; k += 2) arrays[k] = {};
  device().trim();
  for (uint32_t k = 0; k < count; k += 2) arrays[k] = make(k);

  const Array<uint32_t> firsts = empty<uint32_t>(count);
  const Array<uint32_t> lasts = empty<uint32_t>(count);
  for (uint32_t k = 0; k < count; ++k) {
    probe.launch(1, [&](const Index&) {
      firsts[k] = arrays[k][0];
      lasts[k] = arrays[k][arrays[k].size() - 1];
    });
  }
  expect_pattern(probe, "the first elements of 4200 arrays", firsts);
  expect_pattern(probe, "the last elements of 4200 arrays", lasts);
}

/// Launches go round `count` queues, and only an event orders each after the one before. All events stay alive.
void relay(Probe& probe, int64_t count, int64_t launches) {
  const Log log(launches);
  const std::vector<Queue> queues = tabulate(count, [](int64_t) { return Queue(device(), Ordering::manual); });
  std::vector<Event> events{Queue::current(device()).record()};
  for (int64_t k = 0; k < launches; ++k) {
    const Queue& queue = queues[static_cast<size_t>(k % count)];
    const UseQueue use(queue);
    queue.wait(events.back());
    log.add(k);
    events.push_back(queue.record());
  }
  events.back().wait();
  device().synchronize();
  log.check(probe, fmt::format("{} launches in turn on {} queues", launches, count));
  probe.require(std::ranges::all_of(events, [](const Event& event) { return event.done(); }),
                "an event is not done, though later work is");
}

/// Threads of the host launch one kernel at once, each on its own queue.
void many_threads(Probe& probe) {
  constexpr int64_t count = 1100;
  const std::vector<Log> logs = tabulate(9, [](int64_t) { return Log(count); });
  std::vector<std::future<void>> threads;
  threads.reserve(logs.size());
  for (int64_t t = 0; t < std::ssize(logs); ++t) {
    threads.push_back(std::async(std::launch::async, [&, t, queue = Queue(device())] {
      const UseQueue use(queue);
      for (int64_t k = 0; k < count; ++k) logs[static_cast<size_t>(t)].add(t * count + k);
      queue.synchronize();
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  for (uint32_t t = 0; t < logs.size(); ++t)
    logs[t].check(probe, fmt::format("the launches of thread {}", t), t * count);
}

/// A graph of `nodes` launches is replayed `replays` times, with a new upload before each.
void long_graph(Probe& probe, uint32_t nodes, uint32_t replays) {
  const Array<uint32_t> words = empty<uint32_t>(nodes);
  const Log log(nodes * replays);
  const Graph graph = record([&] {
    for (int64_t k = 0; k < nodes; ++k) log.add(0, words.slice(0, k, k + 1));
  });
  for (uint32_t replay = 0; replay < replays; ++replay) {
    words.copy_from(tabulate(nodes, [&](int64_t k) { return scrambled(replay * nodes + static_cast<uint32_t>(k)); }));
    graph.replay();
  }
  log.check(probe, fmt::format("{} replays of a graph of {} launches", replays, nodes));
}

}  // namespace

void add_count_limits(Cases& cases) {
  const auto add = [&](const std::string& name, std::function<void(Probe&)> body) {
    cases.push_back(
        limit_case("counts/" + name, std::move(body), {.specialize = Specialize::never, .has_guard_zones = false}));
  };
  add("launches", many_launches);
  add("copies", many_copies);
  add("kernels", many_kernels);
  add("arrays", many_arrays);
  add("events", [](Probe& probe) { relay(probe, 2, 4200); });
  add("queues", [](Probe& probe) { relay(probe, 130, 300); });
  add("threads", many_threads);
  add("graph-nodes", [](Probe& probe) { long_graph(probe, 1100, 3); });
  add("graph-replays", [](Probe& probe) { long_graph(probe, 3, 1100); });
}

}  // namespace isokern::conformance
