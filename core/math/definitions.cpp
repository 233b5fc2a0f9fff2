#include "core/math/definitions.hpp"

#include <memory>

#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::math {
namespace {

/// Traces a definition into IR on a tape of its own. Its host numbers must all be constants, since its scalars stand
/// for its operands.
Definition trace(const Table::Tracer& tracer, ir::Type result, size_t operands) {
  const detail::IeeeFloatMode mode;
  const auto tape = std::make_unique<detail::Tape>();
  tape->start(Location::here());
  detail::apply(ir::Op::cast, result, tracer());  // a no-op cast, whose operand identifies the result
  detail::Tape::stop();
  tape->finish();
  if (tape->recording.scalars.size() != operands) detail::bug("a definition has a host number that is no constant");

  Definition definition{detail::decode(tape->recording.nodes)};
  definition.result = definition.body.code.back().args[0];
  definition.body.code.pop_back();
  for (ir::Instr& instr : definition.body.code) {
    if (instr.op == ir::Op::if_) instr.imm = 1;
  }
  return definition;
}

/// Builds a table that is never destroyed, because static destructors may launch kernels too.
const Table& make_table(std::initializer_list<void (*)(Table&)> parts) {
  auto* const table = new Table;
  for (const auto add : parts) add(*table);
  return *table;
}

}  // namespace

ir::Value Definition::splice(const std::vector<ir::Value>& operands,
                             const std::function<ir::Value(const ir::Instr&)>& add) const {
  ir::Value last = 0;
  ir::rewrite(body, [&](const ir::Instr& step, ir::Value old) {
    const ir::Value value = step.op == ir::Op::scalar ? operands[step.imm] : add(step);
    if (old == result) last = value;
    return value;
  });
  return last;
}

ir::Value Definition::splice(ir::Builder& b, const std::vector<ir::Value>& operands) const {
  return splice(operands, [&](const ir::Instr& step) { return b.append(step); });
}

void Table::add(ir::Op op, std::vector<ir::Type> types, Tracer tracer) {
  entries_[op][std::move(types)].tracer = std::move(tracer);
}

const Definition* Table::find(const ir::Builder& b, const ir::Instr& instr) const {
  const auto overloads = entries_.find(instr.op);
  if (overloads == entries_.end()) return nullptr;
  std::vector<ir::Type> types{instr.type};
  for (const ir::Value arg : instr.args) types.push_back(b.type(arg));
  const auto match = overloads->second.find(types);
  if (match == overloads->second.end()) return nullptr;

  const Entry& entry = match->second;
  std::call_once(entry.traced, [&] { entry.definition = trace(entry.tracer, instr.type, instr.args.size()); });
  return &entry.definition;
}

const Table& functions() {
  static const Table& table =
      make_table({add_complex, add_error_function, add_exponential, add_gamma, add_integers, add_inverse_trigonometric,
                  add_logarithm, add_roots, add_rounding, add_trigonometric});
  return table;
}

const Table& fast_functions() {
  static const Table& table = make_table({add_fast});
  return table;
}

const Table& refinements() {
  static const Table& table = make_table({add_refinements});
  return table;
}

const Table& corrections() {
  static const Table& table = make_table({add_corrections});
  return table;
}

const Table& half_functions(ir::Type half) {
  static const Table& f16 = make_table({add_half});
  static const Table& bf16 = make_table({add_bfloat16});
  return half == ir::Type::f16 ? f16 : bf16;
}

}  // namespace isokern::math
