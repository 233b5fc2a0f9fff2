// Cases for atomics on device and shared memory. Each result is one that the order of the items cannot change.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

constexpr int atomic_items = 160;
constexpr int atomic_kinds = 8;

/// The operand of item `k`: a small whole number of either sign, scaled for a 64-bit integer to reach its upper half.
template <class T>
T operand(int64_t k) {
  const int64_t scale = detail::Integer<T> && sizeof(T) == 8 ? 0x100000003 : 1;
  return static_cast<T>((k * 29 % atomic_items - 70) * scale);
}

/// Applies each kind of atomic to its own element of `slots`, and stores in `old` what an add of 1 and an exchange
/// returned.
template <class T, class Slots>
void contend(const Slots& slots, const Val<T>& x, const Array<T>& old, const Int& k) {
  atomic_add(slots[0], x);
  atomic_min(slots[1], x);
  atomic_max(slots[2], x);
  old(0, k) = atomic_add(slots[3], 1);
  old(1, k) = atomic_exchange(slots[4], x);
  atomic_update(slots[5], [&](const Val<T>& seen) { return seen + x + x; });
  if constexpr (detail::Integer<T>) {
    atomic_xor(slots[6], x);
    if_(
        k % 2 == 0, [&] { atomic_or(slots[7], x & 0x70); }, [&] { atomic_and(slots[7], x | ~T{1}); });
  }
}

template <class T>
void expect_contended(Probe& probe, const Array<T>& slots, const Array<T>& old) {
  const std::vector<T> all = tabulate(atomic_items, operand<T>);
  const T sum = std::accumulate(all.begin(), all.end(), T{});
  std::vector<T> exchanged = old.at(0, 1).to_vector();
  exchanged.push_back(slots.at(0, 4).item());
  std::vector<T> expected{T(1 + sum),
                          std::min(std::ranges::min(all), T{1}),
                          std::ranges::max(all),
                          T(1 + atomic_items),
                          0,
                          T(1 + 2 * sum),
                          1,
                          1};
  if constexpr (detail::Integer<T>) {
    for (size_t k = 0; k < all.size(); ++k) {
      expected[6] ^= all[k];
      expected[7] = k % 2 == 0 ? expected[7] | (all[k] & 0x70) : expected[7] & (all[k] | ~T{1});
    }
  }
  // What the last exchange leaves depends on the order, so it must not reach the digest.
  slots.at(0, 4).copy_from(std::vector<T>{0});
  probe.expect("add, min, max, count, 0, update, xor, and with or", slots, expected);
  probe.require(
      std::ranges::is_permutation(old.at(0, 0).to_vector(), tabulate(atomic_items, [](int64_t k) { return T(k + 1); })),
      "atomic_add did not give each old value once");
  std::vector<T> stored = all;
  stored.push_back(1);
  probe.require(std::ranges::is_permutation(exchanged, stored), "atomic_exchange lost a value");
}

template <class T>
void on_device(Probe& probe) {
  const Array<T> in = array(tabulate(atomic_items, operand<T>));
  const Array<T> slots = Probe::filled<T>({atomic_kinds, 2}, 1).at(1, 1);
  const Array<T> old = Probe::filled<T>({2, atomic_items});
  probe.launch(atomic_items, [&](const Index& i) { contend<T>(slots, in[i], old, i); });
  expect_contended(probe, slots, old);
}

template <class T>
void on_shared(Probe& probe) {
  const Array<T> in = array(tabulate(atomic_items, operand<T>));
  const Array<T> slots = Probe::filled<T>(atomic_kinds);
  const Array<T> old = Probe::filled<T>({2, atomic_items});
  probe.launch_groups(1, atomic_items, [&](const Group& g) {
    const Shared<T> held = g.shared<T>(atomic_kinds);
    if_(g.local() < atomic_kinds, [&] { held[g.local()] = 1; });
    g.barrier();
    contend<T>(held, in[g.local()], old, g.local());
    g.barrier();
    if_(g.local() < atomic_kinds, [&] { slots[g.local()] = atomic_load(held[g.local()]); });
  });
  expect_contended(probe, slots, old);
}

