// Functions on Val. Each gives the same bits on every exact device, and C's results for zeros, infinities and NaN.
// docs/math.md has the measured errors.
#pragma once

#include <isokern/index.hpp>
#include <isokern/operators.hpp>
#include <utility>

namespace isokern {
namespace detail {

template <class A, class B>
concept RealPair = Traced<A, B> && Real<Common<A, B>>;

/// An infinity from its bits. Under -ffast-math a host float may not hold one, and clang warns of any call named so.
template <Real T>
Val<T> infinite(bool negative = false) {
  const Number bits{negative ? 0xff800000 : 0x7f800000, Type::f32, Binding::constant};
  return Val<T>(literal(type_of<T>, bits, Location::here()));
}

/// The integer exponent `n` as an Int. A uint64_t past 2^63 becomes a huge one of the same parity.
template <class N>
Int exponent_operand(const N& n) {
  if constexpr (type_of<ValueOf<N>> != Type::u64) {
    return n;
  } else {
    const Val<uint64_t> word = n;  // past 2^63 only its parity matters
    return cast<int64_t>(select(word > constant(INT64_MAX), word % constant(2) + constant(INT64_MAX - 1), word));
  }
}

}  // namespace detail

/// @addtogroup api_math
/// @{

// clang-format off
#define ISOKERN_FLOATS_ONLY(name)                                   \
  template <class = void>                                           \
  void name(detail::Refused<detail::Variable>, ...) ISOKERN_REFUSE("these types need an ik::cast<T> to a float");

#define ISOKERN_UNARY(name, Kind)                                   \
  ISOKERN_FLOATS_ONLY(name)                                         \
  template <detail::Traced X, detail::Kind T = detail::ValueOf<X>>  \
  Val<T> name(const X& x) { return detail::record<T>(detail::Op::name, x); }

#define ISOKERN_BINARY(name)                                        \
  ISOKERN_FLOATS_ONLY(name)                                         \
  template <class A, class B> requires detail::RealPair<A, B>       \
  auto name(const A& a, const B& b) { return detail::record<detail::Common<A, B>>(detail::Op::name, a, b); }

/// The square root of `x`: correctly rounded for a real `x`, and within 3 ulp of the larger part for a complex one.
ISOKERN_UNARY(sqrt, Floating)
/// The greatest whole number that is not above the real `x`.
ISOKERN_UNARY(floor, Real)
/// The least whole number that is not below the real `x`.
ISOKERN_UNARY(ceil, Real)
/// The real `x` rounded toward zero to a whole number.
ISOKERN_UNARY(trunc, Real)
/// The real `x` rounded to the nearest whole number, with ties away from zero.
ISOKERN_UNARY(round, Real)
/// The real `x` rounded to the nearest whole number, with ties to even.
ISOKERN_UNARY(rint, Real)
/// The exact remainder of the real `a / b` with the quotient truncated, which has the sign of `a`.
ISOKERN_BINARY(fmod)
/// The exact remainder of the real `a / b` with the quotient rounded to nearest even.
ISOKERN_BINARY(remainder)
/// The magnitude of the real `a` with the sign of `b`.
ISOKERN_BINARY(copysign)
/// The next representable number after the real `a`, in the direction of `b`.
ISOKERN_BINARY(nextafter)

/// The exponential e^x: within 1 ulp for a real `x`, and within 4 ulp of the larger part for a complex one.
ISOKERN_UNARY(exp, Floating)
/// The natural logarithm: within 1 ulp for a real `x`, and within 2 ulp of the larger part for a complex one.
ISOKERN_UNARY(log, Floating)
/// The sine of `x` radians: within 1 ulp for a real `x`, and within 4 ulp of the larger part for a complex one.
ISOKERN_UNARY(sin, Floating)
/// The cosine of `x` radians: within 1 ulp for a real `x`, and within 4 ulp of the larger part for a complex one.
ISOKERN_UNARY(cos, Floating)

/// The power 2^x of a real `x`, within 2 ulp.
ISOKERN_UNARY(exp2, Real)
/// The power 10^x of a real `x`, within 2 ulp.
ISOKERN_UNARY(exp10, Real)
/// The value e^x - 1 of a real `x`, within 2 ulp, also near 0.
ISOKERN_UNARY(expm1, Real)
/// The base-2 logarithm of a real `x`, within 2 ulp.
ISOKERN_UNARY(log2, Real)
/// The base-10 logarithm of a real `x`, within 2 ulp.
ISOKERN_UNARY(log10, Real)
/// The natural logarithm of 1 + x for a real `x`, within 2 ulp, also near 0.
ISOKERN_UNARY(log1p, Real)
/// The tangent of a real `x` in radians, within 2 ulp.
ISOKERN_UNARY(tan, Real)
/// The sine of pi times a real `x`, within 2 ulp.
ISOKERN_UNARY(sinpi, Real)
/// The cosine of pi times a real `x`, within 2 ulp.
ISOKERN_UNARY(cospi, Real)
/// The arc sine of a real `x`, in [-pi/2, pi/2], within 2 ulp.
ISOKERN_UNARY(asin, Real)
/// The arc cosine of a real `x`, in [0, pi], within 2 ulp.
ISOKERN_UNARY(acos, Real)
/// The arc tangent of a real `x`, in [-pi/2, pi/2], within 2 ulp.
ISOKERN_UNARY(atan, Real)
/// The hyperbolic sine of a real `x`, within 2 ulp.
ISOKERN_UNARY(sinh, Real)
/// The hyperbolic cosine of a real `x`, within 2 ulp.
ISOKERN_UNARY(cosh, Real)
/// The hyperbolic tangent: within 2 ulp for a real `x`, and within 8 ulp of the larger part for a complex one.
ISOKERN_UNARY(tanh, Floating)
/// The inverse hyperbolic sine of a real `x`, within 2 ulp.
ISOKERN_UNARY(asinh, Real)
/// The inverse hyperbolic cosine of a real `x`, within 2 ulp.
ISOKERN_UNARY(acosh, Real)
/// The inverse hyperbolic tangent of a real `x`, within 2 ulp.
ISOKERN_UNARY(atanh, Real)
/// The cube root of a real `x`, within 2 ulp.
ISOKERN_UNARY(cbrt, Real)
/// The reciprocal of the square root of a real `x`, within 2 ulp.
ISOKERN_UNARY(rsqrt, Real)
/// The error function of a real `x`, within 2 ulp.
ISOKERN_UNARY(erf, Real)
/// The angle of the point whose y is `a` and whose x is `b`, in [-pi, pi], within 2 ulp.
ISOKERN_BINARY(atan2)
/// The square root of `a * a + b * b` for real operands, within 2 ulp, with no overflow on the way.
ISOKERN_BINARY(hypot)
/// The complementary error function `1 - erf(x)` of a real `x`, within 2 ulp.
ISOKERN_UNARY(erfc, Real)
/// The gamma function of a real `x`, within 2 ulp.
ISOKERN_UNARY(tgamma, Real)
/// The natural logarithm of the magnitude of the gamma function of a real `x`, within 2 ulp. Below 0, where it has
/// roots, the ulp is that of 1 if the result is smaller.
ISOKERN_UNARY(lgamma, Real)

// Refusals of integer operands, for functions that are defined below.
ISOKERN_FLOATS_ONLY(pow)
ISOKERN_FLOATS_ONLY(fma)
ISOKERN_FLOATS_ONLY(fabs)
ISOKERN_FLOATS_ONLY(nearbyint)
ISOKERN_FLOATS_ONLY(fmin)
ISOKERN_FLOATS_ONLY(fmax)
ISOKERN_FLOATS_ONLY(fdim)

#undef ISOKERN_FLOATS_ONLY
#undef ISOKERN_UNARY
#undef ISOKERN_BINARY
// clang-format on

/// `a` to the real or complex power `b`; 0^0 is 1. A real result is within 2 ulp, and a complex one within
/// `8 max(1, abs(b log a))` ulp of its larger part.
template <class A, class B>
requires detail::Traced<A, B> && detail::Floating<detail::Common<A, B>> &&
    (!detail::Integer<detail::ValueOf<B>>)auto pow(const A& a, const B& b) {
  return detail::record<detail::Common<A, B>>(detail::Op::pow, a, b);
}

/// The real or complex `a` to the integer power `n`, of any size; 0^0 is 1. A real result is within 2 ulp, and a
/// complex one within `4 abs(n)` ulp of its larger part.
template <class A, class N>
requires detail::Traced<A, N> && detail::Floating<detail::ValueOf<A>> && detail::Integer<detail::ValueOf<N>>
auto pow(const A& a, const N& n) {
  using T = detail::ValueOf<A>;
  return Val<T>(detail::apply(detail::Op::pown, detail::type_of<T>, detail::handle_as<T>(a),
                              detail::exponent_operand(n).handle()));
}

/// The real `x` times 2 to the integer power `n`, rounded once.
template <class X, class N>
requires detail::Traced<X, N> && detail::Real<detail::ValueOf<X>> && detail::Integer<detail::ValueOf<N>>
auto ldexp(const X& x, const N& n) {
  using T = detail::ValueOf<X>;
  return Val<T>(detail::apply(detail::Op::ldexp, detail::type_of<T>, detail::handle_as<T>(x),
                              detail::exponent_operand(n).handle()));
}

/// Splits the real `x` into a fraction of magnitude in [1/2, 1), which it gives, and a power of two, which it stores in
/// `*exponent`. A zero, an infinity or a NaN is returned as it is, with the exponent 0.
template <detail::Traced X, class N, detail::Real T = detail::ValueOf<X>>
requires detail::Widens<int32_t, N> Val<T> frexp(const X& x, Val<N>* exponent) {
  const Val<T> value = x;
  *exponent = detail::record<T, int32_t>(detail::Op::exponent, value);
  return detail::record<T>(detail::Op::fraction, value);
}

/// The sine and the cosine of a real `x`, with the bits of sin() and cos(), for little more than the cost of one.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
std::pair<Val<T>, Val<T>> sincos(const X& x) {
  using Z = detail::ComplexOf<T>;
  using Part = detail::PartOf<Z>;
  const Val<Z> both = detail::record<Part, Z>(detail::Op::cis, x);
  return {cast<T>(detail::record<Z, Part>(detail::Op::imag, both)), cast<T>(both)};
}

namespace detail {

template <Operand A, Operand B, Operand C>
constexpr auto common_tag3() {
  if constexpr (!Symbolic<A> && !Symbolic<B>) {
    return common_tag<Common<A, B>, C>();
  } else if constexpr (Element<Common<A, B>>) {
    return common_tag<Val<Common<A, B>>, C>();
  } else {
    return std::type_identity<void>{};
  }
}

template <class A, class B, class C>
using Common3 = typename decltype(common_tag3<A, B, C>())::type;

}  // namespace detail

/// The fused multiply-add `a * b + c` of real operands, rounded once.
template <class A, class B, class C>
requires detail::Traced<A, B, C> && detail::Real<detail::Common3<A, B, C>>
auto fma(const A& a, const B& b, const C& c) {
  return detail::record<detail::Common3<A, B, C>>(detail::Op::fma, a, b, c);
}

/// The magnitude of a complex `x`, within 2 ulp, with no overflow on the way.
template <detail::Traced X>
requires detail::Complex<detail::ValueOf<X>>
auto abs(const X& x) {
  using Z = detail::ValueOf<X>;
  using T = detail::PartOf<Z>;
  const Val<Z> z = x;
  return hypot(detail::record<Z, T>(detail::Op::real, z), detail::record<Z, T>(detail::Op::imag, z));
}

/// The absolute value of an integer or real `x`. That of the most negative integer is itself.
template <detail::Traced X, detail::Numeric T = detail::ValueOf<X>>
Val<T> abs(const X& x) {
  return detail::record<T>(detail::Op::abs, x);
}

/// The lesser of two integers or reals. It is NaN if either is NaN, and -0 is below +0.
template <class A, class B>
requires detail::Traced<A, B> && detail::Numeric<detail::Common<A, B>>
auto min(const A& a, const B& b) { return detail::combine(detail::Op::min, a, b); }

/// The greater of two integers or reals. It is NaN if either is NaN, and +0 is above -0.
template <class A, class B>
requires detail::Traced<A, B> && detail::Numeric<detail::Common<A, B>>
auto max(const A& a, const B& b) { return detail::combine(detail::Op::max, a, b); }

// Without these exact overloads, `using std::max; max(a, b)` would choose std::max.
/// The lesser of two Vals of one type. It is NaN if either is NaN, and -0 is below +0.
template <detail::Numeric T>
Val<T> min(const Val<T>& a, const Val<T>& b) {
  return detail::combine(detail::Op::min, a, b);
}
/// The greater of two Vals of one type. It is NaN if either is NaN, and +0 is above -0.
template <detail::Numeric T>
Val<T> max(const Val<T>& a, const Val<T>& b) {
  return detail::combine(detail::Op::max, a, b);
}
/// The lesser of two indices.
inline Int min(const Index& a, const Index& b) { return detail::combine(detail::Op::min, a, b); }
/// The greater of two indices.
inline Int max(const Index& a, const Index& b) { return detail::combine(detail::Op::max, a, b); }

/// `x` limited to [low, high], as `min(max(x, low), high)`. It is NaN if any operand is.
template <class X, class Low, class High>
requires detail::Traced<X, Low, High> && detail::Numeric<detail::Common3<X, Low, High>>
auto clamp(const X& x, const Low& low, const High& high) {
  using T = detail::Common3<X, Low, High>;
  return detail::record<T>(detail::Op::min, detail::record<T>(detail::Op::max, x, low), high);
}

/// `x` limited to [low, high], for three Vals of one type. It is NaN if any operand is.
template <detail::Numeric T>
Val<T> clamp(const Val<T>& x, const Val<T>& low, const Val<T>& high) {
  return min(max(x, low), high);
}

/// Whether the real `x` is a NaN, of either sign.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<bool> isnan(const X& x) {
  const Val<T> value = x;
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// Whether the real `x` is an infinity, of either sign.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<bool> isinf(const X& x) {
  return abs(x) == detail::infinite<T>();
}

