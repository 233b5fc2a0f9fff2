// The kernel language for library code that learns its element type at run time, and so need not be a template.
#pragma once

#include <initializer_list>
#include <isokern/detail/view.hpp>
#include <isokern/val.hpp>

#include "core/ir/ops.hpp"

namespace isokern::detail {

/// Refers to a variable or an element on the active tape. Copying or assigning a Term records nothing.
class Term {
 public:
  explicit Term(const Handle& handle) : handle_(handle) {}
  /// Refers to the same variable as `value`.
  explicit Term(const Variable& value) : handle_(value.handle()) {}

  /// A new variable, with a value that is compiled in.
  static Term of(Type type, double value);
  /// A new variable of a real type, with a value that is passed as an argument.
  static Term argument(Type type, double value);

  [[nodiscard]] const Handle& handle() const { return handle_; }
  [[nodiscard]] Type type() const;
  [[nodiscard]] Term like(double value) const { return of(type(), value); }
  [[nodiscard]] Term as(Type to) const;
  /// This value as a float if it is a 16-bit float; else unchanged.
  [[nodiscard]] Term widened() const;
  /// A new variable with the value that this has now.
  [[nodiscard]] Term read() const { return Term(copy(handle_)); }
  void write(const Term& value) const { assign(handle_, value.handle_); }

 private:
  Handle handle_;
};

constexpr bool is_floating(Type type) { return ir::is_float(type) || ir::is_complex(type); }
/// The type that arithmetic on `type` is done in.
constexpr Type widened(Type type) { return ir::is_half(type) ? Type::f32 : type; }

/// Records an operation whose result has the type of its first operand.
Term call(Op op, const Term& a);
Term call(Op op, const Term& a, const Term& b);
Term call(Op op, const Term& a, const Term& b, const Term& c);

/// The operands of a binary operation: two Terms, or a Term and a number, which takes the Term's type.
template <class A, class B>
concept Terms = (std::is_same_v<A, Term> && (std::is_same_v<B, Term> || std::is_arithmetic_v<B>)) ||
                (std::is_arithmetic_v<A> && std::is_same_v<B, Term>);

inline std::array<Term, 2> matched(const Term& a, const Term& b) { return {a, b}; }
inline std::array<Term, 2> matched(const Term& a, double b) { return {a, a.like(b)}; }
inline std::array<Term, 2> matched(double a, const Term& b) { return {b.like(a), b}; }

// clang-format off
#define ISOKERN_INFIX(symbol, op, result, first)                                            \
  template <class A, class B> requires Terms<A, B>                                          \
  Term operator symbol(const A& a, const B& b) {                                            \
    const std::array<Term, 2> x = matched(a, b);                                            \
    return Term(apply(Op::op, result, x[first].handle(), x[1 - first].handle()));           \
  }
ISOKERN_INFIX(+, add, x[0].type(), 0) ISOKERN_INFIX(-, sub, x[0].type(), 0) ISOKERN_INFIX(*, mul, x[0].type(), 0)
ISOKERN_INFIX(/, div, x[0].type(), 0) ISOKERN_INFIX(&, bit_and, x[0].type(), 0) ISOKERN_INFIX(|, bit_or, x[0].type(), 0)
ISOKERN_INFIX(==, eq, Type::boolean, 0) ISOKERN_INFIX(!=, ne, Type::boolean, 0)
ISOKERN_INFIX(<, lt, Type::boolean, 0) ISOKERN_INFIX(<=, le, Type::boolean, 0)
ISOKERN_INFIX(>, lt, Type::boolean, 1) ISOKERN_INFIX(>=, le, Type::boolean, 1)
#undef ISOKERN_INFIX
inline Term operator-(const Term& a) { return call(Op::neg, a); }
// clang-format on

template <class A, class B>
requires Terms<A, B> Term choose(const Term& condition, const A& a, const B& b) {
  const std::array<Term, 2> x = matched(a, b);
  return Term(apply(Op::select, x[0].type(), condition.handle(), x[0].handle(), x[1].handle()));
}

/// The bits of `x`, as another type of that size.
inline Term reinterpreted(const Term& x, Type type) { return Term(apply(Op::bit_cast, type, x.handle())); }

Term is_nan(const Term& x);
/// The absolute value of a real number, or of the larger part of a complex one.
Term magnitude(const Term& x);
/// Whether the magnitude of a float, a double or a complex number is finite, and neither 0 nor subnormal.
Term is_normal(const Term& x);
// real_part, imaginary_part and conjugate accept real numbers too.
Term real_part(const Term& z);
Term imaginary_part(const Term& z);
Term conjugate(const Term& z);
Term complex_of(const Term& re, const Term& im);

/// The boolean `x`, as the condition of a branch.
inline Val<bool> holds(const Term& x) { return Val<bool>(x.read().handle()); }

/// An element of an array. The subscripts must be in range even if the value goes unused. A single subscript is a
/// row-major position.
Term element(const ViewPtr& view, Type type, std::initializer_list<Int> subscripts, Location where);

}  // namespace isokern::detail