/// Atomics on NaNs and signed zeros. A compare-and-swap loop that compared floats instead of bits would never end once
/// the element is NaN, and would take -0 for +0.
template <class T>
void special_values(Probe& probe) {
  const T nan = NAN;
  const Array<T> slots = array<T>({0, 0, 0, 0, 0, -0.0, nan, -0.0});
  probe.launch(2000, [&](const Index& i) {
    const Val<T> x = select(i == 700, nan, cast<T>(i));
    atomic_add(slots[0], x);
    atomic_min(slots[1], x);
    atomic_max(slots[2], x);
    atomic_update(slots[3], [&](const Val<T>& old) { return old + x; });
    atomic_min(slots[4], -0.0);
    atomic_max(slots[5], 0.0);
    atomic_cas(slots[6], nan, 5);
    atomic_cas(slots[7], 0.0, 5);
  });
  probe.expect<T>("the slots", slots, {nan, nan, nan, nan, -0.0, 0, 5, -0.0});
}

/// A histogram with enough items for every core to take part.
void many_items(Probe& probe) {
  const Array<uint32_t> bins = Probe::filled<uint32_t>({3, 2}, 0);
  probe.launch({100, 300}, [&](const Index& i) { atomic_add(bins(i[1] % 3, i[0] % 2), 1); });
  probe.expect("the counts", bins, std::vector<uint32_t>(6, 5000));
}

/// Atomics of each kind on small arrays, in a launch so large that they are gathered in private copies. Some items end
/// early, the last group is not full, and the last two slots of each array are left alone.
template <class T>
void privatized(Probe& probe) {
  constexpr int64_t items = 70001;
  constexpr int64_t slots = 39;
  constexpr size_t kinds = detail::Real<T> ? 3 : 6;
  const std::array<T, 6> starts{detail::Real<T> ? T(-0.0) : T(5), 50, 50, 127, 0, 1};
  std::vector<std::vector<T>> expected;
  std::vector<Array<T>> bins(kinds);
  for (size_t kind = 0; kind < kinds; ++kind) bins[kind] = array(expected.emplace_back(slots, starts[kind]));
  probe.launch(items, [&](const Index& i) {
    return_if(i % 11 == 3);
    const Int slot = i * 7 % (slots - 2);
    const Val<T> x = cast<T>(i % 3 + slot * 2);
    atomic_add(bins[0][slot], x);
    atomic_min(bins[1][slot], x);
    atomic_max(bins[2][slot], x);
    if constexpr (!detail::Real<T>) {
      atomic_and(bins[3][slot], x);
      atomic_or(bins[4][slot], x);
      atomic_xor(bins[5][slot], x);
    }
  });
  for (int64_t i = 0; i < items; ++i) {
    if (i % 11 == 3) continue;
    const auto slot = static_cast<size_t>(i * 7 % (slots - 2));
    const auto x = static_cast<T>(static_cast<size_t>(i % 3) + slot * 2);
    expected[0][slot] += x;
    expected[1][slot] = std::min(expected[1][slot], x);
    expected[2][slot] = std::max(expected[2][slot], x);
    if constexpr (!detail::Real<T>) {
      expected[3][slot] &= x;
      expected[4][slot] |= x;
      expected[5][slot] ^= x;
    }
  }
  for (size_t kind = 0; kind < kinds; ++kind) probe.expect("array " + std::to_string(kind), bins[kind], expected[kind]);
}

template <class T>
void add_atomics_of(Cases& cases) {
  Needs needs{.fp64 = needs_for<T>.fp64, .atomics64 = sizeof(T) == 8};
  cases.push_back({"atomics/device/" + type_name<T>(), on_device<T>, needs});
  if constexpr (detail::Real<T>) cases.push_back({"atomics/nan/" + type_name<T>(), special_values<T>, needs});
  cases.push_back({"atomics/privatized/" + type_name<T>(), privatized<T>, needs});
  needs.group_size = atomic_items;
  cases.push_back({"atomics/shared/" + type_name<T>(), on_shared<T>, needs});
}

}  // namespace

void add_atomics(Cases& cases) {
  add_both_variants(cases, {"atomics/many-items", many_items});
  std::apply([&]<class... T>(T...) { (add_atomics_of<T>(cases), ...); },
             std::tuple<int32_t, uint32_t, int64_t, uint64_t, float, double>{});
}

}  // namespace isokern::conformance
