// Recording the operations on a Val: literals, copies, assignments and arithmetic.
#include <algorithm>
#include <cmath>

#include "core/support/fail.hpp"
#include "core/trace/number.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

Handle inert(Location where) { return {0, where.file, where.line, 0}; }

Handle push_constant(Tape& tape, Type type, uint64_t bits) {
  return tape.push({.type = type, .a = static_cast<uint32_t>(bits), .b = static_cast<uint32_t>(bits >> 32)});
}

uint64_t converted(const Tape& tape, const Number& number, Type type) {
  if (number.type == type) return number.bits;
  const std::optional<uint64_t> bits = convert(number, type);
  if (bits) return *bits;
  tape.fail(tape.near, fmt::format("the host integer {} does not fit {}, the type that it is used with near here; "
                                   "widen the Val with ik::cast, or wrap the integer with ik::cast<{}>",
                                   to_string(number), ir::cpp_name(type), ir::cpp_name(type)));
}

Handle push_literal(Tape& tape, Type type, uint64_t bits, Binding binding) {
  if (binding == Binding::constant) return push_constant(tape, type, bits);
  std::vector<uint64_t>& scalars = tape.recording.scalars;
  scalars.push_back(bits);
  return tape.push({.op = Op::scalar,
                    .type = type,
                    .a = static_cast<uint32_t>(scalars.size() - 1),
                    .b = static_cast<uint32_t>(binding)});
}

}  // namespace

Handle zero(Type type, Location where) {
  Tape* tape = Tape::active();
  return tape != nullptr ? push_constant(*tape, type, 0) : inert(where);
}

Handle literal(Type type, Number number, Location where) {
  Tape* const tape = Tape::active();
  if (tape == nullptr) return inert(where);
  const uint64_t bits = converted(*tape, number, type);
  if (const Fit fit = fit_of(number, type, bits); fit == Fit::too_large) [[unlikely]]
    refuse_misfit(*tape, {0, number, fit}, type);
  return push_literal(*tape, type, bits, number.binding);
}

Handle rounded_literal(Type type, Number number, Location where) {
  Tape* const tape = Tape::active();
  return tape != nullptr ? push_literal(*tape, type, converted(*tape, number, type), number.binding) : inert(where);
}

Handle operand_literal(Type type, Number number, Location where) {
  Tape* const tape = Tape::active();
  if (tape == nullptr) return inert(where);
  const uint64_t bits = converted(*tape, number, type);
  if (const Fit fit = fit_of(number, type, bits); fit != Fit::normal) [[unlikely]]
    tape->misfits.push_back({tape->position(), number, fit});
  return push_literal(*tape, type, bits, number.binding);
}

Handle operand_literal(Type type, const std::array<Number, 2>& parts, Location where) {
  const Type real = ir::part_of(type);
  const std::array handles{literal(real, parts[0], where), literal(real, parts[1], where)};
  Tape& tape = tape_for(handles[0]);
  // A complex number loses digits only if its larger part does.
  const Number& larger =
      std::ranges::max(parts[0], parts[1], {}, [](const Number& x) { return std::abs(to_double(x)); });
  if (const Fit fit = fit_of(larger, real, converted(tape, larger, real)); fit != Fit::normal)
    tape.misfits.push_back({tape.position(), larger, fit});
  return tape.push({.op = Op::complex, .type = type, .count = 2, .a = handles[0].node, .b = handles[1].node});
}

Handle copy(const Handle& source) {
  Tape& tape = tape_for(source);
  const uint32_t node = tape.use(source);
  return tape.push({.kind = Node::Kind::copy, .type = tape.recording.nodes[node].type, .a = node});
}

void assign(const Handle& target, const Handle& source) {
  Tape& tape = tape_for(target);
  if (Tape::is_reference(target)) [[unlikely]]
    return tape.write_reference(target, source);
  const Node assignment{.kind = Node::Kind::assign, .a = tape.use(target), .b = tape.use(source)};
  tape.mark_written(target.node);
  tape.push(assignment);
}

void release(const Handle& handle) noexcept {
  Tape* tape = Tape::active();
  if (tape == nullptr || Tape::depth_of(handle) >= tape->depth || !tape->in_scope(handle)) return;
  tape->defer(tape->scopes[tape->depth].where,
              fmt::format("a Val made near {}:{} is destroyed inside this branch or loop, as by `h = step(h)` on a "
                          "std::vector; that happens once, while tracing, so assign element by element instead",
                          handle.file, handle.line));
}

Handle apply(Op op, Type result, const Handle& a) {
  Tape& tape = tape_for(a);
  return tape.push({.op = op, .type = result, .count = 1, .a = tape.use(a)});
}

Handle apply(Op op, Type result, const Handle& a, const Handle& b) {
  Tape& tape = tape_for(a.scope != 0 ? a : b);
  if (!tape.misfits.empty()) [[unlikely]]
    return apply_to_misfits(tape, op, result, std::array{a, b});
  return tape.push({.op = op, .type = result, .count = 2, .a = tape.use(a), .b = tape.use(b)});
}

Handle apply(Op op, Type result, const Handle& a, const Handle& b, const Handle& c) {
  Tape& tape = tape_for(a.scope != 0 ? a : b.scope != 0 ? b : c);
  if (!tape.misfits.empty()) [[unlikely]]
    return apply_to_misfits(tape, op, result, std::array{a, b, c});
  return tape.push({.op = op, .type = result, .count = 3, .a = tape.use(a), .b = tape.use(b), .c = tape.use(c)});
}

Handle coordinate(Op op, const Handle& index, int rank, int64_t axis, Location where) {
  Tape& tape = tape_at("a coordinate of an Index", where);
  const auto resolved = static_cast<uint32_t>(resolve_axis("Index[]", axis, rank, where));
  return tape.push({.op = op, .type = Type::i64, .count = 1, .a = tape.use(index), .b = resolved});
}

}  // namespace isokern::detail
