// Every operator and function of Val, on arrays and expressions. Each broadcasts as NumPy does, and gives an Expr.
// The functions also take Vecs and Mats, and then give one.
#pragma once

#include <isokern/complex.hpp>
#include <isokern/expr.hpp>
#include <isokern/integer.hpp>
#include <isokern/values/vec.hpp>

namespace isokern {
namespace detail {

/// Operands that a function of numbers is lifted to.
template <class... X>
concept Lifted = ArrayOperands<X...> || VectorOperands<X...>;

template <class X>
inline constexpr bool is_array_of_vectors = false;
template <VecOrMat T>
inline constexpr bool is_array_of_vectors<Array<T>> = true;

}  // namespace detail

/// @addtogroup api_elementwise
/// @{

// clang-format off
#define ISOKERN_PREFIX(symbol)                                                                                  \
  /** A lazy Expr of `operator symbol(x)` for each element of an Array or Expr. */                              \
  template <detail::ArrayLike X>                                                                                \
  auto operator symbol(const X& x) {                                                                            \
    return detail::lift("operator" #symbol, {}, [](const auto& v) { return symbol v; }, x);                     \
  }

#define ISOKERN_INFIX(symbol)                                                                                   \
  /** A lazy Expr of `a symbol b` for each element, after broadcasting. Either may be a host number. */         \
  template <class A, class B> requires detail::ArrayOperands<A, B>                                              \
  auto operator symbol(const A& a, const B& b) {                                                                \
    return detail::lift("operator" #symbol, {}, [](const auto& u, const auto& v) { return u symbol v; }, a, b); \
  }                                                                                                             \
  template <class A, class B> requires detail::is_array_of_vectors<A> || detail::is_array_of_vectors<B>         \
  void operator symbol(const A&, const B&) ISOKERN_REFUSE("expressions take numbers; use a.components()");

// An update acts as `assign`, so it is safe under overlap, and works on a temporary view.
#define ISOKERN_UPDATE(symbol)                                                                                  \
  /** Does `target symbol x` for each element, as Array::assign() does: `x` broadcasts, and may overlap. */     \
  template <Element T, class X> requires detail::ArrayOperands<Array<T>, X>                                     \
  void operator symbol(const Array<T>& target, const X& x) {                                                    \
    const auto change = [](Val<T> u, const auto& v) { return u symbol v; };                                     \
    target.assign(detail::lift("operator" #symbol, {}, change, detail::borrowed(target), detail::borrowed(x)),  \
                  detail::Access::origin(target));                                                              \
  }

#define ISOKERN_UNARY(name)                                                                                     \
  /** A lazy Expr of `name` of each element of an Array or Expr; or that of each component of a Vec or Mat. */  \
  template <detail::Lifted X>                                                                                   \
  auto name(const X& x, Location where = Location::here()) {                                                    \
    return detail::lift(#name, where, [](const auto& v) { return isokern::name(v); }, x);                       \
  }

#define ISOKERN_BINARY(name)                                                                                    \
  /** A lazy Expr of `name` of each pair of elements, after broadcasting; also for Vecs and Mats. */            \
  template <class A, class B> requires detail::Lifted<A, B>                                                     \
  auto name(const A& a, const B& b, Location where = Location::here()) {                                        \
    return detail::lift(#name, where, [](const auto& u, const auto& v) { return isokern::name(u, v); }, a, b);  \
  }

#define ISOKERN_TERNARY(name, Operands)                                                                         \
  /** A lazy Expr of `name(a, b, c)` for each element, after broadcasting. */                                   \
  template <class A, class B, class C> requires detail::Operands<A, B, C>                                       \
  auto name(const A& a, const B& b, const C& c, Location where = Location::here()) {                            \
    return detail::lift(#name, where, [](const auto&... v) { return isokern::name(v...); }, a, b, c);           \
  }

ISOKERN_PREFIX(+) ISOKERN_PREFIX(-) ISOKERN_PREFIX(~) ISOKERN_PREFIX(!)
ISOKERN_INFIX(+) ISOKERN_INFIX(-) ISOKERN_INFIX(*) ISOKERN_INFIX(/) ISOKERN_INFIX(%) ISOKERN_INFIX(&) ISOKERN_INFIX(|)
ISOKERN_INFIX(^) ISOKERN_INFIX(<<) ISOKERN_INFIX(>>) ISOKERN_INFIX(==) ISOKERN_INFIX(!=) ISOKERN_INFIX(<)
ISOKERN_INFIX(<=) ISOKERN_INFIX(>) ISOKERN_INFIX(>=) ISOKERN_INFIX(&&) ISOKERN_INFIX(||)
ISOKERN_UPDATE(+=) ISOKERN_UPDATE(-=) ISOKERN_UPDATE(*=) ISOKERN_UPDATE(/=) ISOKERN_UPDATE(%=) ISOKERN_UPDATE(&=)
ISOKERN_UPDATE(|=) ISOKERN_UPDATE(^=) ISOKERN_UPDATE(<<=) ISOKERN_UPDATE(>>=)

ISOKERN_UNARY(sqrt) ISOKERN_UNARY(floor) ISOKERN_UNARY(ceil) ISOKERN_UNARY(trunc) ISOKERN_UNARY(round)
ISOKERN_UNARY(rint) ISOKERN_UNARY(exp) ISOKERN_UNARY(log) ISOKERN_UNARY(sin) ISOKERN_UNARY(cos) ISOKERN_UNARY(exp2)
ISOKERN_UNARY(exp10) ISOKERN_UNARY(expm1) ISOKERN_UNARY(log2) ISOKERN_UNARY(log10) ISOKERN_UNARY(log1p)
ISOKERN_UNARY(tan) ISOKERN_UNARY(sinpi) ISOKERN_UNARY(cospi) ISOKERN_UNARY(asin) ISOKERN_UNARY(acos)
ISOKERN_UNARY(atan) ISOKERN_UNARY(sinh) ISOKERN_UNARY(cosh) ISOKERN_UNARY(tanh) ISOKERN_UNARY(asinh)
ISOKERN_UNARY(acosh) ISOKERN_UNARY(atanh) ISOKERN_UNARY(cbrt) ISOKERN_UNARY(rsqrt) ISOKERN_UNARY(erf)
ISOKERN_UNARY(erfc) ISOKERN_UNARY(tgamma) ISOKERN_UNARY(lgamma) ISOKERN_UNARY(abs) ISOKERN_UNARY(isnan)
ISOKERN_UNARY(isinf) ISOKERN_UNARY(isfinite) ISOKERN_UNARY(signbit) ISOKERN_UNARY(real) ISOKERN_UNARY(imag)
ISOKERN_UNARY(conj) ISOKERN_UNARY(abs2) ISOKERN_UNARY(arg) ISOKERN_UNARY(popcount) ISOKERN_UNARY(clz)
ISOKERN_UNARY(ctz) ISOKERN_UNARY(fabs) ISOKERN_UNARY(nearbyint) ISOKERN_UNARY(isnormal)
ISOKERN_BINARY(fmod) ISOKERN_BINARY(remainder) ISOKERN_BINARY(copysign) ISOKERN_BINARY(nextafter)
ISOKERN_BINARY(atan2) ISOKERN_BINARY(hypot) ISOKERN_BINARY(pow) ISOKERN_BINARY(ldexp) ISOKERN_BINARY(min)
ISOKERN_BINARY(max) ISOKERN_BINARY(make_complex) ISOKERN_BINARY(polar) ISOKERN_BINARY(floor_div) ISOKERN_BINARY(mod)
ISOKERN_BINARY(mul_hi) ISOKERN_BINARY(rotl) ISOKERN_BINARY(fmin) ISOKERN_BINARY(fmax) ISOKERN_BINARY(fdim)
ISOKERN_BINARY(scalbn)
ISOKERN_TERNARY(fma, Lifted) ISOKERN_TERNARY(clamp, Lifted) ISOKERN_TERNARY(select, ArrayOperands)

// Without these exact overloads, `using std::max; max(a, b)` would pick std::max.
#define ISOKERN_EXTREME(name, Kind)                                                                             \
  /** A lazy Expr of `name(a, b)` for each element of two operands of one type, after broadcasting. */          \
  template <Element T>                                                                                          \
  auto name(const Kind<T>& a, const Kind<T>& b, Location where = Location::here()) {                            \
    return detail::lift(#name, where, [](const auto& u, const auto& v) { return isokern::name(u, v); }, a, b);  \
  }

ISOKERN_EXTREME(min, Array) ISOKERN_EXTREME(min, Expr) ISOKERN_EXTREME(max, Array) ISOKERN_EXTREME(max, Expr)

// Likewise for a Val of a Vec or a Mat.
/** The lesser of each pair of components of two Vecs or Mats of one type. */
template <detail::VecOrMat T> Val<T> min(const Val<T>& a, const Val<T>& b) { return min(a, b, Location::here()); }
/** The greater of each pair of components of two Vecs or Mats of one type. */
template <detail::VecOrMat T> Val<T> max(const Val<T>& a, const Val<T>& b) { return max(a, b, Location::here()); }

#undef ISOKERN_EXTREME
#undef ISOKERN_PREFIX
#undef ISOKERN_INFIX
#undef ISOKERN_UPDATE
#undef ISOKERN_UNARY
#undef ISOKERN_BINARY
#undef ISOKERN_TERNARY

static_assert(true, "clang-format takes the macros above for the start of a declaration, which this ends");
// clang-format on

namespace detail {

/// The parameter of a refused overload that takes any Array or Expr; see Refused.
struct RefusedArray {
  template <ArrayLike X>
  RefusedArray(const X& /*argument*/) {}
};

}  // namespace detail

template <class = void>
void min(detail::RefusedArray) ISOKERN_REFUSE("min takes two operands; the least element is ik::amin(a)");
template <class = void>
void max(detail::RefusedArray) ISOKERN_REFUSE("max takes two operands; the greatest element is ik::amax(a)");

/// A lazy Expr of each element of an Array or Expr converted to `U`, as by the `cast` of a Val.
template <Element U, detail::ArrayLike X>
Expr<U> cast(const X& x, Location where = Location::here()) {
  if constexpr (std::is_same_v<detail::ElementOf<X>, U>) {
    return Expr<U>(x, where);
  } else {
    return detail::lift(
        "cast", where, [](const auto& v) { return cast<U>(v); }, x);
  }
}

/// A lazy Expr of the bits of each element of an Array or Expr, as a `U` of the same size.
template <Element U, detail::ArrayLike X>
Expr<U> bit_cast(const X& x, Location where = Location::here()) {
  return detail::lift(
      "bit_cast", where, [](const auto& v) { return bit_cast<U>(v); }, x);
}

/// A `std::pair` of two lazy Exprs, the sine and the cosine of each element. They are evaluated separately.
template <detail::ArrayLike X>
auto sincos(const X& x, Location where = Location::here()) {
  return std::pair(sin(x, where), cos(x, where));
}

/// A `std::pair` of two lazy Exprs: the fraction of each element, and its exponent as an `int32_t`.
template <detail::ArrayLike X>
auto frexp(const X& x, Location where = Location::here()) {
  const auto split = [](const auto& v) {
    Val<int32_t> exponent;
    const auto fraction = frexp(v, &exponent);
    return std::pair(fraction, exponent);
  };
  return std::pair(detail::lift(
                       "frexp", where, [&](const auto& v) { return split(v).first; }, x),
                   detail::lift(
                       "frexp", where, [&](const auto& v) { return split(v).second; }, x));
}

/// @}

}  // namespace isokern
