// Range reduction: an angle becomes a number of quarter turns and a remainder, `rest`, of at most about pi / 4.
#pragma once

#include "core/math/coefficients.hpp"
#include "core/math/double_word.hpp"

namespace isokern::math {

template <class T>
struct Angle {
  Val<Bits<T>> quarters;  // modulo 4
  DoubleWord<T> rest;

  /// This angle plus a quarter turn. The sine of that is the cosine of this.
  [[nodiscard]] Angle plus_quarter_turn() const { return {quarters + 1_c, rest}; }

  [[nodiscard]] DoubleWord<T> rest_sine() const {
    const Val<T> z = rest.hi * rest.hi;
    const Val<T> low = fma(rest.lo * z, constant(-0.5), rest.lo);
    return {rest.hi, fma(rest.hi * z, polynomial(z, Constants<T>::sin), low)};
  }

  [[nodiscard]] DoubleWord<T> rest_cosine() const {
    const Val<T> z = rest.hi * rest.hi;
    const Val<T> minus_half = rest.hi * constant(-0.5);
    const Val<T> high = fma(minus_half, rest.hi, 1_c);
    const Val<T> low = fma(-rest.hi, rest.lo, fma(minus_half, rest.hi, 1_c - high));
    return {high, fma(z * z, polynomial(z, Constants<T>::cos), low)};
  }

  [[nodiscard]] Val<bool> is_odd() const { return (quarters & 1_c) != 0_c; }

  /// The sine before the quadrant's sign, which sine_sign() gives, is applied.
  [[nodiscard]] DoubleWord<T> unsigned_sine() const { return choose(is_odd(), rest_cosine(), rest_sine()); }
  [[nodiscard]] Val<T> sine_sign() const { return from_bits<T>(quarters << constant(8 * int{sizeof(T)} - 2)); }
  [[nodiscard]] Val<T> sine() const {
    return flip_sign(select(is_odd(), rest_cosine().rounded(), rest_sine().rounded()), sine_sign());
  }
};

/// Adding this constant to a number rounds it to an integer, which the low bits then hold.
template <class T>
auto quarter_rounder() {
  return constant(static_cast<T>(Bits<T>{3} << (fraction_bits<T> - 1)));
}

/// Reduces the angle pi * a, for a >= 0.
template <class T>
Angle<T> half_turns(const Val<T>& a) {
  const Val<T> within_turn = fma(rint(a * 0.5_c), constant(-2), a);
  const Val<T> shifted = fma(within_turn, 2_c, quarter_rounder<T>());
  const Val<T> rest = fma(shifted - quarter_rounder<T>(), constant(-0.5), within_turn);
  return {to_bits(shifted), double_word(Constants<T>::pi) * rest};
}

}  // namespace isokern::math
