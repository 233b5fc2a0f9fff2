// The functions whose results are exact: rounding, remainders, and those that work on a float's sign and exponent.
#include "core/math/define.hpp"
#include "core/math/exponential.hpp"

namespace isokern::math {
namespace {

template <class T>
Val<T> define_copysign(const Val<T>& x, const Val<T>& y) {
  return flip_sign(abs(x), y);
}

template <class T>
Val<T> define_round(const Val<T>& x) {
  return trunc(x + copysign(constant(std::nextafter(T{0.5}, T{0})), x));
}

template <class T>
Val<T> define_nextafter(const Val<T>& x, const Val<T>& y) {
  const Val<Bits<T>> bits = to_bits(x);
  const Val<T> neighbour = from_bits<T>(select((y > x) == (x > 0_c), bits + 1_c, bits - 1_c));
  const Val<T> least = from_bits<T>((to_bits(y) & sign_bit<T>) | 1_c);
  return select(isnan(x) | isnan(y), not_a_number<T>, select(x == y, y, select(x == 0_c, least, neighbour)));
}

template <class T>
Val<bool> is_subnormal(const Val<T>& x) {
  return abs(x) < power_of_two<T>(1 - bias<T>);
}

template <class T>
Val<T> lifted(const Val<T>& x) {
  return select(is_subnormal(x), x * power_of_two<T>(fraction_bits<T>), x);
}

template <class T>
Val<T> define_fraction(const Val<T>& x) {
  const Val<Bits<T>> kept = to_bits(lifted(x)) & ~to_bits<T>(infinity<T>);
  return select(is_ordinary(x), from_bits<T>(kept | to_bits<T>(0.5_c)), x);
}

template <class T>
Val<int32_t> define_exponent(const Val<T>& x) {
  const Val<int32_t> offset = select(is_subnormal(x), constant(bias<T> - 1 + fraction_bits<T>), constant(bias<T> - 1));
  return select(is_ordinary(x), cast<int32_t>(exponent_field(abs(lifted(x)))) - offset, 0_c);
}

template <class T>
Val<T> define_ldexp(const Val<T>& x, const Int& n) {
  const auto limited = [](const auto& k, int most) { return clamp(k, constant(-most), constant(most)); };
  const Val<int32_t> total = limited(cast<int32_t>(limited(n, 10000)) + define_exponent(x), single<T> ? 200 : 1200);
  return Power<T>{cast<Bits<T>>(total + constant(2 * bias<T>))}.times(define_fraction(x));
}

template <class T>
struct Division {
  Val<T> quotient;
  Val<T> rest;
};

/// The truncated quotient and the remainder, for a >= 0 and b > 0. The quotient must have fewer digits than T holds.
template <class T>
Division<T> divide_short(const Val<T>& a, const Val<T>& b) {
  const Val<T> quotient = trunc(a / b);
  const Val<T> rest = fma(-quotient, b, a);
  const Val<bool> too_far = rest < 0_c;
  return {select(too_far, quotient - 1_c, quotient), select(a < b, a, select(too_far, rest + b, rest))};
}

/// The truncated quotient and the remainder, for any a >= 0 and b >= 0. The quotient is right only modulo 2.
template <class T>
Division<T> divide(const Val<T>& a, const Val<T>& b) {
  constexpr int digits = fraction_bits<T> - 2;
  const auto is_long = [&](const Val<T>& dividend) { return dividend > b * power_of_two<T>(digits); };
  Val<T> rest = a;
  rarely(is_long(a) & (a < infinity<T>)&(b > 0_c), [&] {
    while_([&] { return is_long(rest); },
           [&] {
             rest =
                 divide_short(rest, ldexp(b, define_exponent(rest) - define_exponent(b) - constant(digits - 1))).rest;
           });
  });
  return divide_short(rest, b);
}

template <class T>
Val<T> define_fmod(const Val<T>& x, const Val<T>& y) {
  return copysign(divide(abs(x), abs(y)).rest, x);
}

template <class T>
Val<T> define_remainder(const Val<T>& x, const Val<T>& y) {
  const Val<T> b = abs(y);
  const auto [quotient, rest] = divide(abs(x), b);
  const Val<T> half = quotient * 0.5_c;
  const Val<T> beyond = b - rest;  // exact wherever it is close to the rest
  const Val<bool> rounds_up = (beyond < rest) | ((beyond == rest) & (trunc(half) != half));
  return flip_sign(select(rounds_up, -beyond, rest), x);
}

template <class T>
void define_rounding(Table& table) {
  define(table, Op::copysign, define_copysign<T>);
  define(table, Op::round, define_round<T>);
  define(table, Op::nextafter, define_nextafter<T>);
  define(table, Op::fraction, define_fraction<T>);
  define(table, Op::exponent, define_exponent<T>);
  define(table, Op::ldexp, define_ldexp<T>);
  define(table, Op::fmod, define_fmod<T>);
  define(table, Op::remainder, define_remainder<T>);
}

}  // namespace

void add_rounding(Table& table) {
  define_rounding<float>(table);
  define_rounding<double>(table);
}

}  // namespace isokern::math
