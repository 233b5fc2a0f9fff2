// Cases for branches, loops, early exits and local arrays, each compared with the same code on the host.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"
#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t control_items = 301;

/// `on_device(i, result)` must leave in `result` what `on_host(i)` returns.
template <class OnDevice, class OnHost>
void check(Probe& probe, const std::string& label, OnDevice on_device, OnHost on_host) {
  const Array<int64_t> out = Probe::filled<int64_t>(control_items, -1);
  probe.launch(control_items, [&](const Index& i) { on_device(i, out[i]); });
  probe.expect<int64_t>(label, out, tabulate(control_items, on_host));
}

void branches(Probe& probe) {
  const auto on_device = [](const Index& i, Int& result) {
    Int x = i;
    const Int before = x;
    const auto even = [&] { if_(i % 3 == 0, [&] { x *= 5; }); };
    const auto odd = [&] { x = -x; };
    if_(i % 2 == 0, even, odd);
    const auto low = [&] { return before; };
    const auto high = [] { return 1000; };
    result = x + cond(i < 100, low, high);
  };
  check(probe, "if_ and cond", on_device, [](int64_t i) {
    return (i % 2 != 0 ? -i : i % 3 == 0 ? 5 * i : i) + (i < 100 ? i : 1000);
  });
}

void ranges(Probe& probe) {
  const auto on_device = [](const Index& i, Int& result) {
    Int hash;
    for (const Int j : range(i % 4)) {
      for (const Int k : range(j - 3, i % 11 - 5, i % 7 - 3)) hash = hash * 3 % 1000003 + k;
    }
    for (const Int k : range(9, i % 5, -2)) hash += k;
    // Stepping past the end would wrap in each of these.
    for (const Int k : range(INT64_MAX - i % 9, INT64_MAX, 4)) hash += INT64_MAX - k;
    for (const Int k : range(INT32_MAX - i % 9, INT32_MAX, 4)) hash += INT32_MAX - k;
    for (const Int k : range(INT64_MAX, INT64_MIN, INT64_MIN)) hash += k % 10;
    result = hash;
  };
  check(probe, "range", on_device, [](int64_t i) {
    int64_t hash = 0;
    const int64_t stop = i % 11 - 5;
    const int64_t step = i % 7 - 3;
    for (int64_t j = 0; j < i % 4; ++j) {
      for (int64_t k = j - 3; step > 0 ? k < stop : step < 0 && k > stop; k += step) hash = hash * 3 % 1000003 + k;
    }
    for (int64_t k = 9; k > i % 5; k -= 2) hash += k;
    for (int64_t left = i % 9; left > 0; left -= 4) hash += 2 * left;
    return hash + 7 - 1;
  });
}

void exits(Probe& probe) {
  const auto on_device = [](const Index& i, Int& result) {
    return_if(i % 13 == 0);
    Int n = i;
    Int steps;
    const auto unfinished = [&] { return n != 1; };
    while_(unfinished, [&] {
      n = select(n % 2 == 0, n / 2, 3 * n + 1);
      continue_if(n % 5 == 0);
      for (const Int k : range(6)) {
        continue_if(k == 1);
        if_(n % 2 == 1, [&] { break_if(k == 3); });
        result = ++steps;
        return_if(steps == 150);
      }
      break_if(n > 2000);
    });
    result = steps + 1000;
  };
  check(probe, "while_ and early exits", on_device, [](int64_t i) -> int64_t {
    if (i % 13 == 0) return -1;
    int64_t steps = 0;
    for (int64_t n = i; n != 1;) {
      n = n % 2 == 0 ? n / 2 : 3 * n + 1;
      if (n % 5 == 0) continue;
      steps += n % 2 == 1 ? 2 : 5;
      if (steps >= 150) return 150;
      if (n > 2000) break;
    }
    return steps + 1000;
  });
}

void locals(Probe& probe) {
  const auto on_device = [](const Index& i, Int& result) {
    const Local<int16_t> table = local<int16_t>({3, 4});
    Int total;
    for (const Int iteration : range(3)) {
      const Local<bool> seen = local<bool>(5);  // starts at false in every iteration
      for (const Int k : range(5)) total += cast<int64_t>(seen[k]);
      seen[(i + iteration) % 5] = true;
      total += cast<int64_t>(seen[i % 5]);
      table(iteration, i % 4) += cast<int16_t>(i + iteration);
    }
    std::swap(table[i % 4], table[11]);
    for (const Int k : range(12)) total += table[k] * (k + 1);
    result = total;
  };
  check(probe, "local", on_device, [](int64_t i) {
    std::vector<int64_t> table(12);
    for (int64_t iteration = 0; iteration < 3; ++iteration) table.begin()[iteration * 4 + i % 4] = i + iteration;
    std::swap(table.begin()[i % 4], table[11]);
    int64_t total = 1;
    for (int64_t k = 0; k < 12; ++k) total += table.begin()[k] * (k + 1);
    return total;
  });
}

void largest_local(Probe& probe) {
  static constexpr int64_t size = 4096;
  const auto on_device = [](const Index& i, Int& result) {
    const Local<int64_t> slots = local<int64_t>(size);
    for (const Int k : range(i % 3, size, 3)) slots[k] = k;
    result = slots[i * 13] + slots[size - 1];
  };
  check(probe, "32 KiB of local", on_device, [](int64_t i) { return i * 13 + (i % 3 == 0 ? size - 1 : 0); });
}

