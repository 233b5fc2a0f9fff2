// Recording branches, loops and early exits.
#include <algorithm>
#include <utility>

#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/probe.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

void push_exit(Tape& tape, Op op, uint32_t condition, Location where) {
  tape.add_site(where);
  tape.mark_effect();
  tape.push({.op = op, .count = 1, .a = condition});
}

void close(Tape& tape) {
  --tape.depth;
  tape.push({.op = Op::end});
}

}  // namespace

Region::Region(Op op, std::span<const Handle> operands, Location where) : where_(where) {
  Tape& tape = tape_at(user_name(op), where);
  std::array<uint32_t, 3> nodes{};
  std::ranges::transform(operands, nodes.begin(), [&](const Handle& operand) { return tape.use(operand); });
  tape.add_site(where);
  node_ = tape.push({.op = op,
                     .type = op == Op::range ? Type::i64 : Type::none,
                     .count = static_cast<uint8_t>(operands.size()),
                     .a = nodes[0],
                     .b = nodes[1],
                     .c = nodes[2]})
              .node;
  depth_ = tape.open_scope(op, where);
  if (op == Op::function) return;

  tape.fingerprint =
      mix(tape.fingerprint, reinterpret_cast<uintptr_t>(where.file) + (uint64_t{where.line} << 32) + node_);
  if (!std::exchange(tape.has_control_flow, true) && tape.attempt != nullptr) begin_control_flow(tape);
  skips_ = tape.probe != nullptr && !tape.probe->enter_body();
  if (skips_ && ir::is_loop(op)) {
    open_ = false;
    close(tape);
  }
}

Region::~Region() {
  Tape* tape = Tape::active();
  if (!open_ || tape == nullptr || tape->depth < depth_) return;
  const Op op = tape->scopes[depth_].op;
  tape->defer(where_, op == Op::range
                          ? "a C++ break, return or exception leaves this ik::range loop while it is traced, so it "
                            "cannot depend on the data; use ik::break_if or ik::return_if"
                          : fmt::format("an exception leaves this {} while it is traced", user_name(op)));
  tape->depth = depth_ - 1;
}

Handle Region::counter() const { return copy(tape_at("ik::range", where_).handle(node_)); }

void Region::leave_unless(const Handle& holds) const {
  Tape& tape = tape_at("ik::while_", where_);
  // A host bool may make the loop endless, so each of its values gets a check of its own.
  const uint32_t node = tape.use(holds);
  const Node condition = tape.recording.nodes[node];
  if (condition.kind == Node::Kind::instr && condition.op == Op::scalar)
    tape.fingerprint = mix(tape.fingerprint, tape.recording.scalars[condition.a]);
  push_exit(tape, Op::break_if, apply(Op::bit_not, Type::boolean, holds).node, where_);
}

void Region::otherwise() {
  Tape& tape = tape_at("ik::if_", where_);
  tape.push({.op = Op::else_});
  tape.renew_scope();
  tape.scopes[depth_].first_else_node = tape.position();
  skips_ = tape.probe != nullptr && !tape.probe->enter_body();
}

void Region::close_branch() {
  Tape& tape = tape_at("ik::if_", where_);
  open_ = false;
  const std::vector<Node>& nodes = tape.recording.nodes;
  const bool empty = nodes.size() == node_ + 1 || (nodes.size() == node_ + 2 && nodes.back().op == Op::else_);
  close(tape);
  if (empty && (tape.probe == nullptr || !tape.probe->skips())) {
    tape.fail(where_,
              "this ik::if_ records nothing. A C++ return only leaves its lambda: use ik::return_if, ik::break_if or "
              "ik::continue_if. A host variable assigned there must be a Val");
  }
}

Handle Region::parameter(Type type, uint32_t position) const {
  return tape_at("a collective", where_).push({.op = Op::parameter, .type = type, .a = position});
}

void Region::close_function(const Handle& result) {
  Tape& tape = tape_at("a collective", where_);
  tape.push({.op = Op::yield, .count = 1, .a = tape.use(result)});
  open_ = false;
  close(tape);
}

void Region::end_iteration() {
  // A probe looks for counters on the stack above repeat_or_close, so spill the caller's registers there.
  __builtin_unwind_init();
  repeat_or_close();
  asm volatile("");  // prevents a tail call, which would pop the spilled registers
}

__attribute__((noinline)) void Region::repeat_or_close() {
  Tape& tape = tape_at("a device loop", where_);
  if (tape.probe != nullptr && tape.probe->repeat_loop(__builtin_dwarf_cfa())) return;
  open_ = false;
  close(tape);
}

void leave_loop_if(Op op, const Handle& condition, Location where) {
  Tape& tape = tape_at(user_name(op), where);
  uint32_t loop = tape.depth;
  while (loop > 0 && !ir::is_loop(tape.scopes[loop].op)) --loop;
  if (loop == 0) {
    tape.fail(where, fmt::format("{} outside a device loop; it cannot leave a C++ loop, which is unrolled while "
                                 "tracing. Use ik::range or ik::while_",
                                 user_name(op)));
  }
  if (tape.probe != nullptr && tape.probe->repeats_exit(loop)) {
    tape.fail(where,
              fmt::format("this {} is in a C++ loop, which is unrolled while tracing, so it would act on the {} at {} "
                          "instead. Write the inner loop with ik::range; or if the outer one is meant, gather the "
                          "conditions in a Val<bool> and test that once, after the C++ loop",
                          user_name(op), user_name(tape.scopes[loop].op), to_string(tape.scopes[loop].where)));
  }
  push_exit(tape, op, tape.use(condition), where);
}

void leave_kernel_if(const Handle& condition, Location where) {
  Tape& tape = tape_at(user_name(Op::return_if), where);
  push_exit(tape, Op::return_if, tape.use(condition), where);
}

}  // namespace isokern::detail
