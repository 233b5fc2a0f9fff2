// Complex arithmetic and functions. Branch cuts follow the sign of zero, as in C.
#include <isokern/complex.hpp>

#include "core/math/define.hpp"
#include "core/math/exponential.hpp"
#include "core/math/logarithm.hpp"

namespace isokern::math {
namespace {

template <class T>
using Z = Val<std::complex<T>>;

template <class T>
Z<T> define_add(const Z<T>& z, const Z<T>& w) {
  return make_complex(real(z) + real(w), imag(z) + imag(w));
}

template <class T>
Z<T> define_sub(const Z<T>& z, const Z<T>& w) {
  return make_complex(real(z) - real(w), imag(z) - imag(w));
}

template <class T>
Z<T> define_neg(const Z<T>& z) {
  return make_complex(-real(z), -imag(z));
}

template <class T>
Z<T> define_mul(const Z<T>& z, const Z<T>& w) {
  const Val<T> re = real(z) * real(w) - imag(z) * imag(w);
  return make_complex(re, real(z) * imag(w) + imag(z) * real(w));
}

template <class T>
Val<bool> define_eq(const Z<T>& z, const Z<T>& w) {
  return (real(z) == real(w)) & (imag(z) == imag(w));
}

template <class T>
Val<bool> define_ne(const Z<T>& z, const Z<T>& w) {
  return !(z == w);
}

template <class To, class From>
Val<To> define_cast(const Val<From>& x) {
  using Part = detail::PartOf<To>;
  if constexpr (detail::Boolean<To>) {
    return x != 0_c;
  } else if constexpr (!detail::Complex<To>) {
    return cast<To>(real(x));
  } else if constexpr (detail::Complex<From>) {
    return make_complex(cast<Part>(real(x)), cast<Part>(imag(x)));
  } else {
    return make_complex(cast<Part>(x), 0_c);
  }
}

/// `x` as the source of a sign, with NaN replaced by 0. The sign of a NaN differs between devices, so it must not reach
/// a zero or an infinity.
template <class T>
Val<T> sign_of(const Val<T>& x) {
  return select(isnan(x), 0_c, x);
}

template <class T>
Val<bool> is_infinite(const Z<T>& z) {
  return isinf(real(z)) | isinf(imag(z));
}

/// z = value * 2^(field - bias), with the larger part of the value near 1 unless it was subnormal.
template <class T>
struct Balanced {
  explicit Balanced(const Z<T>& z)
      : field(clamp(max(exponent_field(abs(real(z))), exponent_field(abs(imag(z)))), 2_c, constant(2 * bias<T> - 1))),
        value(z * from_bits<T>((constant(2 * bias<T>) - field) << constant(fraction_bits<T>))) {}

