// rsqrt, reciprocal, cbrt and hypot, and the operations that a GPU refines from its estimates.
#include "core/math/define.hpp"
#include "core/math/double_word.hpp"
#include "core/math/refinements.hpp"

namespace isokern::math {
namespace {

template <class T>
Val<T> define_rsqrt(const Val<T>& x) {
  return 1_c / sqrt(x);
}

template <class T>
Val<T> define_reciprocal(const Val<T>& x) {
  return 1_c / x;
}

Val<float> refined_sqrt(const Val<float>& x) { return sqrt_from(x, hardware<Op::fast_rsqrt>); }
Val<float> refined_reciprocal(const Val<float>& x) { return reciprocal_from(x, hardware_reciprocal); }
Val<float> refined_rsqrt(const Val<float>& x) { return rsqrt_from(x, hardware<Op::fast_rsqrt>, hardware_reciprocal); }

template <class T>
Val<T> define_cbrt(const Val<T>& x) {
  // A tiny `x` is scaled up so that the last residual does not underflow.
  const Val<bool> tiny = abs(x) < either<T>(0x1p-60, 0x1p-900);
  const Val<T> a = abs(x) * select(tiny, power_of_two<T>(120), 1_c);
  // The first guess, within 6%: dividing the top bits by 3, and rebiasing, divides the logarithm by 3.
  constexpr int below = 8 * sizeof(T) - 32;
  constexpr uint32_t rebias = (uint32_t{bias<T>} << (fraction_bits<T> - below)) / 3 * 2;
  const Val<uint32_t> top = cast<uint32_t>(to_bits(a) >> constant(below)) / 3_c + constant(rebias);
  Val<T> y = from_bits<T>(cast<Bits<T>>(top) << constant(below));
  for (int step = 0; step < (single<T> ? 2 : 3); ++step) y = fma(a / (y * y) - y, constant(1.0 / 3), y);

  const DoubleWord<T> square = exact_product(y, y);
  y += fma(-square.lo, y, fma(-square.hi, y, a)) / (square.hi * 3_c);
  return select(is_ordinary(x), copysign(y * select(tiny, power_of_two<T>(-40), 1_c), x), x);
}

template <class T>
Val<T> define_hypot(const Val<T>& x, const Val<T>& y) {
  const Val<bool> swapped = abs(y) > abs(x);
  const Val<T> high = abs(select(swapped, y, x));
  const auto factor = [&](int sign) {
    const int far = single<T> ? 90 : 600;
    return select(high > either<T>(0x1p50, 0x1p450), power_of_two<T>(-sign * far),
                  select(high < either<T>(0x1p-50, 0x1p-450), power_of_two<T>(sign * far), 1_c));
  };
  const Val<T> a = high * factor(1);
  const Val<T> b = select(swapped, x, y) * factor(1);
  return select(isinf(x) | isinf(y), infinity<T>, sqrt(fma(a, a, b * b)) * factor(-1));
}

template <class T>
void define_roots(Table& table) {
  define(table, Op::rsqrt, define_rsqrt<T>);
  define(table, Op::reciprocal, define_reciprocal<T>);
  define(table, Op::cbrt, define_cbrt<T>);
  define(table, Op::hypot, define_hypot<T>);
}

}  // namespace

void add_refinements(Table& table) {
  define(table, Op::rsqrt, refined_rsqrt);
  define(table, Op::sqrt, refined_sqrt);
  define(table, Op::reciprocal, refined_reciprocal);
}

void add_roots(Table& table) {
  define_roots<float>(table);
  define_roots<double>(table);
}

}  // namespace isokern::math
