// The sizes of a launch: its items, its groups, their shared and local arrays, and the atomics on one element.
#include <fmt/format.h>

#include "conformance/limits/limits.hpp"

namespace isokern::conformance {
namespace {

/// Turns poison into word `k` of the pattern, and that into something else, so that an item that runs twice is seen.
Val<uint32_t> marked(const Val<uint32_t>& old, const Int& k) {
  return old - poison<uint32_t>() + scrambled(cast<uint32_t>(k));
}

void item_counts(Probe& probe) {
  std::vector<int64_t> counts = around_powers(8, 21);
  counts.insert(counts.end(), {(1 << 24) + 1, (1 << 26) + 259});
  for (const int64_t count : counts) {
    if (probe.fault()) return;
    const Array<uint32_t> out = empty<uint32_t>(count);
    probe.launch(count, [&](const Index& i) { out[i] = marked(out[i], i); });
    expect_pattern(probe, fmt::format("a launch of {} items", count), out);
  }
}

/// More items than 32 bits count, with and without a sign. The last of each 2^18 leaves a mark.
void billions_of_items(Probe& probe) {
  constexpr int64_t stretch = 1 << 18;
  for (const int64_t count : {(int64_t{1} << 31) + stretch, (int64_t{1} << 32) + stretch}) {
    const Array<uint32_t> out = empty<uint32_t>(count / stretch);
    probe.launch(count, [&](const Index& i) {
      if_((i & (stretch - 1)) == stretch - 1, [&] { out[i >> 18] = marked(out[i >> 18], i >> 18); });
    });
    expect_pattern(probe, fmt::format("the marks of a launch of {} items", count), out);
    probe.still_alive();
  }
}

void group_counts(Probe& probe, int size) {
  for (const int64_t count : around_powers(8, size > 1 ? 16 : 20)) {
    if (probe.fault()) return;
    const Array<uint32_t> out = empty<uint32_t>(count);
    probe.launch_groups(count, size, [&](const Group& g) {
      if_(g.local() == g.index() % size, [&] { out[g.index()] = marked(out[g.index()], g.index()); });
    });
    expect_pattern(probe, fmt::format("a launch of {} groups", count), out);
  }
}

/// Each group fills a shared array, and its items then read what others have written.
void check_exchange(Probe& probe, int size, int64_t words) {
  if (probe.fault()) return;
  constexpr int64_t groups = 300;  // more than most GPUs run at once, if each takes much shared memory
  const Array<uint32_t> out = empty<uint32_t>({groups, words});
  probe.launch_groups(groups, size, [&](const Group& g) {
    const Shared<uint32_t> held = g.shared<uint32_t>(words);
    for (const Int k : range(g.local(), words, size)) held[k] = scrambled(cast<uint32_t>(g.index() * words + k));
    g.barrier();
    for (const Int k : range(g.local(), words, size)) out(g.index(), words - 1 - k) = held[words - 1 - k];
  });
  expect_pattern(probe, fmt::format("groups of {} items with {} bytes of shared memory", size, 4 * words), out);
}

void group_sizes(Probe& probe) {
  const int largest = device().info().max_group_size;
  for (const int size : {65, 129, 257, 513, largest - 1, largest}) {
    if (size > 0 && size <= largest) check_exchange(probe, size, size);
  }
}

void shared_sizes(Probe& probe) {
  const int64_t most = device().info().max_shared_bytes / 4;
  for (const int64_t words : {4097, 8193, 12289, 16385}) {
    if (words < most) check_exchange(probe, 64, words);
  }
  check_exchange(probe, 64, most);
}

/// Each item fills a local array in one order, and reads it in another that only the device knows.
void local_sizes(Probe& probe) {
  for (const int64_t words : {17, 257, 1025, 8192}) {
    const int64_t items = (int64_t{1} << 22) / words + 1;
    const Array<int64_t> last = array<int64_t>({words - 1});
    const Array<uint32_t> out = empty<uint32_t>({items, words});
    probe.launch(items, [&](const Index& i) {
      const Local<uint32_t> held = local<uint32_t>(words);
      for (const Int k : range(param(words))) held[last[0] - k] = scrambled(cast<uint32_t>(i * words + last[0] - k));
      for (const Int k : range(param(words))) out(i, k) = held[k];
    });
    expect_pattern(probe, fmt::format("{} items with {} bytes of local arrays each", items, 4 * words), out);
  }
}

/// Each item draws a ticket from one counter, and marks the element that the ticket names.
template <class T>
void tickets(Probe& probe, T first) {
  constexpr int64_t count = (1 << 20) + 3;
  const Array<T> counter = array<T>({first});
  const Array<uint32_t> drawn = Probe::filled<uint32_t>(count, 0);
  probe.launch(
      count, [&](const Index&) { atomic_add(drawn[cast<int64_t>(atomic_add(counter[0], T{1}) - first) % count], 1U); });
  probe.expect<T>("a counter after 2^20 + 3 atomic additions", counter, {static_cast<T>(first + count)});
  probe.expect("how often each value of the counter was returned", drawn, std::vector<uint32_t>(count, 1));
}

void shared_counter(Probe& probe) {
  constexpr int64_t each = 1100;
  const Array<int32_t> totals = empty<int32_t>(5);
  probe.launch_groups(5, 64, [&](const Group& g) {
    const Shared<int32_t> counter = g.shared<int32_t>(2);
    if_(g.local() < 2, [&] { counter[g.local()] = 0; });
    g.barrier();
    for ([[maybe_unused]] const Int k : range(param(each))) atomic_max(counter[1], atomic_add(counter[0], 1));
    g.barrier();
    if_(g.local() == 0, [&] { totals[g.index()] = counter[0] + counter[1]; });
  });
  probe.expect("a shared counter plus its last old value", totals, std::vector<int32_t>(5, 2 * 64 * each - 1));
}

}  // namespace

void add_launch_limits(Cases& cases) {
  cases.push_back(limit_case("items/millions", item_counts,
                             {.needs = {.allocation_bytes = (1 << 28) + 4096}, .specialize = Specialize::never}));
  cases.push_back(limit_case("items/billions", billions_of_items));
  for (const int size : {1, 64, 256}) {
    cases.push_back(limit_case("groups/count-of-" + std::to_string(size),
                               [size](Probe& probe) { group_counts(probe, size); },
                               {.needs = {.group_size = size}, .specialize = Specialize::never}));
  }
  cases.push_back(limit_case("groups/size", group_sizes, {.has_digest = false}));
  cases.push_back(limit_case("groups/shared-memory", shared_sizes, {.needs = {.group_size = 64}, .has_digest = false}));
  cases.push_back(limit_case("local-arrays", local_sizes));
  cases.push_back(limit_case("atomics/u32", [](Probe& probe) { tickets<uint32_t>(probe, UINT32_MAX - 70000); }));
  cases.push_back(limit_case("atomics/u64", [](Probe& probe) { tickets<uint64_t>(probe, UINT32_MAX - 70000); },
                             {.needs = {.atomics64 = true}}));
  cases.push_back(limit_case("atomics/shared", shared_counter, {.needs = {.group_size = 64}}));
}

}  // namespace isokern::conformance
