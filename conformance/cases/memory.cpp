// Cases for copies, and for loads and stores of every size at every alignment.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

void transfers(Probe& probe) {
  for_all_types([&]<class T>(T) {
    const std::vector<T> values = edge_values<T>();
    const Array<T> uploaded = array(values);
    probe.expect("upload and download", uploaded, values);
    probe.expect("copy from an offset", uploaded.slice(0, 1, INT64_MAX).copy(), {values.begin() + 1, values.end()});
  });
}

/// Copies windows at several offsets from a 16-byte boundary, with every length up to just over two threads' worth. The
/// elements on both sides must stay untouched.
template <class T>
void windows(Probe& probe) {
  constexpr int64_t size = 80;
  const std::vector<T> values = ramp<T>(size);
  const Array<T> source = array(values);
  for (const auto [from, to] : {std::array<int64_t, 2>{16, 16}, {17, 16}, {16, 19}, {18, 18}, {24, 24}}) {
    for (int64_t length = 1; length <= 35; ++length) {
      const Array<T> target = Probe::filled<T>(size);
      const Array<T> in = source.slice(0, from, from + length);
      const Array<T> out = target.slice(0, to, to + length);
      probe.launch(length, [&](const Index& i) { out[i] = in[i]; });

      std::vector<T> expected(size, poison<T>());
      std::copy_n(values.begin() + from, length, expected.begin() + to);
      probe.expect(std::to_string(length) + " elements to " + std::to_string(to), target, expected);
    }
  }
}

/// An item must see its own stores through another view of the same memory, also as another type.
void aliasing(Probe& probe) {
  constexpr int64_t size = 203;
  const Array<int32_t> whole = Probe::filled<int32_t>(size + 1);
  const Array<int32_t> alias = whole.slice(0, 0, size);
  const Array<float> as_float = wrap(reinterpret_cast<float*>(whole.data()), size, whole.device());
  const Array<int32_t> seen = Probe::filled<int32_t>(size);
  probe.launch(size, [&](const Index& i) {
    whole[i] = 1;
    alias[i] += 2;
    const Val<int32_t> three = whole[i];
    as_float[i] = 1.0F;
    seen[i] = three + whole[i];
  });
  probe.expect("what the item read back", seen, std::vector<int32_t>(size, 3 + 0x3f800000));
}

}  // namespace

void add_memory(Cases& cases) {
  cases.push_back({"memory/transfers", transfers});
  cases.push_back({"memory/windows/u8", windows<uint8_t>});
  cases.push_back({"memory/windows/i16", windows<int16_t>});
  cases.push_back({"memory/windows/f32", windows<float>});
  cases.push_back({"memory/windows/i64", windows<int64_t>});
  add_both_variants(cases, {.name = "memory/aliasing", .body = aliasing, .has_guard_zones = false});
}

}  // namespace isokern::conformance