/// Whether the real `x` is neither an infinity nor a NaN.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<bool> isfinite(const X& x) {
  return abs(x) < detail::infinite<T>();
}

/// Whether the real `x` is finite, and neither 0 nor subnormal in its own type.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<bool> isnormal(const X& x) {
  const Val<T> magnitude = abs(x);
  return (magnitude >= constant(std::numeric_limits<T>::min())) & isfinite(magnitude);
}

/// Whether the sign bit of the real `x` is set, as it is in -0. That of a NaN may differ between devices.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<bool> signbit(const X& x) {
  using Word = std::conditional_t<sizeof(T) == 2, int16_t, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;
  return bit_cast<Word>(x) < constant(0);
}

/// The absolute value of a real `x`.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<T> fabs(const X& x) {
  return abs(x);
}

/// The real `x` rounded to the nearest whole number, with ties to even. It equals rint(), since a kernel has no other
/// rounding mode and raises no flags.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<T> nearbyint(const X& x) {
  return rint(x);
}

/// The real `x` times 2 to the integer power `n`, rounded once. It equals ldexp().
template <class X, class N>
requires detail::Traced<X, N> && detail::Real<detail::ValueOf<X>> && detail::Integer<detail::ValueOf<N>>
auto scalbn(const X& x, const N& n) { return ldexp(x, n); }

