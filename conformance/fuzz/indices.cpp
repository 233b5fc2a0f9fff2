// Random arithmetic on indices. These kernels aim at the passes that reason about values: constant folding, interval
// analysis, narrowing to 32 bits, vector accesses and guarded loads.
#include <array>
#include <random>

#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

class IndexWriter {
 public:
  IndexWriter(uint64_t seed, const Index& i, const Array<int32_t>& table) : random_(seed), i_(i), table_(table) {}

  Int expression(int depth) {
    if (depth == 0) return leaf();
    const Int a = expression(depth - 1);
    const Int b = expression(static_cast<int>(pick(2)) * (depth - 1));
    switch (pick(20)) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a * b;
      case 3: return a / b;
      case 4: return a % b;
      case 5: return a & b;
      case 6: return (a | b) ^ ~a;
      case 7: return a << b;
      case 8: return a >> b;
      case 9: return min(a, b);
      case 10: return max(-a, b);
      case 11: return abs(a);
      case 12: return select(a < b, a, b + 1);
      case 13: return select(a <= b || a == 3, b, a);
      case 14: return cast<int32_t>(a) * cast<int8_t>(b);
      case 15: return cast<uint32_t>(a) / cast<uint16_t>(b);
      case 16: return cast<int64_t>(cast<uint64_t>(a) % cast<uint64_t>(b));
      case 17: return cast<int64_t>(cast<float>(a));
      case 18: return select(a >= 0 && a < table_.size(), table_[a], b);
      default: return table_(mod(a, 8), cast<uint8_t>(b + i_[1]));
    }
  }

  Int loop() {
    Int total = expression(1);
    const Int start = expression(2);
    const Int stop = expression(2);
    const Int step = leaf();
    Int iterations;
    const auto add = with_own_choices(random_, [&](const Int& k) { total += k * expression(1) % 1000; });
    const auto body = with_own_choices(random_, [&](const Int& k) {
      break_if(++iterations > 5);
      if_(k / 3 < expression(1), [&] { add(k); });
    });
    for (const Int k : range(start, stop, step)) body(k);
    return total;
  }

 private:
  uint64_t pick(uint64_t count) { return random_() % count; }

  Int leaf() {
    constexpr std::array<int64_t, 14> numbers{0,  1,   2,         4,         7,        -1,       -5,
                                              31, 256, INT32_MAX, INT32_MIN, 1L << 31, 1L << 32, INT64_MIN};
    switch (pick(7)) {
      case 0:
      case 1: return i_;
      case 2: return i_[pick(2)];
      case 3: return param(numbers.at(pick(numbers.size())));
      default: return numbers.at(pick(numbers.size()));
    }
  }

  std::mt19937_64 random_;
  const Index& i_;
  const Array<int32_t>& table_;
};

}  // namespace

void fuzz_indices(Probe& probe, uint64_t seed) {
  const Array<int32_t> table =
      array(tabulate(2048, [](int64_t k) { return static_cast<int32_t>(k - 1000); }), {8, 256});
  record_values(probe, {3, 38}, [&](const Index& i, const Outputs& out) {
    IndexWriter writer(seed, i, table);
    for (int k = 0; k < 10; ++k)
      out("result " + std::to_string(k), seed % 2 == 1 && k < 4 ? writer.loop() : writer.expression(1 + k % 3));
  });
}

}  // namespace isokern::conformance
