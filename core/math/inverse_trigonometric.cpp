// asin, acos, atan and atan2.
#include "core/math/coefficients.hpp"
#include "core/math/define.hpp"
#include "core/math/double_word.hpp"

namespace isokern::math {
namespace {

/// quarters * pi / 2 + angle. The angle must be the smaller term unless `quarters` is 0.
template <class T>
Val<T> after_quarters(const Val<T>& quarters, const DoubleWord<T>& angle) {
  const DoubleWord<T> sum = quick_sum(quarters * constant(Constants<T>::half_pi[0]), angle.hi);
  return sum.hi + fma(quarters, constant(Constants<T>::half_pi[1]), sum.lo + angle.lo);
}

/// asin a for a <= 1/2; for a larger `a`, (pi / 2 - asin a) / 2, which is asin sqrt((1 - a) / 2).
template <class T>
DoubleWord<T> folded_asin(const Val<T>& a) {
  const Val<bool> folds = a > 0.5_c;
  const Val<T> z = select(folds, fma(a, constant(-0.5), 0.5_c), a * a);
  const DoubleWord<T> s = choose(folds, square_root(double_word(z)), double_word(a));
  return {s.hi, fma(s.hi * z, polynomial(z, Constants<T>::asin), s.lo)};
}

template <class T>
Val<T> define_asin(const Val<T>& x) {
  const DoubleWord<T> angle = folded_asin(abs(x));
  return copysign(select(abs(x) > 0.5_c, after_quarters<T>(1_c, scaled(angle, constant(-2))), angle.rounded()), x);
}

template <class T>
Val<T> define_acos(const Val<T>& x) {
  const Val<bool> folds = abs(x) > 0.5_c;
  const Val<T> quarters = select(folds, select(x > 0_c, Val<T>(0_c), 2_c), 1_c);
  const Val<T> factor = flip_sign(select(folds, Val<T>(2_c), constant(-1)), x);
  return after_quarters(quarters, scaled(folded_asin(abs(x)), factor));
}

template <class T>
Val<T> define_atan2(const Val<T>& y, const Val<T>& x) {
  const Val<bool> steep = abs(y) > abs(x);
  const Val<T> low = select(steep, abs(x), abs(y));
  const Val<T> high = select(steep, abs(y), abs(x));
  const Val<T> q = select(low == high, select(low == 0_c, Val<T>(0_c), 1_c), low / high);
  const Val<T> z = q * q;
  const Val<T> rest = polynomial(z, Constants<T>::atan);

  const Val<bool> behind = signbit(x);
  const Val<T> signed_q = select(steep != behind, -q, q);
  const Val<T> quarters = select(steep, 1_c, select(behind, Val<T>(2_c), 0_c));
  const Val<T> rotated = after_quarters<T>(quarters, {signed_q, signed_q * z * rest});
  return copysign(select(steep | behind, rotated, fma(q * z, rest, q)), y);
}

template <class T>
Val<T> define_atan(const Val<T>& x) {
  return define_atan2<T>(x, 1_c);
}

template <class T>
void define_inverse_trigonometric(Table& table) {
  define(table, Op::asin, define_asin<T>);
  define(table, Op::acos, define_acos<T>);
  define(table, Op::atan2, define_atan2<T>);
  define(table, Op::atan, define_atan<T>);
}

}  // namespace

void add_inverse_trigonometric(Table& table) {
  define_inverse_trigonometric<float>(table);
  define_inverse_trigonometric<double>(table);
}

}  // namespace isokern::math
