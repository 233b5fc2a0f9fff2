// The sizes of a kernel: the iterations of its loops, the depth of its nesting, its length, and its live values.
#include <fmt/format.h>

#include <numeric>

#include "conformance/limits/limits.hpp"

namespace isokern::conformance {
namespace {

using Word = Val<uint32_t>;

/// The state after `advanced` has taken each of `count` numbers from `first` up.
uint32_t state_after(int64_t count, int64_t first = 0) {
  uint32_t state = 0;
  for (int64_t k = first; k < first + count; ++k) state = advanced(state, static_cast<uint32_t>(k ^ (k >> 32)));
  return state;
}

void advance(Word& state, const Int& k) { state = advanced(state, cast<uint32_t>(k ^ (k >> 32))); }

/// Runs `loop(state, count)` with a count from memory, which differs between the items.
template <class Loop>
void trip_counts(Probe& probe, const std::vector<int64_t>& counts, Loop loop) {
  const Array<int64_t> given = array(counts);
  const Array<uint32_t> out = empty<uint32_t>(given.shape());
  probe.launch(given.shape(), [&](const Index& i) {
    Word state;
    loop(state, Int(given[i]));
    out[i] = state;
  });
  for (size_t k = 0; k < counts.size(); ++k) {
    probe.expect<uint32_t>(fmt::format("a loop of {} iterations", counts[k]), out.at(0, static_cast<int64_t>(k)),
                           {state_after(counts[k])});
  }
}

void counted_loop(Word& state, const Int& count) {
  for (const Int k : range(count)) advance(state, k);
}

void open_loop(Word& state, const Int& count) {
  Int k = 0;
  while_([&] { return k < count; },
         [&] {
           advance(state, k);
           k += 1;
         });
}

/// Neither loop is long, but their iterations add up.
void nested_loops(Word& state, const Int& count) {
  for (const Int first : range(constant(0), count, constant(200))) {
    for (const Int k : range(first, min(first + constant(200), count))) advance(state, k);
  }
}

/// Counts that the compiler knows, on both sides of those up to which it unrolls a loop.
void constant_counts(Probe& probe) {
  const std::vector<int64_t> counts{7, 9, 17, 31, 33, 65, 129, 257, 1025, 4097, 65537, (1 << 20) + 1};
  const Array<uint32_t> zero = array<uint32_t>({0, 0, 0});
  const Array<uint32_t> out = empty<uint32_t>({std::ssize(counts), 3});
  probe.launch(3, [&](const Index& i) {
    for (size_t j = 0; j < counts.size(); ++j) {
      Word state = zero[i];
      counted_loop(state, constant(counts[j]));
      out(j, i) = state;
    }
  });
  for (size_t j = 0; j < counts.size(); ++j) {
    probe.expect(fmt::format("a loop of a constant {} iterations", counts[j]), out.at(0, static_cast<int64_t>(j)),
                 std::vector(3, state_after(counts[j])));
  }
}

/// Short loops whose counters cross each power of two.
void wide_counters(Probe& probe) {
  constexpr int64_t count = 40;
  std::vector<int64_t> firsts;
  for (int power = 7; power < 63; ++power)
    firsts.insert(firsts.end(), {(int64_t{1} << power) - 20, -(int64_t{1} << power) - 20});
  const Array<int64_t> given = array(firsts);
  const Array<uint32_t> out = empty<uint32_t>(given.shape());
  probe.launch(given.shape(), [&](const Index& i) {
    Word state;
    for (const Int k : range(given[i], given[i] + count)) advance(state, k);
    out[i] = state;
  });
  probe.expect("loops across 2^7, -2^7, 2^8 and so on", out,
               tabulate(given.size(), [&](int64_t k) { return state_after(count, firsts[static_cast<size_t>(k)]); }));
}

/// The items of a group pass their values round, with two barriers in each iteration.
void many_barriers(Probe& probe) {
  constexpr int size = 64;
  constexpr int64_t count = 33001;
  const Array<uint32_t> out = empty<uint32_t>(size);
  probe.launch_groups(1, size, [&](const Group& g) {
    const Shared<uint32_t> ring = g.shared<uint32_t>(size);
    Word own = cast<uint32_t>(g.local());
    for ([[maybe_unused]] const Int k : range(param(count))) {
      ring[g.local()] = own;
      g.barrier();
      own = ring[(g.local() + 33) % size] + 64U;
      g.barrier();
    }
    out[g.local()] = own;
  });
  probe.expect("the values after 66002 barriers", out,
               tabulate(size, [](int64_t k) { return static_cast<uint32_t>((k + 33 * count) % size + 64 * count); }));
}

/// Branches within branches, with a loop at every eighth level, nearly as deep as a kernel may nest. Item k leaves at
/// level k.
void deep_nesting(Probe& probe) {
  constexpr int64_t levels = 88;
  const Array<int64_t> one = array<int64_t>({1});
  const Array<uint32_t> out = empty<uint32_t>(levels + 1);
  probe.launch(levels + 1, [&](const Index& i) {
    Word state;
    const std::function<void(int64_t)> descend = [&](int64_t level) {
      const auto deeper = [&] {
        advance(state, constant(level));
        if (level + 1 < levels) descend(level + 1);
        state += constant(1U);
      };
      if (level % 8 != 7) return if_(i > constant(level), deeper);
      for ([[maybe_unused]] const Int once : range(one[0])) if_(i > constant(level), deeper);
    };
    descend(0);
    out[i] = state;
  });
  probe.expect("the state of the item that leaves at each level", out,
               tabulate(levels + 1, [](int64_t k) { return state_after(k) + static_cast<uint32_t>(k); }));
}

/// A branch in a loop jumps over more instructions than 16 bits of bytes reach.
void long_body(Probe& probe) {
  constexpr uint32_t steps = 2200;
  const auto body = [](auto& state, const auto& known) {
    for (uint32_t k = 0; k < steps; ++k) state = advanced(state, known(scrambled(k))) ^ (state >> known(k % 31 + 1));
  };
  const Array<uint32_t> out = empty<uint32_t>(4);
  probe.launch(4, [&](const Index& i) {
    Word state;
    for (const Int k : range(param(3)))
      if_(k < i, [&] { body(state, [](uint32_t x) -> Word { return constant(x); }); });
    out[i] = state;
  });
  std::vector<uint32_t> expected{0};
  while (expected.size() < 4) {
    uint32_t state = expected.back();
    body(state, std::identity());
    expected.push_back(state);
  }
  probe.expect("the states after 0 to 3 passes of 11000 operations", out, expected);
}

/// More values live across a loop than any device has registers for.
void many_values(Probe& probe) {
  constexpr size_t count = 270;
  constexpr int64_t items = 1031;
  const auto mix = [](auto& values) {
    for (size_t k = 0; k < count; ++k) values[k] = advanced(values[k], values[(k + 101) % count]);
  };
  const Array<uint32_t> out = empty<uint32_t>(items);
  probe.launch(items, [&](const Index& i) {
    std::vector<Word> values(count);
    for (size_t k = 0; k < count; ++k) values[k] = cast<uint32_t>(i) + constant(static_cast<uint32_t>(k));
    for ([[maybe_unused]] const Int pass : range(param(3))) mix(values);
    out[i] = std::accumulate(values.begin(), values.end(), Word(), advanced<Word>);
  });
  probe.expect("a hash of 270 variables", out, tabulate(items, [&](int64_t i) {
                 std::vector<uint32_t> values(count);
                 std::iota(values.begin(), values.end(), static_cast<uint32_t>(i));
                 for (int pass = 0; pass < 3; ++pass) mix(values);
                 return std::accumulate(values.begin(), values.end(), 0U, advanced<uint32_t>);
               }));
}

}  // namespace

void add_kernel_limits(Cases& cases) {
  for (const auto& [name, loop] :
       {std::pair{"range", &counted_loop}, {"while", &open_loop}, {"nested", &nested_loops}}) {
    cases.push_back(limit_case(std::string("loops/") + name, [form = loop](Probe& probe) {
      std::vector<int64_t> counts = around_powers(7, 17);
      counts.insert(counts.end(), {(1 << 20) + 1, (1 << 24) + 3});
      trip_counts(probe, counts, form);
    }));
  }
  cases.push_back(limit_case("loops/constant", constant_counts));
  cases.push_back({"limits/loops/wide-counters", wide_counters});
  cases.push_back(limit_case("loops/barriers", many_barriers, {.needs = {.group_size = 64}}));
  cases.push_back({"limits/code/nesting", deep_nesting});
  cases.push_back({"limits/code/length", long_body});
  cases.push_back(limit_case("code/live-values", many_values));
}

}  // namespace isokern::conformance
