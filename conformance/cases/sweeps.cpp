// Cases that try every input of each one-argument function, for the types that have few enough values.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/functions.hpp"

namespace isokern::conformance {
namespace {

template <class H>
void sweep_halves(Probe& probe, const Function<H>& function) {
  const Array<H> x = array(tabulate(1 << 16, [](int64_t k) { return H::from_bits(static_cast<uint16_t>(k)); }));
  record_values(probe, x.shape(),
                [&](const Index& i, const Outputs& out) { out(function.name, function.apply(x[i], x[i])); });
}

/// Lets `reference` say which of two devices that disagree is wrong.
void arbitrate(Probe& probe, const Function<float>& function, float input) {
  const auto result_on = [&](const Device& device) {
    Array<float> x = array<float>({input}, device);
    probe.launch(1, [&](const Index& i) { x[i] = function.apply(x[i], x[i]); });
    return x;
  };
  const std::string label =
      function.name + " of the float with the bits " + std::to_string(std::bit_cast<uint32_t>(input));
  probe.expect(label, result_on(device()), result_on(device("reference")).to_vector(), "reference");
  probe.require(false, label + " differs from that on cpu in a sweep, but is right when computed alone");
}

/// Tries all 2^32 floats. `reference` would take days, so the results are compared with those of the general variant on
/// `cpu`.
void sweep_floats(Probe& probe, const Function<float>& function) {
  constexpr int64_t step = 1 << 24;
  const std::array results{empty<float>(step), empty<float>(step, device("cpu"))};
  std::array<std::vector<float>, 2> values{std::vector<float>(step), std::vector<float>(step)};
  for (int64_t first = 0; first <= UINT32_MAX; first += step) {
    for (const size_t side : {0U, 1U}) {
      const auto body = [&](const Index& i) {
        const Val<float> x = bit_cast<float>(cast<uint32_t>(i + param(first)));
        results[side][i] = function.apply(x, x);
      };
      launch(step, body, {.name = "conform", .specialize = side == 0 ? Specialize::always : Specialize::never});
    }
    for (const size_t side : {0U, 1U}) results[side].copy_to(std::span(values[side])).wait();
    probe.still_alive();
    const auto bytes = [&](size_t side) { return std::as_bytes(std::span(values[side])); };
    if (std::memcmp(bytes(0).data(), bytes(1).data(), bytes(0).size()) == 0) continue;
    const float* const got = values[0].data();
    const float* const expected = values[1].data();
    // This loop uses builtins for speed, since this file is compiled without optimisation.
    for (int64_t k = 0; k < step; ++k) {
      const bool both_nan = __builtin_isnan(got[k]) != 0 && __builtin_isnan(expected[k]) != 0;
      if (both_nan || __builtin_bit_cast(uint32_t, got[k]) == __builtin_bit_cast(uint32_t, expected[k])) continue;
      return arbitrate(probe, function, std::bit_cast<float>(static_cast<uint32_t>(first + k)));
    }
  }
}

template <class T>
void add_type(Cases& cases, void (*sweep)(Probe&, const Function<T>&)) {
  for (const Function<T>& function : functions<T>()) {
    if (function.operands != 1) continue;
    cases.push_back({"sweeps/" + type_name<T>() + '/' + function.name,
                     [=](Probe& probe) { sweep(probe, function); },
                     {.exact = true, .compiler = !detail::Half<T>}});
  }
}

}  // namespace

void add_sweeps(Cases& cases) {
  add_type<half>(cases, sweep_halves<half>);
  add_type<bfloat16>(cases, sweep_halves<bfloat16>);
  add_type<float>(cases, sweep_floats);
}

}  // namespace isokern::conformance