  Val<Bits<T>> field;
  Z<T> value;
};

/// z times the conjugate of w.
template <class T>
Z<T> cross(const Z<T>& z, const Z<T>& w) {
  const auto dot = [](const Val<T>& a, const Val<T>& b, const Val<T>& c, const Val<T>& d) {
    const DoubleWord<T> second = exact_product(c, d);
    return fma(a, b, second.hi) + second.lo;
  };
  const Val<T> re = dot(real(z), real(w), imag(z), imag(w));
  return make_complex(re, dot(imag(z), real(w), -real(z), imag(w)));
}

template <class T>
Z<T> define_div(const Z<T>& z, const Z<T>& w) {
  const Balanced<T> top(z);
  const Balanced<T> bottom(w);
  const Z<T> quotient = cross(top.value, bottom.value) / real(cross(bottom.value, bottom.value));
  const Power<T> power{top.field + constant(2 * bias<T>) - bottom.field};
  Z<T> result = make_complex(power.times(real(quotient)), power.times(imag(quotient)));
  rarely(is_infinite(z) | is_infinite(w) | (w == 0_c), [&] {
    const auto direction = [](const Z<T>& x) {
      const auto unit = [](const Val<T>& part) { return copysign(cast<T>(isinf(part)), sign_of(part)); };
      return select(is_infinite(x), make_complex(unit(real(x)), unit(imag(x))), x);
    };
    const Val<T> size = select(is_infinite(w), select(is_infinite(z), not_a_number<T>, 0_c), infinity<T>);
    const Z<T> way = cross(Balanced<T>(direction(z)).value, Balanced<T>(direction(w)).value);
    result = select(w == 0_c, z * copysign(infinity<T>, real(w)), way * size);
  });
  return result;
}

template <class T>
Z<T> define_sqrt(const Z<T>& z) {
  const Val<T> a = real(z);
  const Val<T> b = imag(z);
  const Val<bool> tiny = abs(a) + abs(b) < power_of_two<T>(-60);
  const Z<T> safe = z * select(tiny, power_of_two<T>(79), power_of_two<T>(-3));
  const Val<T> larger = sqrt(abs(real(safe)) + abs(safe)) * select(tiny, power_of_two<T>(-40), 2_c);
  const Val<T> smaller = select(z == 0_c, 0_c, abs(b) / (larger + larger));
  const Z<T> root =
      make_complex(select(a < 0_c, smaller, larger), copysign(select(a < 0_c, larger, smaller), sign_of(b)));
  return select(isinf(b), make_complex(infinity<T>, b), root);
}

/// factor * big, where `big` was worked out for `x` clamped to the limit. Nothing overflows unless the product does.
template <class T>
Val<T> times(const Val<T>& factor, const Scaled<T>& big, const Val<T>& x) {
  // A subnormal factor takes the power first, to keep its digits.
  const Val<T> size = big.value.rounded();
  const Val<T> product = select(abs(factor) < power_of_two<T>(2 - bias<T>), big.power.times(factor) * size,
                                big.power.times(factor * size));
  return select(factor == 0_c, factor, product * exp(at_least(x - exp_limit<T>(), 0_c)));
}

template <class T>
Z<T> define_complex_exp(const Z<T>& z) {
  const Val<T> a = real(z);
  const auto [sine, cosine] = sincos(imag(z));
  const Scaled<T> size = exp_scaled(double_word(a));
  const Z<T> result = make_complex(times(cosine, size, a), times(sine, size, a));
  const Z<T> without_angle = select(a > 0_c, make_complex(a, not_a_number<T>), 0_c);
  return select(isinf(a) & !isfinite(imag(z)), without_angle, result);
}

/// Returns c cosh b + i s sinh b, from which the complex sine and cosine are made.
template <class T>
Z<T> stretched(const Val<T>& c, const Val<T>& s, const Val<T>& b) {
  const Val<T> size = abs(b);
  const std::array<Scaled<T>, 2> both = hyperbolic(size);
  const Val<T> re = select(isinf(b) & isnan(c), infinity<T>, times(c, both[1], size));
  const Val<T> im = select(b == 0_c, flip_sign(b, sign_of(s)), flip_sign(times(s, both[0], size), sign_of(b)));
  return make_complex(re, im);
}

template <class T>
Z<T> define_complex_sin(const Z<T>& z) {
  const auto [sine, cosine] = sincos(real(z));
  const Z<T> result = stretched(sine, cosine, imag(z));
  return select(isinf(imag(z)) & isnan(sine), make_complex(sine, infinity<T>), result);
}

template <class T>
Z<T> define_complex_cos(const Z<T>& z) {
  const auto [sine, cosine] = sincos(real(z));
  return stretched(cosine, -sine, imag(z));
}

/// tanh(a + i b) = (sinh a cosh a + i sin b cos b) / (sinh^2 a + cos^2 b), which has no cancellation.
template <class T>
Z<T> define_complex_tanh(const Z<T>& z) {
  const Val<T> a = real(z);
  const Val<T> b = imag(z);
  const auto [sine, cosine] = sincos(b);
  const std::array<Scaled<T>, 2> both = hyperbolic(abs(a));
  const Val<T> sinh = both[0].rounded();
  const Z<T> near =
      make_complex(copysign(sinh * both[1].rounded(), a), sine * cosine) / fma(sinh, sinh, cosine * cosine);
  const Val<T> fading = select(isinf(a) & isnan(sine), 0_c, sine * cosine * 4_c * exp(abs(a) * constant(-2)));
  const Z<T> result =
      select(abs(a) > 20_c, make_complex(select(isnan(fading), fading, copysign(1_c, a)), fading), near);
  return make_complex(select(a == 0_c, a, real(result)), select(b == 0_c, b, imag(result)));
}

/// log |z|, for a finite z other than 0.
template <class T>
DoubleWord<T> log_of_magnitude(const Z<T>& z) {
  const Balanced<T> balanced(z);
  const Val<T> a = real(balanced.value);
  const Val<T> b = imag(balanced.value);
  const DoubleWord<T> square = normalized(exact_product(a, a) + exact_product(b, b));
  LogParts<T> parts = split_for_log(square.hi);
  parts.e += cast<T>(cast<int32_t>(balanced.field) - constant(bias<T>)) * 2_c;
  return scaled(normalized(precise_log(parts) + square.lo / square.hi), 0.5_c);
}

template <class T>
Z<T> define_complex_log(const Z<T>& z) {
  const Val<T> size = select(is_infinite(z), infinity<T>, max(abs(real(z)), abs(imag(z))));
  const Val<T> re = log_or_special(size, log_of_magnitude(z).hi);
  return make_complex(re, arg(z));
}

template <class T>
Z<T> define_complex_pow(const Z<T>& z, const Z<T>& w) {
  const Z<T> logarithm = log(z);
  // A real exponent must not make NaN of an infinite logarithm.
  const Z<T> power = exp(select(imag(w) == 0_c, logarithm * real(w), cross(logarithm, conj(w))));
  return select(w == 0_c, 1_c, select((z == 0_c) & (real(w) > 0_c), 0_c, power));
}

/// z^n by repeated squaring, which is exact for as long as the products are.
template <class T>
Z<T> define_complex_pown(const Z<T>& z, const Int& n) {
  const Z<T> square = z * z;
  Z<T> result = select(n == 2_c, square, select(n == 1_c, z, 1_c));
  rarely(cast<uint64_t>(n) > 2_c, [&] {
    Z<T> base = select(n < 0_c, 1_c / z, z);
    Val<uint64_t> rest = cast<uint64_t>(abs(n));
    Val<bool> started;
    while_([&] { return rest != 0_c; },
           [&] {
             const Val<bool> takes = (rest & 1_c) != 0_c;
             result = select(takes, select(started, result * base, base), result);
             started |= takes;
             base *= base;
             rest >>= 1_c;
           });
  });
  return result;
}

template <class C, class... Other>
void add_casts(Table& table) {
  (define(table, Op::cast, define_cast<C, Other>), ...);
  (define(table, Op::cast, define_cast<Other, C>), ...);
}

template <class T>
void define_complex(Table& table) {
  define(table, Op::add, define_add<T>);
  define(table, Op::sub, define_sub<T>);
  define(table, Op::neg, define_neg<T>);
  define(table, Op::mul, define_mul<T>);
  define(table, Op::div, define_div<T>);
  define(table, Op::eq, define_eq<T>);
  define(table, Op::ne, define_ne<T>);
  define(table, Op::sqrt, define_sqrt<T>);
  define(table, Op::exp, define_complex_exp<T>);
  define(table, Op::log, define_complex_log<T>);
  define(table, Op::sin, define_complex_sin<T>);
  define(table, Op::cos, define_complex_cos<T>);
  define(table, Op::tanh, define_complex_tanh<T>);
  define(table, Op::pow, define_complex_pow<T>);
  define(table, Op::pown, define_complex_pown<T>);
  add_casts<std::complex<T>, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float,
            double, std::complex<float>, std::complex<double>>(table);
}

}  // namespace

void add_complex(Table& table) {
  define_complex<float>(table);
  define_complex<double>(table);
}

}  // namespace isokern::math
