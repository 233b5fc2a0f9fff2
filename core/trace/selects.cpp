// Recording ik::select, && and ||. Both sides of each are evaluated, so a side effect in one only looks conditional,
// and is refused. The public headers note the tape's position between the arguments, which delimits the nodes of each
// side.
#include <algorithm>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

using Kind = Node::Kind;

/// Describes a write to `target` for an error message. Null if `target` is a variable or an array made at node `first`
/// or later.
const char* write_effect(const std::vector<Node>& nodes, uint32_t target, uint32_t first) {
  const Node& node = nodes[target];
  if (node.kind == Kind::element || (node.kind == Kind::declared_element && node.a < first))
    return "a store to an array";
  return node.kind != Kind::declared_element && target < first ? "an assignment to a Val" : nullptr;
}

/// Describes the first node in [first, end) that changes something outside that range; null if none does.
const char* find_effect(const std::vector<Node>& nodes, uint32_t first, uint32_t end) {
  std::vector<Op> open;
  for (uint32_t k = first; k < end; ++k) {
    const Node& node = nodes[k];
    if (node.kind == Kind::assign) {
      if (const char* const effect = write_effect(nodes, node.a, first)) return effect;
    } else if (node.kind == Kind::atomic) {
      const bool writes = static_cast<Atomic>(node.count) != Atomic::load;
      if (writes && write_effect(nodes, node.a, first) != nullptr) return "an atomic operation";
    } else if (node.kind != Kind::instr) {
      continue;
    } else if (ir::opens_region(node.op)) {
      open.push_back(node.op);
    } else if (node.op == Op::end && !open.empty()) {
      open.pop_back();
    } else if (node.op == Op::print || node.op == Op::check) {
      return node.op == Op::print ? "an ik::print" : "an ik::check";
    } else if (node.op == Op::return_if || (ir::is_exit(node.op) && std::ranges::none_of(open, ir::is_loop))) {
      return "an early exit";
    }
  }
  return nullptr;
}

__attribute__((noinline)) void refuse_effects(const Tape& tape, uint32_t first, uint32_t end, const char* operand,
                                              const char* remedy, Location where) {
  if (const char* const effect = find_effect(tape.recording.nodes, first, end)) {
    tape.fail(where, fmt::format("{} holds {}, which would happen in every item, whatever the condition. Use {} or "
                                 "ik::if_; or if it is meant for every item, compute that operand in a statement of "
                                 "its own",
                                 operand, effect, remedy));
  }
}

}  // namespace

uint32_t tape_position() {
  const Tape* const tape = Tape::active();
  return tape != nullptr ? tape->position() : 0;
}

Handle with_position(const Handle& handle) {
  Tape& tape = tape_for(handle);
  if (Tape::is_reference(handle)) [[unlikely]]
    return with_position(copy(handle));
  return {handle.scope, handle.file, tape.position(), tape.use(handle)};
}

Handle record_select(const Decider& condition, Type type, const Handle& x, const Handle& y, uint32_t last_argument,
                     uint32_t operands_end) {
  const Handle result = apply(Op::select, type, condition.handle, x, y);
  const Tape& tape = *Tape::active();
  const uint32_t first = std::min(condition.position, last_argument);
  if (tape.effects_end > first) [[unlikely]] {
    refuse_effects(tape, first, std::max(last_argument, operands_end), "an operand of this ik::select",
                   "ik::cond(c, [&] { return x; }, [&] { return y; })", condition.where);
  }
  return result;
}

void refuse_repeated_effects(uint32_t first, Location where) {
  const Tape& tape = tape_at("derivative", where);
  if (const char* const effect = find_effect(tape.recording.nodes, first, tape.position())) {
    tape.fail(where, fmt::format("derivative: the function holds {}, which would happen once for each component of "
                                 "the derivative; do that outside it",
                                 effect));
  }
}

Handle record_logical(Op op, const Decider& left, const Handle& right) {
  Tape& tape = tape_for(left.handle.scope != 0 ? left.handle : right);
  const bool is_and = op == Op::bit_and;
  if (tape.effects_end > left.position) [[unlikely]] {
    refuse_effects(tape, left.position, tape.position(),
                   is_and ? "the right operand of this &&" : "the right operand of this ||",
                   is_and ? "ik::cond(a, [&] { return b; }, [] { return false; })"
                          : "ik::cond(a, [] { return true; }, [&] { return b; })",
                   left.where.file != nullptr ? left.where : tape.near);
  }
  const Handle decided = tape.push({.type = Type::boolean, .a = is_and ? 0U : 1U});
  return apply(Op::select, Type::boolean, left.handle, is_and ? right : decided, is_and ? decided : right);
}

}  // namespace isokern::detail
