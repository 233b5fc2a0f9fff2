// Cases for complex numbers in memory, in variables and mixed with real ones.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

template <class Z>
void complex_operations(Probe& probe) {
  const auto pairs = operand_pairs<Z>();
  record_values(probe, pairs[0].shape(), [&](const Index& i, const Outputs& out) {
    const Val<Z> z = pairs[0][i];
    const Val<Z> w = pairs[1][i];
    out("z + w", z + w);
    out("z - w", z - w);
    out("z * w", z * w);
    out("-conj(z)", -conj(z));
    out("abs2(z)", abs2(z));
    out("z == w", z == w);
    out("z != w", z != w);
    out("real - z", imag(w) - z);
    out("z / real", z / real(w));
    out("z * a host complex", z * Z(0.5, -3));
  });
}

/// Loads and stores complex numbers in three layouts, each accessed differently: by aligned vectors, by vectors from an
/// odd element, and part by part.
template <class Z>
void movement(Probe& probe) {
  constexpr int64_t size = 37;
  std::vector<Z> values = ramp<Z>(2 * size + 1);
  for (Z& z : values) z.imag(z.real() + 1000);
  const Array<Z> all = array(values);
  for (const auto [first, step] : {std::array<int64_t, 2>{0, 1}, {1, 1}, {1, 2}}) {
    const Array<Z> in = all.slice(0, first, first + size * step, step);
    const Array<Z> swapped = Probe::filled<Z>(size);
    const Array<Z> looped = Probe::filled<Z>(size);
    probe.launch(size, [&](const Index& i) { swapped[i] = make_complex(imag(in[i]), real(in[i])); });
    probe.launch(size, [&](const Index& i) {
      const Local<Z> slots = local<Z>({2, 2});
      Val<Z> total;
      for (const Int k : range(3)) {
        slots[k] += in[i];
        if_(k > 0, [&] { total += slots[k - 1] + slots(1, 1); });
      }
      looped[i] = select(i > 0, total + in[i - 1], total);
    });
    const Array<Z> chosen = Probe::filled<Z>(size);
    probe.launch(size, [&](const Index& i) { chosen[i] = select(real(swapped[i]) > 1002, in[i], 0); });
    std::vector<Z> want_chosen;
    std::vector<Z> want_swapped;
    std::vector<Z> want_looped;
    for (auto z = values.begin() + first; want_looped.size() < size; z += step) {
      want_chosen.push_back(z->imag() > 1002 ? *z : 0);
      want_swapped.emplace_back(z->imag(), z->real());
      want_looped.push_back(*z + *z + (want_looped.empty() ? Z() : z[-step]));
      if (want_looped.size() == size) break;
    }
    probe.expect("a select", chosen, want_chosen);
    probe.expect("swapped parts", swapped, want_swapped);
    probe.expect("a sum in a loop", looped, want_looped);
  }
}

void complex_answers(Probe& probe) {
  using Z = std::complex<float>;
  const Array<Z> z = array<Z>({{0, 0}, {-4, 0.0F}, {-4, -0.0F}, {0x3p100F, 0x4p100F}, {1, 1}});
  const Array<Z> out = Probe::filled<Z>(9);
  probe.launch({}, [&](const Index&) {
    const std::array<Val<Z>, 9> results{pow(z[0], z[0]), pow(z[0], 2.0F), pow(z[0], 0), sqrt(z[1]),
                                        sqrt(z[2]),      abs(z[3]),       z[3] / z[3],  pow(z[4], -4) + Z(0, 1),
                                        sqrt(z[2] + 3)};
    for (size_t k = 0; k < results.size(); ++k) out[k] = results[k];
  });
  probe.expect<Z>("powers, cuts and huge values", out, {1, 0, 1, {0, 2}, {0, -2}, 0x5p100F, 1, {-0.25F, 1}, {0, -1}});
}

}  // namespace

void add_complex(Cases& cases) {
  cases.push_back({"complex/known-answers", complex_answers, needs_for<float>});
  for_complex([&]<class Z>(Z) {
    const std::string name = "complex/" + type_name<Z>();
    cases.push_back({name, complex_operations<Z>, needs_for<Z>});
    add_both_variants(cases, {name + "/movement", movement<Z>, {.fp64 = needs_for<Z>.fp64}});
  });
}

}  // namespace isokern::conformance
