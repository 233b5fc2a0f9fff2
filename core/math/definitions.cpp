#include "core/math/definitions.hpp"

#include <memory>
#include <tuple>

#include "core/math/exact.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::math {
namespace {

/// A definition's numbers must all be ik::constant: its only scalars are its operands.
template <class T, class... Operands>
Definition trace(Val<T> (*function)(const Val<Operands>&...)) {
  const auto tape = std::make_unique<detail::Tape>();
  tape->start(Location::here());
  // The cast changes nothing, and makes the result the last instruction's operand.
  cast<T>(std::apply(function, std::tuple{Val<Operands>(param(Operands{}))...}));
  detail::Tape::stop();
  tape->finish();
  if (tape->recording.scalars.size() != sizeof...(Operands))
    detail::bug("a function's definition has a host number that is no constant");

  ir::Kernel body = detail::decode(tape->recording.nodes);
  const ir::Value result = body.code.back().args[0];
  body.code.pop_back();
  return {std::move(body), result};
}

template <auto Function>
const Definition& traced() {
  static const auto* const definition = new Definition(trace(Function));  // static destructors may launch too
  return *definition;
}

template <class T>
Val<T> corrected_sqrt(const Val<T>& x) {
  return exact_sqrt(x, [](const Val<T>& y) { return sqrt(y); });
}

Val<float> corrected_divide(const Val<float>& a, const Val<float>& b) {
  return exact_divide(a, b, [](const Val<float>& x, const Val<float>& y) { return x / y; });
}

}  // namespace

const Definition& correction(ir::Op op, ir::Type type) {
  if (op == ir::Op::cast) return traced<exact_float>();
  if (op == ir::Op::div) return traced<corrected_divide>();
  return type == ir::Type::f32 ? traced<corrected_sqrt<float>>() : traced<corrected_sqrt<double>>();
}

const Definition& definition(ir::Op op, ir::Type type) {
  const bool f32 = type == ir::Type::f32;
  if (op == ir::Op::exp) return f32 ? traced<define_exp<float>>() : traced<define_exp<double>>();
  detail::bug("{} has no definition", ir::info(op).name);
}

}  // namespace isokern::math
