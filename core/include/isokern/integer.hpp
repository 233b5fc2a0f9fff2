// Functions on integer Vals. Each result has the type of the operands.
#pragma once

#include <isokern/operators.hpp>

namespace isokern {
namespace detail {

/// Whether truncating division leaves `remainder` on the other side of zero from `divisor`.
template <class T>
Val<bool> truncated_upward(const Val<T>& remainder, const Val<T>& divisor) {
  return (remainder != constant(0)) & ((remainder ^ divisor) < constant(0));
}

}  // namespace detail

/// @addtogroup api_math
/// @{

/// The integer quotient `a / b`, rounded toward minus infinity; 0 if `b` is 0.
template <class A, class B>
requires detail::Integral<A, B>
auto floor_div(const A& a, const B& b) {
  using T = detail::Common<A, B>;
  const Val<T> x = a;
  const Val<T> y = b;
  return x / y - cast<T>(detail::truncated_upward<T>(x % y, y));
}

/// The remainder of floor_div(), which has the sign of `b`; 0 if `b` is 0.
template <class A, class B>
requires detail::Integral<A, B>
auto mod(const A& a, const B& b) {
  using T = detail::Common<A, B>;
  const Val<T> y = b;
  const Val<T> remainder = Val<T>(a) % y;
  return select(detail::truncated_upward<T>(remainder, y), remainder + y, remainder);
}

/// The number of set bits in the integer `x`, in the type of `x`.
template <detail::Traced X, detail::Integer T = detail::ValueOf<X>>
Val<T> popcount(const X& x) {
  return detail::record<T>(detail::Op::popcount, x);
}

/// The number of zeros above the highest set bit of the integer `x`; its width if `x` is 0.
template <detail::Traced X, detail::Integer T = detail::ValueOf<X>>
Val<T> clz(const X& x) {
  return detail::record<T>(detail::Op::clz, x);
}

/// The number of zeros below the lowest set bit of the integer `x`; its width if `x` is 0.
template <detail::Traced X, detail::Integer T = detail::ValueOf<X>>
Val<T> ctz(const X& x) {
  const Val<T> value = x;
  return popcount(~value & (value - constant(1)));
}

/// The upper half of the double-width product of two integers.
template <class A, class B>
requires detail::Integral<A, B>
auto mul_hi(const A& a, const B& b) { return detail::combine(detail::Op::mul_hi, a, b); }

/// The integer `x` rotated left by `count` modulo its width, so a negative count rotates right.
template <detail::Traced X, detail::Operand N, detail::Integer T = detail::ValueOf<X>>
requires detail::Integer<detail::ValueOf<N>> Val<T> rotl(const X& x, const N& count) {
  using Bits = std::make_unsigned_t<T>;
  const auto last = constant(8 * uint32_t{sizeof(T)} - 1);
  const Val<Bits> bits = cast<Bits>(x);
  const Val<uint32_t> left = cast<uint32_t>(count);
  return cast<T>((bits << (left & last)) | (bits >> (-left & last)));
}

/// @}

}  // namespace isokern
