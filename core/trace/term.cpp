#include "core/trace/term.hpp"

#include <cfloat>
#include <cmath>

#include "core/trace/tape.hpp"

namespace isokern::detail {

Term Term::of(Type type, double value) {
  if (ir::is_complex(type)) return complex_of(of(ir::part_of(type), value), of(ir::part_of(type), 0));
  const Number number =
      ir::is_float(type) ? detail::number(constant(value)) : detail::number(constant(static_cast<int64_t>(value)));
  return Term(literal(type, number, Location::here()));
}

Term Term::argument(Type type, double value) { return Term(literal(type, number(value), Location::here())); }

Type Term::type() const {
  Tape& tape = tape_for(handle_);
  const uint32_t node = tape.use(handle_);
  return tape.recording.nodes[node].type;
}

Term Term::as(Type to) const { return to == type() ? *this : Term(apply(Op::cast, to, handle_)); }
Term Term::widened() const { return as(detail::widened(type())); }

Term call(Op op, const Term& a) { return Term(apply(op, a.type(), a.handle())); }
Term call(Op op, const Term& a, const Term& b) { return Term(apply(op, a.type(), a.handle(), b.handle())); }
Term call(Op op, const Term& a, const Term& b, const Term& c) {
  return Term(apply(op, a.type(), a.handle(), b.handle(), c.handle()));
}

Term is_nan(const Term& x) { return Term(apply(Op::ne, Type::boolean, x.handle(), x.handle())); }

Term magnitude(const Term& x) {
  if (!ir::is_complex(x.type())) return call(Op::abs, x);
  const Term re = call(Op::abs, real_part(x));
  return call(Op::max, re, call(Op::abs, imaginary_part(x)));
}

Term is_normal(const Term& x) {
  const Term size = magnitude(x);
  const Term is_above = size >= (size.type() == Type::f64 ? DBL_MIN : double{FLT_MIN});
  return is_above & (size < double{INFINITY});
}

Term real_part(const Term& z) {
  return ir::is_complex(z.type()) ? Term(apply(Op::real, ir::part_of(z.type()), z.handle())) : z;
}

Term imaginary_part(const Term& z) {
  return ir::is_complex(z.type()) ? Term(apply(Op::imag, ir::part_of(z.type()), z.handle())) : z.like(0);
}

Term conjugate(const Term& z) {
  if (!ir::is_complex(z.type())) return z;
  const Term re = real_part(z);
  return complex_of(re, -imaginary_part(z));
}

Term complex_of(const Term& re, const Term& im) {
  return Term(apply(Op::complex, re.type() == Type::f64 ? Type::c128 : Type::c64, re.handle(), im.handle()));
}

Term element(const ViewPtr& view, Type type, std::initializer_list<Int> subscripts, Location where) {
  std::array<Handle, max_rank> handles;
  std::ranges::transform(subscripts, handles.begin(), &Int::handle);
  return Term(
      array_element(view, type, {{handles.data(), subscripts.size()}, subscripts.size() == 1, where, true}).handle);
}

}  // namespace isokern::detail
