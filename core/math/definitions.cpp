#include "core/math/definitions.hpp"

#include <memory>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::math {
namespace {

/// A definition's numbers must all be ik::constant: its only scalar is its operand.
template <class T>
Definition trace(Val<T> (*function)(const Val<T>&)) {
  const auto tape = std::make_unique<detail::Tape>();
  tape->start(Location::here());
  cast<T>(function(param(T{})));  // the cast changes nothing, and makes the result the last instruction's operand
  detail::Tape::stop();
  tape->finish();
  if (tape->recording.scalars.size() != 1) detail::bug("a function's definition has a host number that is no constant");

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

}  // namespace

const Definition& definition(ir::Op op, ir::Type type) {
  const bool single = type == ir::Type::f32;
  if (op == ir::Op::exp) return single ? traced<define_exp<float>>() : traced<define_exp<double>>();
  detail::bug("{} has no definition", ir::info(op).name);
}

}  // namespace isokern::math
