// The logarithms, and the functions that are computed from one: asinh, acosh, atanh, pow and pown.
#include "core/math/logarithm.hpp"

#include "core/math/define.hpp"
#include "core/math/exponential.hpp"

namespace isokern::math {
namespace {

/// log(1 + f) - f + f^2 / 2, as two factors. For float, a polynomial is cheaper than the division.
template <class T>
std::array<Val<T>, 2> log_tail(const Val<T>& f) {
  if constexpr (single<T>) {
    return {f * f * f, polynomial(f, Constants<T>::log)};
  } else {
    // 2 s = f - f^2 / 2 + s f^2 / 2, so the errors of s reach only small terms.
    const Val<T> s = f / (f + 2_c);
    const Val<T> z = s * s;
    return {s, fma(z, polynomial(z, Constants<T>::log), f * 0.5_c * f)};
  }
}

template <class T>
Val<T> define_log(const Val<T>& x) {
  using C = Constants<T>;
  const auto [e, f] = split_for_log(x);
  const std::array<Val<T>, 2> tail = log_tail(f);
  const Val<T> small = fma(tail[0], tail[1], e * constant(C::ln2_short[1]));
  // This is quick_sum of an exact product and f.
  const Val<T> high = fma(e, constant(C::ln2_short[0]), f);
  const Val<T> low = f + fma(e, constant(C::ln2_short[0]), -high);
  return log_or_special(x, high + (low + fma(f * constant(-0.5), f, small)));
}

template <class T>
Val<T> define_log2(const Val<T>& x) {
  return log_or_special(x, (precise_log(split_for_log(x)) * double_word(Constants<T>::log2_e)).rounded());
}

template <class T>
Val<T> define_log10(const Val<T>& x) {
  return log_or_special(x, (precise_log(split_for_log(x)) * double_word(Constants<T>::log10_e)).rounded());
}

template <class T>
Val<T> define_log1p(const Val<T>& x) {
  const DoubleWord<T> sum = exact_sum<T>(x, 1_c);
  return select(x == 0_c, x, log_or_special(sum.hi, precise_log(sum).rounded()));
}

/// log(a + sqrt(a^2 + one)), for a >= 0.
template <class T>
Val<T> log_of_root_sum(const Val<T>& a, int one) {
  const Val<bool> huge = a > either<T>(0x1p14, 0x1p29);
  const DoubleWord<T> sum = normalized(square_root(normalized(exact_product(a, a) + Val<T>(constant(one)))) + a);
  const DoubleWord<T> log = precise_log(choose(huge, double_word(a), sum));
  return select(a < infinity<T>, log.hi + (log.lo + select(huge, constant(Constants<T>::ln2[0]), 0_c)), a);
}

template <class T>
Val<T> define_asinh(const Val<T>& x) {
  return select(abs(x) < negligible<T>(), x, copysign(log_of_root_sum(abs(x), 1), x));
}

template <class T>
Val<T> define_acosh(const Val<T>& x) {
  return select(x < 1_c, not_a_number<T>, log_of_root_sum(x, -1));
}

template <class T>
Val<T> define_atanh(const Val<T>& x) {
  const Val<T> a = abs(x);
  const Val<T> inside = precise_log(normalized(quick_sum<T>(1_c, a) / quick_sum<T>(1_c, -a))).rounded() * 0.5_c;
  const Val<T> edge = select(a == 1_c, infinity<T>, not_a_number<T>);
  return select(a < negligible<T>(), x, copysign(select(a < 1_c, inside, edge), x));
}

template <class T>
Val<T> define_pow(const Val<T>& x, const Val<T>& y) {
  const auto power = [&](const LogParts<T>& parts) {
    const DoubleWord<T> product = log_terms(parts) * y;
    return select(abs(product.hi) < exp_limit<T>(), exp_within_limit(product).rounded(),
                  select(product.hi > 0_c, infinity<T>, 0_c));
  };
  Val<T> result = power(split_normal(x));
  rarely(!((x >= power_of_two<T>(1 - bias<T>)) & (x < infinity<T>)&isfinite(y)),
         [&] { result = pow_or_special(x, y, power(split_for_log(abs(x))), is_odd_integer(y)); });
  return result;
}

template <class T>
Val<T> define_pown(const Val<T>& x, const Int& n) {
  // The exponent is split in two parts, which convert exactly unless it is too large to matter.
  const Int low = n % constant(1 << (single<T> ? 20 : 30));
  const DoubleWord<T> y = quick_sum(cast<T>(n - low), cast<T>(low));
  const Val<T> magnitude = exp_scaled(precise_log(split_for_log(abs(x))) * y).rounded();
  const Val<T> general = pow_or_special(x, y.hi, magnitude, (n & 1_c) != 0_c);
  // If the exponent is compiled in, these selects fold to a single case.
  const Val<T> square = x * x;
  return select(n == 2_c, square,
                select(n == 3_c, square * x, select(n == 1_c, x, select(n == constant(-1), 1_c / x, general))));
}

template <class T>
void define_logarithm(Table& table) {
  define(table, Op::log, define_log<T>);
  define(table, Op::log2, define_log2<T>);
  define(table, Op::log10, define_log10<T>);
  define(table, Op::log1p, define_log1p<T>);
  define(table, Op::asinh, define_asinh<T>);
  define(table, Op::acosh, define_acosh<T>);
  define(table, Op::atanh, define_atanh<T>);
  define(table, Op::pow, define_pow<T>);
  define(table, Op::pown, define_pown<T>);
}

}  // namespace

void add_logarithm(Table& table) {
  define_logarithm<float>(table);
  define_logarithm<double>(table);
}

}  // namespace isokern::math
