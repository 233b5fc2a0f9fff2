// Cases for kernel arguments: host numbers of every type, and more arguments than a device takes.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

/// One kernel whose parameters alternate between all sizes, so that a wrong padding shifts the rest.
template <class... T>
void scalars(Probe& probe) {
  for (size_t iteration = 0; iteration < 27; ++iteration) {
    const std::tuple values{T{edge_values<T>()[iteration % edge_values<T>().size()]}...};
    const std::tuple outputs{Probe::filled<T>(3)...};
    probe.launch(3, [&](const Index& i) { ((std::get<Array<T>>(outputs)[i] = std::get<T>(values)), ...); });
    (probe.expect("a host " + type_name<T>(), std::get<Array<T>>(outputs), std::vector<T>(3, std::get<T>(values))),
     ...);
  }
}

void many_scalars(Probe& probe) {
  constexpr int count = 600;
  const Array<uint64_t> out = Probe::filled<uint64_t>(5);
  uint64_t expected = 0;
  probe.launch(5, [&](const Index& i) {
    Val<uint64_t> hash;
    for (int k = 0; k < count; k += 2) {
      const auto real = static_cast<float>(k);
      const uint64_t integer = 0x123456789 * static_cast<uint64_t>(k);
      hash = (hash * 31 + bit_cast<uint32_t>(Val<float>(real))) ^ param(integer);
      expected = (expected * 31 + std::bit_cast<uint32_t>(real)) ^ integer;
    }
    out[i] = hash;
  });
  probe.expect("a hash of all of them", out, std::vector(5, expected));
}

void strided_sum(Probe& probe) {
  std::vector<Array<float>> ones;
  while (ones.size() < 200) {
    ones.push_back(Probe::filled<float>({5, 8, 3, 2}, 1).slice(1, 0, 8, 2).transpose());
  }
  const Array<float> total = Probe::filled<float>(ones[0].shape());
  probe.launch(total.shape(), [&](const Index& i) {
    Val<float> sum;
    for (const Array<float>& one : ones) sum += one[i];
    total[i] = sum;
  });
  probe.expect("the sum", total, std::vector<float>(120, 200));
}

/// More arrays than fit any device's parameters: all written, some interleaved, and one seen through two views.
void many_arrays(Probe& probe) {
  constexpr int count = 260;
  std::vector<Array<int16_t>> bases;
  while (bases.size() < count) bases.push_back(Probe::filled<int16_t>({4, 3}, 0));
  probe.launch(3, [&](const Index& i) {
    for (int k = 0; k < count; ++k) {
      const Array<int16_t> rows = bases[static_cast<size_t>(k)].slice(0, 1, 4);
      rows.at(1, 0)[i] = k;
      rows.at(1, 2)[i] = -k;
    }
    bases[0](i + 1, 2) += 7;
  });
  for (int k = 0; k < count; ++k) {
    const auto left = static_cast<int16_t>(k);
    const auto right = static_cast<int16_t>(k == 0 ? 7 : -k);
    probe.expect<int16_t>("array " + std::to_string(k), bases[static_cast<size_t>(k)],
                          {0, 0, 0, left, 0, right, left, 0, right, left, 0, right});
  }
}

}  // namespace

void add_arguments(Cases& cases) {
  cases.push_back({"arguments/scalars/general",
                   scalars<bool, int64_t, int8_t, float, uint16_t, uint64_t, uint8_t, int32_t, int16_t, uint32_t>,
                   {},
                   Specialize::never});
  add_both_variants(cases, {"arguments/double", scalars<bool, double, float>, {.fp64 = true}});
  cases.push_back({"arguments/600-scalars", many_scalars});
  cases.push_back({"arguments/200-strided-arrays", strided_sum});
  cases.push_back({"arguments/521-written-arrays", many_arrays});
}

}  // namespace isokern::conformance
