// C++ operators on Val. Integers wrap at their own width and are never promoted to int.
#pragma once

#include <iosfwd>
#include <isokern/val.hpp>

namespace isokern::detail {

template <class A, class B>
concept Arithmetic = Traced<A, B> && Algebraic<Common<A, B>>;
template <class A, class B>
concept Integral = Traced<A, B> && Integer<Common<A, B>>;
template <class A, class B>
concept BitLogic = Traced<A, B> && Bitwise<Common<A, B>>;
template <class A, class B>
concept Comparable = Traced<A, B> && Element<Common<A, B>>;
template <class A, class B>
concept Ordered = Comparable<A, B> && !Complex<Common<A, B>>;
template <class A, class B>
concept Logical = Traced<A, B> && Boolean<ValueOf<A>> && Boolean<ValueOf<B>>;
template <class A, class B>
concept Shiftable = Traced<A, B> && Integer<ValueOf<A>> && Integer<ValueOf<B>>;

/// As in C++, a real operand has no imaginary zero that could turn an infinity into NaN or change the sign of a zero.
template <class Z, class A, class B>
Val<Z> combine_with_real(Op op, const A& a, const B& b) {
  using T = PartOf<Z>;
  const auto part = [](Op which, const Val<Z>& z) { return record<Z, T>(which, z); };
  if constexpr (Complex<ValueOf<A>>) {
    const Val<Z> z = a;
    const Val<T> x = b;
    const Val<T> im = part(Op::imag, z);
    return record<T, Z>(Op::complex, record<T>(op, part(Op::real, z), x),
                        op == Op::mul || op == Op::div ? record<T>(op, im, x) : im);
  } else {
    if (op == Op::div) return record<Z>(op, a, b);
    return op == Op::sub ? combine_with_real<Z>(Op::add, record<Z>(Op::neg, b), a) : combine_with_real<Z>(op, b, a);
  }
}

template <class A, class B, class T = Common<A, B>>
Val<T> combine(Op op, const A& a, const B& b) {
  if constexpr (Complex<ValueOf<A>> != Complex<ValueOf<B>>) {
    return combine_with_real<T>(op, a, b);
  } else {
    return record<T>(op, a, b);
  }
}

template <class A, class B>
Val<bool> compare(Op op, const A& a, const B& b) {
  return record<Common<A, B>, bool>(op, a, b);
}

/// As in C++, a shift has the type of what is shifted, and takes a count of any integer type.
template <class A, class B>
auto shift(Op op, const A& a, const B& count) {
  using T = std::conditional_t<Symbolic<A>, ValueOf<A>, Common<A, B>>;
  return Val<T>(apply(op, type_of<T>, handle_as<T>(a), handle_as<ValueOf<B>>(count)));
}

template <class B>
Val<bool> logical(Op op, const Decider& a, const B& b) {
  return Val<bool>(record_logical(op, a, handle_as<bool>(b)));
}

// Argument-dependent lookup finds the operators here: Val's base and Bound both belong to this namespace.

// The deleted twin turns a page of rejected candidates into one line that gives the remedy.
// clang-format off
#define ISOKERN_BINARY(symbol, Valid, expression)                                                  \
  template <class A, class B> requires Valid<A, B>                                                 \
  auto operator symbol(const A& a, const B& b) { return expression; }                              \
  template <class A, class B> requires(Traced<A, B> && !Valid<A, B>)                               \
  void operator symbol(const A&, const B&) ISOKERN_REFUSE("these types need an ik::cast<T>")

// The left operand notes where the right one begins on the tape. A host bool cannot: with a conversion, the overload
// would be no better than the built-in operator.
#define ISOKERN_LOGICAL(symbol, op)                                                                \
  template <Symbolic B> requires Boolean<ValueOf<B>>                                               \
  Val<bool> operator symbol(const Selector& a, const B& b) { return logical(op, a, b); }           \
  template <HostOperand B> requires Boolean<ValueOf<B>>                                            \
  Val<bool> operator symbol(Evaluated<bool> a, const B& b) {                                       \
    return logical(op, {a.handle(), position_of(a), {}}, b);                                       \
  }                                                                                                \
  template <HostOperand A, class B> requires Logical<A, B>                                         \
  Val<bool> operator symbol(const A& a, const B& b) { return logical(op, Selector(a), b); }        \
  template <class A, class B> requires(Traced<A, B> && !Logical<A, B>)                             \
  void operator symbol(const A&, const B&) ISOKERN_REFUSE("these types need an ik::cast<T>")

#define ISOKERN_COMPOUND(symbol, op, Kind)                                                         \
  template <Kind T, Implicit<T> X>                                                                 \
  Val<T>& operator symbol(Val<T>& target, const X& x) { return target = combine<Val<T>, X, T>(op, target, x); } \
  template <class T, Operand X> requires(!Kind<T> || !Implicit<X, T>)                              \
  void operator symbol(Val<T>&, const X&) ISOKERN_REFUSE("these types need an ik::cast<T>")
// clang-format on

ISOKERN_BINARY(+, Arithmetic, combine(Op::add, a, b));
ISOKERN_BINARY(-, Arithmetic, combine(Op::sub, a, b));
ISOKERN_BINARY(*, Arithmetic, combine(Op::mul, a, b));
ISOKERN_BINARY(/, Arithmetic, combine(Op::div, a, b));
ISOKERN_BINARY(%, Integral, combine(Op::rem, a, b));
ISOKERN_BINARY(&, BitLogic, combine(Op::bit_and, a, b));
ISOKERN_BINARY(|, BitLogic, combine(Op::bit_or, a, b));
ISOKERN_BINARY(^, BitLogic, combine(Op::bit_xor, a, b));
ISOKERN_BINARY(<<, Shiftable, shift(Op::shl, a, b));
ISOKERN_BINARY(>>, Shiftable, shift(Op::shr, a, b));
ISOKERN_BINARY(==, Comparable, compare(Op::eq, a, b));
ISOKERN_BINARY(!=, Comparable, compare(Op::ne, a, b));
ISOKERN_BINARY(<, Ordered, compare(Op::lt, a, b));
ISOKERN_BINARY(<=, Ordered, compare(Op::le, a, b));
ISOKERN_BINARY(>, Ordered, compare(Op::lt, b, a));
ISOKERN_BINARY(>=, Ordered, compare(Op::le, b, a));
// These record selects, so that `k > 0 && a[k - 1] > 0` is as safe as in C++.
ISOKERN_LOGICAL(&&, Op::bit_and);
ISOKERN_LOGICAL(||, Op::bit_or);

ISOKERN_COMPOUND(+=, Op::add, Algebraic);
ISOKERN_COMPOUND(-=, Op::sub, Algebraic);
ISOKERN_COMPOUND(*=, Op::mul, Algebraic);
ISOKERN_COMPOUND(/=, Op::div, Algebraic);
ISOKERN_COMPOUND(%=, Op::rem, Integer);
ISOKERN_COMPOUND(&=, Op::bit_and, Bitwise);
ISOKERN_COMPOUND(|=, Op::bit_or, Bitwise);
ISOKERN_COMPOUND(^=, Op::bit_xor, Bitwise);

#undef ISOKERN_BINARY
#undef ISOKERN_LOGICAL
#undef ISOKERN_COMPOUND

void operator<<(Refused<std::ostream>, Refused<Variable>) ISOKERN_REFUSE("in a kernel, use ik::print");

template <Integer T, Operand X>
Val<T>& operator<<=(Val<T>& target, const X& count) {
  return target = target << count;
}

template <Integer T, Operand X>
Val<T>& operator>>=(Val<T>& target, const X& count) {
  return target = target >> count;
}

template <Traced X, Algebraic T = ValueOf<X>>
Val<T> operator+(const X& x) {
  return x;
}

template <Traced X, Algebraic T = ValueOf<X>>
Val<T> operator-(const X& x) {
  return record<T>(Op::neg, x);
}

template <Traced X, Integer T = ValueOf<X>>
Val<T> operator~(const X& x) {
  return record<T>(Op::bit_not, x);
}

template <Traced X, Boolean T = ValueOf<X>>
Val<T> operator!(const X& x) {
  return record<T>(Op::bit_not, x);
}

template <Numeric T>
Val<T>& operator++(Val<T>& x) {
  return x += constant(1);
}

template <Numeric T>
Val<T>& operator--(Val<T>& x) {
  return x -= constant(1);
}

template <Numeric T>
Val<T> operator++(Val<T>& x, int) {
  Val<T> before = x;
  ++x;
  return before;
}

template <Numeric T>
Val<T> operator--(Val<T>& x, int) {
  Val<T> before = x;
  --x;
  return before;
}

}  // namespace isokern::detail
