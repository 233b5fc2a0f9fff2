// Exact scaling by powers of two, with which statistics keep their partial results in range. An exponent is an i32.
#pragma once

#include "kernels/algorithms/members.hpp"

namespace isokern::detail {

/// The layout of a float or a double.
struct FloatFormat {
  explicit FloatFormat(Type type) : is_double(ir::part_of(type) == Type::f64) {}

  [[nodiscard]] Type type() const { return is_double ? Type::f64 : Type::f32; }
  [[nodiscard]] int bias() const { return is_double ? 1023 : 127; }
  /// The position of the exponent field in the number's highest 32 bits.
  [[nodiscard]] int shift() const { return is_double ? 20 : 23; }

  bool is_double;
};

inline Term shifted(Op op, const Term& x, int count) { return call(op, x, x.like(count)); }

/// The real and the imaginary part of a complex number, or a real number alone.
inline Members parts_of(const Term& x) {
  return ir::is_complex(x.type()) ? Members{real_part(x), imaginary_part(x)} : Members{x};
}

/// Applies `change` to a real number, or to both parts of a complex one.
template <class Change>
Term by_parts(const Term& x, const Change& change) {
  return ir::is_complex(x.type()) ? complex_of(change(real_part(x)), change(imaginary_part(x))) : change(x);
}

/// The greatest binary exponent among the parts of `values`. It is limited so that both 2^e and 2^-e are normal, which
/// leaves each finite part times 2^-e below 4.
inline Term greatest_exponent(MemberSpan values) {
  const FloatFormat format(values[0].type());
  std::optional<Term> greatest;
  for (const Term& value : values) {
    for (const Term& part : parts_of(value)) {
      const Term word = format.is_double ? shifted(Op::shr, reinterpreted(part, Type::i64), 32).as(Type::i32)
                                         : reinterpreted(part, Type::i32);
      greatest = greatest ? call(Op::max, *greatest, word & INT32_MAX) : word & INT32_MAX;
    }
  }
  const Term field = shifted(Op::shr, *greatest, format.shift());
  return call(Op::min, call(Op::max, field, field.like(1)), field.like(2 * format.bias() - 1)) - format.bias();
}

/// 2^exponent in the real type of `type`, or 0 if that is below the normal numbers. It must not be above them.
inline Term power_of_two(Type type, const Term& exponent) {
  const FloatFormat format(type);
  const Term word = shifted(Op::shl, call(Op::max, exponent + format.bias(), exponent.like(0)), format.shift());
  return reinterpreted(format.is_double ? shifted(Op::shl, word.as(Type::i64), 32) : word, format.type());
}

/// `x * 2^exponent`, rounded once, for an exponent of any integer type and size.
inline Term times_power_of_two(const Term& x, const Term& exponent) {
  return by_parts(x, [&](const Term& part) { return call(Op::ldexp, part, exponent.as(Type::i64)); });
}

/// A real or complex number as `fraction * 2^exponent`, with a fraction near 1 unless it is 0, subnormal or not finite.
struct Normalized {
  explicit Normalized(const Term& x)
      : exponent(greatest_exponent({&x, 1})),
        fraction(by_parts(x, [scale = power_of_two(x.type(), -exponent)](const Term& part) { return part * scale; })) {}

  Term exponent;
  Term fraction;
};

}  // namespace isokern::detail
