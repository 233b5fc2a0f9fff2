// Arithmetic on an Index must give 64-bit results, also where it is done with 32 bits, or by multiplying instead of
// dividing.
#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

void past_32_bits(Probe& probe) {
  record_values(probe, {3, 67}, [&](const Index& i, const Outputs& out) {
    const Int near_limit = i + (INT32_MAX - 100);
    const Int negative = -i - (INT32_MAX - 100);
    out("a sum", near_limit);
    out("a sum, compared", near_limit > 0);
    out("a sum, divided", near_limit / 3);
    out("a sum, as float", cast<float>(near_limit));
    out("a difference, divided", negative / -1);
    out("a difference, shifted", negative >> 3);
    out("a product", i * i * i * i * i % 1000);
    out("a shift", (i << 28) >> 30);
    out("a shift by a coordinate", cast<int32_t>(Int(1) << i[1]));
    out("a maximum", max(near_limit, i[1]));
    out("a magnitude", abs(max(negative, INT32_MIN)));
    out("a quotient of the least", max(negative, INT32_MIN) / (i % 2 * 2 - 1));
    out("small and signed", (i[1] - 30) / 7 + (i[1] - 30) % 7 + mod(i[0] - 2, 3));
    out("masked", (negative & 0xffff) / 5);
  });
}

void divisors(Probe& probe) {
  constexpr int64_t count = 300;
  for (const int64_t divisor : {1, 2, 3, 7, 256, 641, 65537, 1 << 30, (1 << 30) + 1, INT32_MAX, 0}) {
    const Array<int64_t> out = Probe::filled<int64_t>({3, 2, count});
    probe.launch(count, [&](const Index& i) {
      const Int n = param(divisor);
      int row = 0;
      for (const Int& dividend : {Int(i), (INT32_MAX - i) & INT32_MAX, INT64_MAX - i}) {
        out(row, 0, i) = dividend / n;
        out(row++, 1, i) = dividend % n;
      }
    });

    std::vector<int64_t> expected;
    for (const int64_t top : {int64_t{0}, int64_t{INT32_MAX}, INT64_MAX}) {
      for (int64_t k = 0; k < 2 * count; ++k) {
        const int64_t dividend = top == 0 ? k % count : top - k % count;
        expected.push_back(divisor == 0 ? 0 : k < count ? dividend / divisor : dividend % divisor);
      }
    }
    probe.expect("division by " + std::to_string(divisor), out, expected);
  }
}

void moved_index(Probe& probe) {
  const Array<int64_t> out = Probe::filled<int64_t>({2, 3, 4});
  probe.launch({2, 3}, [&](const Index& i) {
    Index moved = i;
    moved += 1;
    out[i * 4] = moved[0];
    out[i * 4 + 1] = moved[1];
    moved -= 3;
    out[i * 4 + 2] = moved[0];
    out[i * 4 + 3] = moved[1];
  });
  probe.expect<int64_t>("the coordinates of i + 1 and i - 2", out,
                        {0, 1, -1, 1, 0, 2, -1, 2, 1, 0, 0, 0, 1, 1, 0, 1, 1, 2, 0, 2, 2, 0, 1, 0});
}

}  // namespace

void add_index_arithmetic(Cases& cases) {
  add_both_variants(cases, {"index-arithmetic/past-32-bits", past_32_bits});
  add_both_variants(cases, {"index-arithmetic/divisors", divisors});
  add_both_variants(cases, {"index-arithmetic/moved-index", moved_index});
}

}  // namespace isokern::conformance
