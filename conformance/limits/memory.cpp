// The largest array that a device declares, and memory that must come back when an object is dropped.
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "conformance/limits/limits.hpp"

namespace isokern::conformance {
namespace {

/// The largest array that the device gives. Other programs may hold some of its memory, so this settles for less than
/// it declares, down to dependable_bytes.
Array<uint32_t> largest_array() {
  const DeviceInfo info = device().info();
  for (int64_t bytes = std::min(info.max_allocation_bytes, info.memory_bytes / 4 * 3);;
       bytes = std::max(bytes / 2, dependable_bytes())) {
    try {
      return empty<uint32_t>(bytes / 4);
    } catch (const OutOfMemory&) {
      if (bytes <= dependable_bytes()) throw;
    }
  }
}

/// Kernels and copies reach the words around each power of two and at the end, and nothing else, so that a device on
/// the host takes few pages.
void largest_allocation(Probe& probe) {
  constexpr int64_t words = 32;
  const Array<uint32_t> all = largest_array();
  std::vector<int64_t> firsts{0};
  for (int64_t power = 256; power < all.size() - 2 * words; power *= 2) firsts.push_back(power - words / 2);
  firsts.push_back(all.size() - words);
  const Array<int64_t> starts = array(firsts);
  const Shape shape{starts.size(), words};
  const auto each_window = [&](const auto& visit) {
    for (size_t k = 0; k < firsts.size(); ++k) {
      visit(all.slice(0, firsts[k], firsts[k] + words), static_cast<uint32_t>(k * words),
            fmt::format("byte {} of an array of {} bytes", 4 * firsts[k], 4 * all.size()));
    }
  };

  each_window([](const Array<uint32_t>& window, uint32_t first, const std::string& /*place*/) {
    window.copy_from(tabulate(words, [&](int64_t k) { return scrambled(first + static_cast<uint32_t>(k)); }));
  });
  const Array<uint32_t> seen = Probe::filled<uint32_t>(shape);
  probe.launch(shape, [&](const Index& i) {
    seen[i] = all[starts[i[0]] + i[1]];
    all[starts[i[0]] + i[1]] = scrambled(cast<uint32_t>(i) + 7U);
  });
  each_window([&](const Array<uint32_t>& window, uint32_t first, const std::string& place) {
    expect_pattern(probe, "what a kernel read of an upload to " + place, seen.at(0, first / words), first);
    expect_pattern(probe, "a download of what a kernel wrote to " + place, window, first + 7);
  });

  // A view's offset is another argument than an index is.
  each_window([&](const Array<uint32_t>& window, uint32_t first, const std::string& /*place*/) {
    probe.launch(words, [&](const Index& i) { window[i] = scrambled(cast<uint32_t>(i) + first + 9U); });
  });
  each_window([&](const Array<uint32_t>& window, uint32_t first, const std::string& place) {
    const Array<uint32_t> copied = Probe::filled<uint32_t>(words);
    copied.copy_from(window);
    expect_pattern(probe, "a copy of what a kernel wrote to a view at " + place, copied, first + 9);
  });
}

/// Makes and drops large arrays until they add up to twice the device's memory. It touches little of each.
void turnover(Probe& probe) {
  const int64_t bytes = std::min(dependable_bytes(), device().info().memory_bytes / 8);
  for (int64_t dropped = 0; dropped < 2 * device().info().memory_bytes; dropped += bytes) {
    try {
      empty<uint8_t>(bytes).slice(0, bytes - 1, bytes).fill(1);
      device().synchronize();
    } catch (const OutOfMemory&) {
      if (dropped == 0) throw;
      return probe.require(
          false, fmt::format("there is no room for {} bytes, though all {} before them were dropped", bytes, dropped),
          symptom::leaks);
    }
    device().trim();
    probe.still_alive();
  }
}

/// The process's memory by two measures: the heap is exact, and the resident set also has what a driver maps itself.
struct HostMemory {
  int64_t heap;
  int64_t resident;

  static HostMemory now() {
    malloc_trim(0);
    int64_t mapped = 0;
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> mapped >> pages;
    const auto heap = mallinfo2();
    return {static_cast<int64_t>(heap.uordblks + heap.hblkhd), pages * sysconf(_SC_PAGESIZE)};
  }
};

/// Fails the case if each of several rounds of `count` calls leaves the process larger. A cache of the driver's fills
/// up and then stays as it is, so one round that leaves nothing behind clears the driver.
void check_rounds(Probe& probe, const std::string& what, int64_t count, int64_t bytes,
                  const std::function<void()>& use) {
  constexpr int rounds = 6;
  const int64_t noticeable = count * std::max<int64_t>(bytes / 32, 24);
  constexpr int64_t page_noise = 1 << 20;
  HostMemory before = HostMemory::now();
  int64_t grown = 0;
  for (int round = 0; round < rounds && !probe.fault(); ++round) {
    for (int64_t k = 0; k < count; ++k) use();
    device().synchronize();
    device().trim();
    const HostMemory after = HostMemory::now();
    grown = std::max(after.heap - before.heap, after.resident - before.resident - page_noise);
    if (grown < noticeable) return;
    before = after;
    probe.still_alive();
  }
  probe.require(false,
                fmt::format("the process grew in each of {} rounds of {} {}, in the last by {} bytes", rounds, count,
                            what, grown),
                symptom::leaks);
}

void dropped_arrays(Probe& probe) {
  for (const auto& [count, size] : {std::pair{500, 256}, {200, 1 << 16}, {20, 1 << 22}, {2, (1 << 26) + 1}}) {
    check_rounds(probe, fmt::format("arrays of {} bytes, each made, filled and dropped", size), count, size,
                 [bytes = size] {
                   empty<uint8_t>(bytes).fill(1);
                   device().trim();
                 });
  }
}

void dropped_pinned_memory(Probe& probe) {
  constexpr int64_t bytes = 1 << 20;
  check_rounds(probe, "pinned buffers of 1 MiB", 20, bytes, [] { std::memset(pinned<char>(bytes).data(), 1, bytes); });
}

void dropped_objects(Probe& probe) {
  const Array<int32_t> word = empty<int32_t>(1);
  std::vector<int32_t> host{0};
  check_rounds(probe, "launches", 2000, 0, [&] { word.fill(1); });
  check_rounds(probe, "uploads and downloads", 1000, 0, [&] {
    word.copy_from(host);
    word.copy_to(host).wait();
  });
  check_rounds(probe, "events", 2000, 0, [] { Queue::current(device()).record().wait(); });
  check_rounds(probe, "queues", 100, 0, [&] {
    const UseQueue use((Queue(device())));
    word.fill(1);
  });
}

}  // namespace

void add_memory_limits(Cases& cases) {
  const auto add = [&](const std::string& name, void (*body)(Probe&), bool runs_alone) {
    cases.push_back(limit_case(
        "memory/" + name, body,
        {.specialize = Specialize::never, .has_guard_zones = false, .has_digest = false, .runs_alone = runs_alone}));
  };
  add("dropped-arrays", dropped_arrays, false);
  add("dropped-pinned", dropped_pinned_memory, false);
  add("dropped-objects", dropped_objects, false);
  add("largest-array", largest_allocation, true);
  add("turnover", turnover, true);
}

}  // namespace isokern::conformance