/// Reads that go unused in some items, and whose addresses in those items are far outside any mapping.
void stray_reads(Probe& probe) {
  const Array<int64_t> a = array(ramp<int64_t>(control_items));
  const Array<int64_t> few = array(ramp<int64_t>(4));
  const Array<int64_t> nothing = empty<int64_t>({0, 3});
  const auto on_device = [&](const Index& i, Int& result) {
    const Val<bool> fine = i % 2 == 0;
    const Int k = i + i % 2 * ((int64_t{1} << 40) + (1 << 28));
    Int total = select(fine, a[k] * 2, 0) + select(i < 4, few[i] + few(i[0]), 0) + select(i < 0, nothing(i, 0), 0);
    total += cast<int64_t>(fine && a[a[k]] > 9) + cast<int64_t>(!fine || a.flip(0)(k) > 9);
    const Int early = a[k + 0];
    Int carried;
    for (const Int iteration : range(2)) carried += a[k - iteration * k];
    if_(fine, [&] { total += early + carried; });
    const Int late = a[k * 1];
    result = total;
    return_if(!fine);
    result += late;
  };
  check(probe, "reads that go unused", on_device, [](int64_t i) {
    const int64_t small = i < 4 ? 2 * i : 0;
    return i % 2 != 0 ? small + 1 : small + 5 * i + (i > 9 ? 1 : 0) + (control_items - 1 - i > 9 ? 1 : 0);
  });
}

/// Reads pairs of adjacent elements in only some items, guarded by a select and by a branch.
template <class T>
void interleaved_reads(Probe& probe) {
  constexpr int64_t pairs = 99;
  const Array<T> in = array(ramp<T>(2 * pairs));
  const std::vector<T> expected = tabulate(2 * pairs, [](int64_t k) { return static_cast<T>(k / 2 > 2 ? k + 1 : 0); });
  for (const bool by_branch : {false, true}) {
    const Array<T> out = Probe::filled<T>(2 * pairs);
    probe.launch(pairs, [&](const Index& i) {
      std::array<Val<T>, 2> pair;
      const Val<bool> reads = i > 2;
      const auto read = [&](int k) { return in[2 * i + k] + 1; };
      if (by_branch) {
        if_(reads, [&] { pair = {read(0), read(1)}; });
      } else {
        pair = {select(reads, read(0), 0), select(reads, read(1), 0)};
      }
      out[2 * i] = pair[0];
      out[2 * i + 1] = pair[1];
    });
    probe.expect(by_branch ? "in a branch" : "in a select", out, expected);
  }
}

/// Sums over rows of uneven lengths, some of them empty and some skipped. The values are chosen so that a sum's bits
/// depend on its order.
template <class T>
void sparse_rows(Probe& probe) {
  std::vector<int32_t> starts{0};
  for (int32_t row = 0; row < control_items; ++row)
    starts.push_back(starts.back() + (row % 13 == 5 ? 0 : 30 + row % 17));
  const auto columns = tabulate(starts.back(), [](int64_t k) { return static_cast<int32_t>(k * k % control_items); });
  const auto values = tabulate(control_items, [](int64_t k) { return T(1) / static_cast<T>(k + 3); });
  const Array<int32_t> start = array(starts), column = array(columns);
  const Array<T> value = array(values), out = Probe::filled<T>(control_items, -1);
  probe.launch(control_items, [&](const Index& i) {
    return_if(i % 7 == 2);
    Val<T> total = value[i];
    Val<int32_t> last = 0;
    for (const Int k : range(start[i], start[i + 1])) {
      last = column[k];
      total += value[last];
    }
    out[i] = total - cast<T>(last % 2);
  });
  probe.expect<T>("sums", out, tabulate(control_items, [&](int64_t i) {
                    const auto row = static_cast<size_t>(i);
                    T total = values[row];
                    int32_t last = 0;
                    for (auto k = static_cast<size_t>(starts[row]); k < static_cast<size_t>(starts[row + 1]); ++k) {
                      last = columns[k];
                      total += values[static_cast<size_t>(last)];
                    }
                    return i % 7 == 2 ? T(-1) : total - static_cast<T>(last % 2);
                  }));
}

}  // namespace

void add_control(Cases& cases) {
  add_both_variants(cases, {"control/branches", branches});
  add_both_variants(cases, {"control/ranges", ranges});
  add_both_variants(cases, {"control/exits", exits});
  add_both_variants(cases, {"control/locals", locals});
  cases.push_back({"control/largest-local", largest_local});
  add_both_variants(cases, {"control/stray-reads", stray_reads});
  cases.push_back({"control/interleaved-reads/i32", interleaved_reads<int32_t>});
  cases.push_back({"control/interleaved-reads/f64", interleaved_reads<double>, {.fp64 = true}});
  add_both_variants(cases, {"control/sparse-rows/f32", sparse_rows<float>, needs_for<float>});
  add_both_variants(cases, {"control/sparse-rows/f64", sparse_rows<double>, needs_for<double>});
  const auto lanes = [](Probe& probe) {
    for (const uint64_t seed : {5U, 26U, 36U, 45U, 66U}) fuzz_lanes(probe, seed);
  };
  cases.push_back({"control/random", lanes, needs_for<float>});
}

}  // namespace isokern::conformance
