// Cases for exact sums. Their terms cancel in pairs, so the host knows each sum without adding it up.
#include <cmath>
#include <isokern/accumulator.hpp>
#include <random>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

template <class T>
constexpr Needs needs_of_sums{.fp64 = needs_for<T>.fp64, .exact = true, .atomics64 = true};

/// Terms from the whole range of T cancel, and leave `a + b` in each slot, which the host rounds as the sum must.
template <class T>
void cancelling(Probe& probe, int64_t slots, int64_t pairs) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(static_cast<uint64_t>(slots));
  const auto draw = [&](int exponent) {
    return std::ldexp(static_cast<T>(static_cast<int64_t>(random())),
                      std::min(exponent, Limits::max_exponent - 1) - 63);
  };
  const auto any_exponent = [&] {
    constexpr int least = Limits::min_exponent - Limits::digits;
    return least + static_cast<int>(random() % (Limits::max_exponent - least));
  };
  std::vector<T> terms;
  std::vector<T> expected;
  for (int64_t slot = 0; slot < slots; ++slot) {
    const int exponent = any_exponent();
    const T a = draw(exponent);
    const T b = draw(exponent - static_cast<int>(random() % 70));
    terms.insert(terms.end(), {a, b});
    expected.push_back(a + b + 0);
  }
  const Array<T> kept = array(terms, {slots, 2});
  const Array<T> noise = array(tabulate(1009, [&](int64_t /*k*/) { return draw(any_exponent()); }));
  const Accumulator<T> sums(slots);
  probe.launch(pairs, [&](const Index& i) { sums.add(i % slots, noise[i % noise.size()]); });
  probe.launch(kept.shape(), [&](const Index& i) { sums.add(i[0], kept[i]); });
  probe.launch(pairs, [&](const Index& i) {
    const Int k = pairs - 1 - i;
    sums.add(k % slots, -noise[k % noise.size()]);
  });
  probe.expect("the sums", sums.result(), expected);
}

/// So many equal terms that their words wrap again and again, in memory and in the copies of a large launch.
template <class T>
void carries(Probe& probe, int64_t slots) {
  constexpr int64_t count = 1 << 17;
  const T term = std::nextafter(T{128}, T{0});
  const Accumulator<T> sums(slots);
  probe.launch(count, [&](const Index& i) {
    for (const Int& k : range(3)) sums.add(k, select(k == 0, term, select((k == 1) | (i < count / 2), -term, term)));
  });
  probe.expect<T>("the sums", sums.result().slice(0, 0, 3), {count * term, -count * term, 0});
}

template <class T>
void special_sums(Probe& probe) {
  using Limits = std::numeric_limits<T>;
  const T inf = Limits::infinity();
  const T most = Limits::max();
  const T tiny = Limits::denorm_min();
  const T half_ulp = Limits::epsilon() / 2;
  // Three terms, and their sum.
  const std::vector<std::array<T, 4>> rows{{inf, -most, inf, inf},
                                           {-inf, 1, 0, -inf},
                                           {inf, -inf, 1, NAN},
                                           {NAN, 1, 2, NAN},
                                           {most, most, -most, most},
                                           {-most, -most, 0, -inf},
                                           {most, tiny, -most, tiny},
                                           {-T{0}, -T{0}, -T{0}, 0},
                                           {1, half_ulp, 0, 1},
                                           {1, half_ulp, tiny, 1 + 2 * half_ulp},
                                           {-1, -3 * half_ulp, tiny, -1 - 2 * half_ulp},
                                           {1, -tiny, 0, 1}};
  const Array<std::array<T, 4>> terms = array(rows);
  const Accumulator<T> sums(terms.size());
  probe.launch({terms.size(), 3}, [&](const Index& i) { sums.add(i[0], terms[i[0]][i[1]]); });
  probe.expect("the sums", sums.result(),
               tabulate(terms.size(), [&](int64_t k) { return rows[static_cast<size_t>(k)][3]; }));
}

}  // namespace

void add_accumulators(Cases& cases) {
  const auto add = [&]<class T>(T /*zero*/) {
    const std::string name = "atomics/exact-sums/" + type_name<T>();
    cases.push_back({name + "/few", [](Probe& probe) { cancelling<T>(probe, 7, 300000); }, needs_of_sums<T>});
    add_both_variants(cases,
                      {name + "/many", [](Probe& probe) { cancelling<T>(probe, 3001, 20000); }, needs_of_sums<T>});
    cases.push_back({name + "/carries/few", [](Probe& probe) { carries<T>(probe, 3); }, needs_of_sums<T>});
    cases.push_back({name + "/carries/many", [](Probe& probe) { carries<T>(probe, 1000); }, needs_of_sums<T>});
    cases.push_back({name + "/special", special_sums<T>, needs_of_sums<T>});
  };
  add(float{});
  add(double{});
}

}  // namespace isokern::conformance
