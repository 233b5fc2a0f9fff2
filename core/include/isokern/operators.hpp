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

/// Arithmetic on one complex and one real operand. As in C++, the real one has no imaginary zero that could turn an
/// infinity into NaN or change the sign of a zero.
template <class Z, class A, class B>
Val<Z> combine_with_real(Op op, const A& a, const B& b) {
  using T = PartOf<Z>;
  const auto part = [](Op which, const Val<Z>& z) { return record<Z, T>(which, z); };
  if constexpr (Host<A> && Complex<A>) {
    // Each part is a host number, which need not fit T.
    const bool scales = op == Op::mul || op == Op::div;
    return record<T, Z>(Op::complex, record<T>(op, a.real(), b),
                        scales ? record<T>(op, a.imag(), b) : Val<T>(a.imag()));
  } else if constexpr (Complex<ValueOf<A>>) {
    const Val<Z> z = a;
    const std::conditional_t<Symbolic<B>, Val<T>, B> x = b;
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

/// @addtogroup api_operators
/// @{

// Each operator has a deleted overload, which turns a page of rejected candidates into one line with the remedy.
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
  template <Element T, Operand X> requires(!Kind<T> || !Implicit<X, T>)                             \
  void operator symbol(Val<T>&, const X&) ISOKERN_REFUSE("these types need an ik::cast<T>")
// clang-format on

/// The sum of two numbers. Integers wrap.
ISOKERN_BINARY(+, Arithmetic, combine(Op::add, a, b));
/// The difference of two numbers. Integers wrap.
ISOKERN_BINARY(-, Arithmetic, combine(Op::sub, a, b));
/// The product of two numbers. Integers wrap, and a float product is fused into a sum only under Math::fast.
ISOKERN_BINARY(*, Arithmetic, combine(Op::mul, a, b));
/// The quotient of two numbers. An integer quotient truncates; it is 0 if `b` is 0, and `MIN / -1` is `MIN`.
ISOKERN_BINARY(/, Arithmetic, combine(Op::div, a, b));
/// The remainder of truncating integer division; 0 if `b` is 0.
ISOKERN_BINARY(%, Integral, combine(Op::rem, a, b));
/// The bitwise and of two integers or bools.
ISOKERN_BINARY(&, BitLogic, combine(Op::bit_and, a, b));
/// The bitwise or of two integers or bools.
ISOKERN_BINARY(|, BitLogic, combine(Op::bit_or, a, b));
/// The bitwise exclusive or of two integers or bools.
ISOKERN_BINARY(^, BitLogic, combine(Op::bit_xor, a, b));
/// The integer `a` shifted left, in its own type. A count that is negative, or the width or more, gives 0.
ISOKERN_BINARY(<<, Shiftable, shift(Op::shl, a, b));
/// The integer `a` shifted right, in its own type. A count that is negative, or the width or more, gives 0, or -1 for a
/// negative `a`.
ISOKERN_BINARY(>>, Shiftable, shift(Op::shr, a, b));
/// Whether `a` equals `b`, as a `Val<bool>`.
ISOKERN_BINARY(==, Comparable, compare(Op::eq, a, b));
/// Whether `a` differs from `b`, as a `Val<bool>`.
ISOKERN_BINARY(!=, Comparable, compare(Op::ne, a, b));
/// Whether `a` is less than `b`, as a `Val<bool>`. Complex numbers do not compile.
ISOKERN_BINARY(<, Ordered, compare(Op::lt, a, b));
/// Whether `a` is at most `b`, as a `Val<bool>`. Complex numbers do not compile.
ISOKERN_BINARY(<=, Ordered, compare(Op::le, a, b));
/// Whether `a` is greater than `b`, as a `Val<bool>`. Complex numbers do not compile.
ISOKERN_BINARY(>, Ordered, compare(Op::lt, b, a));
/// Whether `a` is at least `b`, as a `Val<bool>`. Complex numbers do not compile.
ISOKERN_BINARY(>=, Ordered, compare(Op::le, b, a));
/// The logical and of two bools. Both are evaluated, but a stray read in `b` is harmless where `a` is false, as in
/// `k > 0 && a[k - 1] > 0`. An effect in `b` throws KernelError.
ISOKERN_LOGICAL(&&, Op::bit_and);
/// The logical or of two bools. Both are evaluated, but a stray read in `b` is harmless where `a` is true. An effect in
/// `b` throws KernelError.
ISOKERN_LOGICAL(||, Op::bit_or);

/// Assigns `target + x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(+=, Op::add, Algebraic);
/// Assigns `target - x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(-=, Op::sub, Algebraic);
/// Assigns `target * x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(*=, Op::mul, Algebraic);
/// Assigns `target / x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(/=, Op::div, Algebraic);
/// Assigns `target % x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(%=, Op::rem, Integer);
/// Assigns `target & x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(&=, Op::bit_and, Bitwise);
/// Assigns `target | x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(|=, Op::bit_or, Bitwise);
/// Assigns `target ^ x` to `target`. `x` must convert to `T` without a cast.
ISOKERN_COMPOUND(^=, Op::bit_xor, Bitwise);

#undef ISOKERN_BINARY
#undef ISOKERN_LOGICAL
#undef ISOKERN_COMPOUND

void operator<<(Refused<std::ostream>, Refused<Variable>) ISOKERN_REFUSE("in a kernel, use ik::print");

/// Shifts the integer `target` left by `count`, which may have any integer type.
template <Integer T, Operand X>
Val<T>& operator<<=(Val<T>& target, const X& count) {
  return target = target << count;
}

/// Shifts the integer `target` right by `count`, which may have any integer type.
template <Integer T, Operand X>
Val<T>& operator>>=(Val<T>& target, const X& count) {
  return target = target >> count;
}

/// A copy of the number `x`, with no promotion.
template <Traced X, Algebraic T = ValueOf<X>>
Val<T> operator+(const X& x) {
  return x;
}

/// The negation of the number `x`. Integers wrap.
template <Traced X, Algebraic T = ValueOf<X>>
Val<T> operator-(const X& x) {
  return record<T>(Op::neg, x);
}

/// The bitwise complement of the integer `x`.
template <Traced X, Integer T = ValueOf<X>>
Val<T> operator~(const X& x) {
  return record<T>(Op::bit_not, x);
}

/// The logical negation of the bool `x`.
template <Traced X, Boolean T = ValueOf<X>>
Val<T> operator!(const X& x) {
  return record<T>(Op::bit_not, x);
}

/// Adds 1 to `x`, and gives `x`.
template <Numeric T>
Val<T>& operator++(Val<T>& x) {
  return x += constant(1);
}

/// Subtracts 1 from `x`, and gives `x`.
template <Numeric T>
Val<T>& operator--(Val<T>& x) {
  return x -= constant(1);
}

/// Adds 1 to `x`, and gives its old value.
template <Numeric T>
Val<T> operator++(Val<T>& x, int) {
  Val<T> before = x;
  ++x;
  return before;
}

/// Subtracts 1 from `x`, and gives its old value.
template <Numeric T>
Val<T> operator--(Val<T>& x, int) {
  Val<T> before = x;
  --x;
  return before;
}

/// @}

}  // namespace isokern::detail
