// Cases with more than 2^32 items or elements, and with outputs that no cache holds.
#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

constexpr int64_t large_count = (int64_t{1} << 32) + 1031;

/// One item in 2^20 records its linear index and its last coordinate, and so does the last item.
void many_items(Probe& probe, const Shape& shape) {
  const int64_t last = shape.size() - 1;
  const int64_t marks = (last >> 20) + 2;
  const Array<int64_t> seen = Probe::filled<int64_t>({marks, 2}, 0);
  probe.launch(shape, [&](const Index& i) {
    const auto mark = [&](const Int& row) {
      seen(row, 0) += i;
      seen(row, 1) += i[-1];
    };
    if_((i & 0xfffff) == 0, [&] { mark(i >> 20); });
    if_(i == last, [&] { mark(marks - 1); });
  });
  probe.expect("the marks", seen, tabulate(2 * marks, [&](int64_t k) {
                 const int64_t item = std::min(k / 2 << 20, last);
                 return k % 2 == 0 ? item : item % shape[-1];
               }));
}

void elements(Probe& probe) {
  const Array<uint8_t> bytes = empty<uint8_t>(large_count);
  probe.still_alive();
  probe.launch(bytes.shape(), [&](const Index& i) { bytes[i] = cast<uint8_t>(i >> 31) * 64 + cast<uint8_t>(i & 63); });
  for (const int64_t middle : {int64_t{99}, int64_t{1} << 31, int64_t{1} << 32, large_count - 99}) {
    probe.expect("around element " + std::to_string(middle), bytes.slice(0, middle - 99, middle + 99),
                 tabulate(198, [&](int64_t k) {
                   return static_cast<uint8_t>(((middle - 99 + k) >> 31) * 64 + ((middle - 99 + k) & 63));
                 }));
  }
  probe.still_alive();
  probe.expect<int64_t>("argmax", argmax(bytes), {(int64_t{1} << 32) + 63});
}

/// A CPU writes this much with non-temporal stores, which must be aligned. The rows start at every alignment, and the
/// elements between them must stay as they are.
template <class T>
void streamed_rows(Probe& probe, int64_t length) {
  const int64_t rows = (int64_t{65} << 20) / (length * int64_t{sizeof(T)}) + 1;
  const Array<T> all = Probe::filled<T>({rows, length + 2}, 7);
  const Array<T> inner = all.slice(1, 1, length + 1);
  probe.launch(inner.shape(), [&](const Index& i) { inner[i] = cast<T>((i[0] * 5 + i[1]) & 0x7f); });
  probe.expect("the rows", all, tabulate(all.size(), [&](int64_t k) {
                 const int64_t column = k % (length + 2) - 1;
                 return static_cast<T>(column < 0 || column == length ? 7 : (k / (length + 2) * 5 + column) & 0x7f);
               }));
}

void streams(Probe& probe) {
  streamed_rows<float>(probe, 1031);
  streamed_rows<float>(probe, (17 << 20) + 3);
  streamed_rows<int16_t>(probe, 4099);
  streamed_rows<int64_t>(probe, 131);
}

}  // namespace

void add_large(Cases& cases) {
  for (const Shape& shape : {Shape{large_count}, Shape{65537, 65539}, Shape{large_count / 3 + 1, 3}}) {
    cases.push_back({"large/items/" + std::to_string(shape.size() / shape[-1]) + 'x' + std::to_string(shape[-1]),
                     [shape](Probe& probe) { many_items(probe, shape); },
                     {.compiler = true}});
  }
  cases.push_back({"large/streams", streams, {.compiler = true}});
  cases.push_back({"large/elements", elements, {.allocation_bytes = large_count + (1 << 20), .compiler = true}});
}

}  // namespace isokern::conformance
