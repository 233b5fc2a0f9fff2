// What every definition uses: constants, the encoding of float and double, rare branches, and `define`, which adds a
// function to a Table.
#pragma once

#include <cmath>
#include <isokern/control.hpp>
#include <isokern/integer.hpp>
#include <isokern/math.hpp>
#include <isokern/val.hpp>
#include <limits>
#include <tuple>

#include "core/math/definitions.hpp"

namespace isokern::math {

// The literals 2_c and 0.5_c are short for ik::constant(2) and ik::constant(0.5).
constexpr detail::Bound<int> operator""_c(unsigned long long value) {
  return {static_cast<int>(value), detail::Binding::constant};
}
constexpr detail::Bound<double> operator""_c(long double value) {
  return {static_cast<double>(value), detail::Binding::constant};
}

/// Whether T is float, as opposed to double.
template <class T>
inline constexpr bool single = sizeof(T) == 4;

template <class T>
using Bits = std::conditional_t<single<T>, uint32_t, uint64_t>;

template <class T>
inline constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;

template <class T>
inline constexpr int bias = std::numeric_limits<T>::max_exponent - 1;

template <class T>
inline constexpr detail::Bound<T> infinity{std::numeric_limits<T>::infinity(), detail::Binding::constant};

template <class T>
inline constexpr detail::Bound<T> not_a_number{std::numeric_limits<T>::quiet_NaN(), detail::Binding::constant};

template <class T>
inline constexpr detail::Bound<Bits<T>> sign_bit{Bits<T>{1} << (8 * sizeof(T) - 1), detail::Binding::constant};

/// The constant `for_float` if T is float, else `for_double`.
template <class T>
detail::Bound<T> either(double for_float, double for_double) {
  return constant(static_cast<T>(single<T> ? for_float : for_double));
}

template <class T>
detail::Bound<T> power_of_two(int exponent) {
  return constant(std::ldexp(T{1}, exponent));
}

template <class T>
Val<Bits<T>> to_bits(const Val<T>& x) {
  return bit_cast<Bits<T>>(x);
}

template <class T>
Val<T> from_bits(const Val<Bits<T>>& bits) {
  return bit_cast<T>(bits);
}

/// The biased exponent of a number that is not negative.
template <class T>
Val<Bits<T>> exponent_field(const Val<T>& x) {
  return to_bits(x) >> constant(fraction_bits<T>);
}

/// `x`, negated if `by` has its sign bit set.
template <class T>
Val<T> flip_sign(const Val<T>& x, const Val<T>& by) {
  return from_bits<T>(to_bits(x) ^ (to_bits(by) & sign_bit<T>));
}

/// Whether `x` is finite and not zero.
template <class T>
Val<bool> is_ordinary(const Val<T>& x) {
  return (x != 0_c) & isfinite(x);
}

// at_most and at_least are cheaper than min and max, and leave a NaN `x` as it is.
template <class T, class Limit>
Val<T> at_most(const Val<T>& x, const Limit& limit) {
  return select(x > limit, limit, x);
}

template <class T, class Limit>
Val<T> at_least(const Val<T>& x, const Limit& limit) {
  return select(x < limit, limit, x);
}

/// Evaluates a polynomial by Horner's rule. The coefficient of the highest power comes first.
template <class T, size_t N>
Val<T> polynomial(const Val<T>& x, const std::array<T, N>& coefficients) {
  Val<T> sum = constant(coefficients[0]);
  for (size_t k = 1; k < N; ++k) sum = fma(sum, x, constant(coefficients[k]));
  return sum;
}

/// Records a rare branch: one that is off the fast path. See ir::is_rare.
template <class Body>
void rarely(const Val<bool>& condition, Body&& body) {
  if_(condition, body);
}

using ir::Op;

/// The correctly rounded 1 / x, for an `x` that is NaN or in [2^-100, 2^100]. A GPU then needs no slow path.
template <class T>
Val<T> reciprocal(const Val<T>& x) {
  return detail::record<T>(Op::reciprocal, x);
}

/// A GPU's approximation of a float function.
template <Op Fast>
Val<float> hardware(const Val<float>& x) {
  return detail::record<float>(Fast, x);
}

inline Val<float> hardware_reciprocal(const Val<float>& x) {
  return detail::record<float>(Op::fast_div, Val<float>(1_c), x);
}

/// Records a placeholder for the next operand of a definition.
template <class T>
Val<T> operand() {
  const detail::Number slot{0, ir::Type::i64, detail::Binding::argument};
  return Val<T>(detail::literal(detail::type_of<T>, slot, Location::here()));
}

/// Makes `function` the definition of `op` for its types.
template <class Result, class... Operands>
void define(Table& table, Op op, Val<Result> (*function)(const Val<Operands>&...)) {
  table.add(op, {detail::type_of<Result>, detail::type_of<Operands>...},
            [function] { return std::apply(function, std::tuple{operand<Operands>()...}).handle(); });
}

}  // namespace isokern::math
