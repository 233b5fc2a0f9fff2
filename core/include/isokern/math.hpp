// Functions on Val. Each gives the same bits on every exact device.
#pragma once

#include <isokern/index.hpp>
#include <isokern/operators.hpp>

namespace isokern {

/// Correctly rounded.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<T> sqrt(const X& x) {
  return detail::record<T>(detail::Op::sqrt, x);
}

/// Within 1 ulp, subnormal results included.
template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
Val<T> exp(const X& x) {
  return detail::record<T>(detail::Op::exp, x);
}

namespace detail {

template <class A, class B, class C>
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

/// `a * b + c`, rounded once.
template <class A, class B, class C>
requires detail::Traced<A, B, C> && detail::Real<detail::Common3<A, B, C>>
auto fma(const A& a, const B& b, const C& c) {
  return detail::record<detail::Common3<A, B, C>>(detail::Op::fma, a, b, c);
}

/// The absolute value. That of the most negative integer is itself.
template <detail::Traced X, detail::Numeric T = detail::ValueOf<X>>
Val<T> abs(const X& x) {
  return detail::record<T>(detail::Op::abs, x);
}

/// The lesser operand: NaN if either is NaN, and -0 is below +0.
template <class A, class B>
requires detail::Arithmetic<A, B>
auto min(const A& a, const B& b) { return detail::combine(detail::Op::min, a, b); }

/// The greater operand: NaN if either is NaN, and +0 is above -0.
template <class A, class B>
requires detail::Arithmetic<A, B>
auto max(const A& a, const B& b) { return detail::combine(detail::Op::max, a, b); }

// Without these exact overloads, `using std::max; max(a, b)` would choose std::max.
template <detail::Numeric T>
Val<T> min(const Val<T>& a, const Val<T>& b) {
  return detail::combine(detail::Op::min, a, b);
}
template <detail::Numeric T>
Val<T> max(const Val<T>& a, const Val<T>& b) {
  return detail::combine(detail::Op::max, a, b);
}
inline Int min(const Index& a, const Index& b) { return detail::combine(detail::Op::min, a, b); }
inline Int max(const Index& a, const Index& b) { return detail::combine(detail::Op::max, a, b); }

namespace detail {

/// Whether truncating division leaves `remainder` on the other side of zero from `divisor`.
template <class T>
Val<bool> truncated_upward(const Val<T>& remainder, const Val<T>& divisor) {
  return (remainder != constant(0)) & ((remainder ^ divisor) < constant(0));
}

}  // namespace detail

/// The quotient rounded toward minus infinity; 0 if `b` is 0.
template <class A, class B>
requires detail::Integral<A, B>
auto floor_div(const A& a, const B& b) {
  using T = detail::Common<A, B>;
  const Val<T> x = a;
  const Val<T> y = b;
  return x / y - cast<T>(detail::truncated_upward<T>(x % y, y));
}

/// The remainder of floor_div, which has the sign of `b`; 0 if `b` is 0.
template <class A, class B>
requires detail::Integral<A, B>
auto mod(const A& a, const B& b) {
  using T = detail::Common<A, B>;
  const Val<T> y = b;
  const Val<T> remainder = Val<T>(a) % y;
  return select(detail::truncated_upward<T>(remainder, y), remainder + y, remainder);
}

}  // namespace isokern