namespace detail {

/// `fmax` if `greater`, else `fmin`. It takes copies, so that an array's element is loaded once.
template <Real T>
Val<T> extreme_of_numbers(bool greater, const Val<T> x, const Val<T> y) {
  const Val<T> extreme = greater ? isokern::max(x, y) : isokern::min(x, y);
  return isokern::select(isokern::isnan(x), y, isokern::select(isokern::isnan(y), x, extreme));
}

}  // namespace detail

/// The lesser of two reals. If one is NaN it gives the other, and -0 is below +0.
template <class A, class B>
requires detail::RealPair<A, B>
auto fmin(const A& a, const B& b) { return detail::extreme_of_numbers<detail::Common<A, B>>(false, a, b); }

/// The greater of two reals. If one is NaN it gives the other, and +0 is above -0.
template <class A, class B>
requires detail::RealPair<A, B>
auto fmax(const A& a, const B& b) { return detail::extreme_of_numbers<detail::Common<A, B>>(true, a, b); }

/// The positive difference of two reals: `a - b` if `a` is the greater, else +0. It is NaN if either is NaN.
template <class A, class B>
requires detail::RealPair<A, B>
auto fdim(const A& a, const B& b) {
  const Val<detail::Common<A, B>> x = a;
  const Val<detail::Common<A, B>> y = b;
  return select(x <= y, constant(0), x - y);
}

/// @}

}  // namespace isokern
