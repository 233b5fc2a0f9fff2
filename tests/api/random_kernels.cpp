// Random integer kernels, optimised on each device and interpreted as written on `reference`. They aim at the passes
// that reason about values: folding, intervals, 32-bit twins, lanes and guards.
#include <array>
#include <random>

#include "tests/support.hpp"

namespace {

class Writer {
 public:
  Writer(unsigned seed, const ik::Index& i, const ik::Array<int32_t>& table) : random_(seed), i_(i), table_(table) {}

  ik::Int expression(int depth) {
    if (depth == 0) return leaf();
    const ik::Int a = expression(depth - 1);
    const ik::Int b = expression(static_cast<int>(pick(2)) * (depth - 1));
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
      case 9: return ik::min(a, b);
      case 10: return ik::max(-a, b);
      case 11: return ik::abs(a);
      case 12: return ik::select(a < b, a, b + 1);
      case 13: return ik::select(a <= b || a == 3, b, a);
      case 14: return ik::cast<int32_t>(a) * ik::cast<int8_t>(b);
      case 15: return ik::cast<uint32_t>(a) / ik::cast<uint16_t>(b);
      case 16: return ik::cast<int64_t>(ik::cast<uint64_t>(a) % ik::cast<uint64_t>(b));
      case 17: return ik::cast<int64_t>(ik::cast<float>(a));
      case 18: return ik::select(a >= 0 && a < table_.size(), table_[a], b);
      default: return table_(ik::mod(a, 8), ik::cast<uint8_t>(b + i_[1]));
    }
  }

  ik::Int loop() {
    ik::Int total = expression(1);
    const ik::Int start = expression(2);
    const ik::Int stop = expression(2);
    const ik::Int step = leaf();
    // Tracing may go through the body twice, and must make the same choices both times.
    const std::mt19937_64 before = random_;
    ik::Int rounds;
    for (const ik::Int k : ik::range(start, stop, step)) {
      random_ = before;
      ik::break_if(++rounds > 5);
      ik::if_(k / 3 < expression(1), [&] { total += k * expression(1) % 1000; });
    }
    return total;
  }

 private:
  uint64_t pick(uint64_t count) { return random_() % count; }

  ik::Int leaf() {
    constexpr std::array<int64_t, 14> numbers{0,  1,   2,         4,         7,        -1,       -5,
                                              31, 256, INT32_MAX, INT32_MIN, 1L << 31, 1L << 32, INT64_MIN};
    switch (pick(7)) {
      case 0:
      case 1: return i_;
      case 2: return i_[pick(2)];
      case 3: return ik::param(numbers.at(pick(numbers.size())));
      default: return numbers.at(pick(numbers.size()));
    }
  }

  std::mt19937_64 random_;
  const ik::Index& i_;
  const ik::Array<int32_t>& table_;
};

std::vector<int64_t> run(unsigned seed, const ik::Device& device) {
  constexpr int results = 10;
  const auto table = ik::arange<int32_t>(-1000, 1048, device).reshape({8, 256});
  const auto out = ik::zeros<int64_t>({results, 3, 38}, device);
  ik::launch({3, 38}, [&](const ik::Index& i) {
    Writer writer(seed, i, table);
    for (int k = 0; k < results; ++k) {
      out(k, i[0], i[1]) = seed % 2 == 1 && k < 4 ? writer.loop() : writer.expression(1 + k % 3);
    }
  });
  return out.to_vector();
}

void check_seeds(unsigned first, unsigned end) {
  const ik::Device reference = ik::device("reference");
  for (unsigned seed = first; seed < end; ++seed) {
    const std::vector<int64_t> expected = run(seed, reference);
    for (const ik::Device& device : ik::devices()) {
      INFO("seed " << seed << " on " << device.id());
      if (device != reference) CHECK((run(seed, device) == expected));
    }
  }
}

}  // namespace

TEST_CASE("random kernels agree with reference") { check_seeds(0, 24); }

TEST_CASE("many more random kernels agree with reference", "[.slow]") { check_seeds(24, 600); }
