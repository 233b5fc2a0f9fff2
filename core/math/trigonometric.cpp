#include "core/math/trigonometric.hpp"

#include <isokern/complex.hpp>

#include "core/math/define.hpp"

namespace isokern::math {
namespace {

/// Three words of 2 / pi, from bit `position` of the table.
template <class T>
std::array<Val<Bits<T>>, 3> window(const Val<Bits<T>>& position) {
  constexpr int width = 8 * sizeof(T);
  const auto& table = Constants<T>::two_over_pi;
  const Val<Bits<T>> index = position / constant(width);
  const Val<Bits<T>> shift = position % constant(width);
  const auto word = [&](size_t offset) {
    Val<Bits<T>> chosen = constant(table[offset]);
    for (uint32_t k = 1; k + 3 < table.size(); ++k)
      chosen = select(index == constant(k), constant(table[k + offset]), chosen);
    return chosen;
  };
  const std::array words{word(0), word(1), word(2), word(3)};
  const auto joined = [&](size_t k) { return (words[k] << shift) | (words[k + 1] >> (constant(width) - shift)); };
  return {joined(0), joined(1), joined(2)};
}

/// Reduces a large angle by Payne and Hanek's method. The bits of 2 / pi before the window only add whole turns.
template <class T>
Angle<T> reduce_huge(const Val<T>& a) {
  using Word = Val<Bits<T>>;
  constexpr int width = 8 * sizeof(T);
  constexpr int digits = fraction_bits<T>;
  const Word significand = (to_bits(a) & constant((Bits<T>{1} << digits) - 1)) | constant(Bits<T>{1} << digits);
  const std::array<Word, 3> w = window<T>(exponent_field(a) - constant(bias<T> + digits + 2 - width));

  // The product modulo 2^(3 width), whose top two bits count quarter turns.
  const Word low = significand * w[2];
  const Word carried = mul_hi(significand, w[2]);
  const Word middle = significand * w[1] + carried;
  const Word high = significand * w[0] + mul_hi(significand, w[1]) + cast<Bits<T>>(middle < carried);

  // The bits that follow, read as a signed fraction, in three pieces that convert exactly.
  const auto joined = [](const Word& x, const Word& y, int shift) {
    return (x << constant(shift)) | (y >> constant(width - shift));
  };
  const auto piece = [](const auto& word, int ordinal) {
    return cast<T>(cast<std::make_signed_t<Bits<T>>>(word >> constant(width - digits))) *
           power_of_two<T>(-ordinal * digits);
  };
  const Val<T> first = piece(cast<std::make_signed_t<Bits<T>>>(joined(high, middle, 2)), 1);
  const Val<T> second = piece(joined(high, middle, 2 + digits), 2);
  const Val<T> third = piece(joined(middle, low, 2 + 2 * digits - width), 3);
  const DoubleWord<T> fraction = normalized(quick_sum(first, second) + third);
  return {(high + constant(Bits<T>{1} << (width - 3))) >> constant(width - 2),
          scaled(fraction * double_word(Constants<T>::pi), 0.5_c)};
}

/// Reduces an angle a >= 0 by Cody and Waite's method, with pi / 2 in three parts.
template <class T>
Angle<T> reduce(const Val<T>& a) {
  using C = Constants<T>;
  const Val<T> shifted = fma(a, constant(C::quarters_per_radian), quarter_rounder<T>());
  const Val<T> n = shifted - quarter_rounder<T>();
  const DoubleWord<T> second = exact_product<T>(n, constant(-C::half_pi[1]));
  const DoubleWord<T> sum = quick_sum(fma(n, constant(-C::half_pi[0]), a), second.hi);
  Angle<T> angle{to_bits(shifted), {sum.hi, fma(n, constant(-C::half_pi[2]), sum.lo + second.lo)}};
  rarely((a > either<T>(0x1p16, 0x1p30)) & (a < infinity<T>), [&] { angle = reduce_huge(a); });
  return angle;
}

template <class T>
Val<T> define_sin(const Val<T>& x) {
  return flip_sign(reduce(abs(x)).sine(), x);
}

template <class T>
Val<T> define_cos(const Val<T>& x) {
  return reduce(abs(x)).plus_quarter_turn().sine();
}

template <class T>
Val<std::complex<T>> define_cis(const Val<T>& x) {
  const Angle<T> angle = reduce(abs(x));
  return make_complex(angle.plus_quarter_turn().sine(), flip_sign(angle.sine(), x));
}

template <class T>
Val<T> define_tan(const Val<T>& x) {
  const Angle<T> angle = reduce(abs(x));
  const DoubleWord<T> sine = normalized(angle.rest_sine());
  const DoubleWord<T> cosine = normalized(angle.rest_cosine());
  return flip_sign((choose(angle.is_odd(), -cosine, sine) / choose(angle.is_odd(), sine, cosine)).rounded(), x);
}

// In sinpi and cospi, adding 0 turns a negative zero into a positive one.
template <class T>
Val<T> define_sinpi(const Val<T>& x) {
  return flip_sign(half_turns(abs(x)).sine() + 0_c, x);
}

template <class T>
Val<T> define_cospi(const Val<T>& x) {
  return half_turns(abs(x)).plus_quarter_turn().sine() + 0_c;
}

template <class T>
void define_trigonometric(Table& table) {
  define(table, Op::sin, define_sin<T>);
  define(table, Op::cos, define_cos<T>);
  define(table, Op::cis, define_cis<T>);
  define(table, Op::tan, define_tan<T>);
  define(table, Op::sinpi, define_sinpi<T>);
  define(table, Op::cospi, define_cospi<T>);
}

}  // namespace

void add_trigonometric(Table& table) {
  define_trigonometric<float>(table);
  define_trigonometric<double>(table);
}

}  // namespace isokern::math
