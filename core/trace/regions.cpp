// Recording branches, loops and early exits.
#include <algorithm>

#include "core/runtime/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

const char* user_name(Op op) {
  switch (op) {
    case Op::if_: return "ik::if_";
    case Op::range: return "ik::range";
    case Op::loop: return "ik::while_";
    case Op::function: return "collective";
    case Op::break_if: return "ik::break_if";
    case Op::continue_if: return "ik::continue_if";
    default: return "ik::return_if";
  }
}

template <class Test>
bool any_open_scope(const Tape& tape, Test test) {
  return std::any_of(tape.scopes.begin() + 1, tape.scopes.begin() + 1 + tape.depth, test);
}

/// Until an array is touched the device is unknown, and may turn out to be one that checks. Loops inside a second
/// pass have had their own, and skipping them keeps the cost from doubling with each level.
bool should_repeat(const Tape& tape) {
  if (!tape.checked && tape.device != nullptr && !tape.device->checks()) return false;
  return !any_open_scope(tape, [](const Scope& scope) { return scope.repeating; });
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

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the region, on the tape
void Region::otherwise() {
  Tape& tape = tape_at("ik::if_", where_);
  tape.push({.op = Op::else_});
  tape.renew_scope();
}

void Region::close_branch() {
  Tape& tape = tape_at("ik::if_", where_);
  open_ = false;
  const std::vector<Node>& nodes = tape.recording.nodes;
  const bool empty = nodes.size() == node_ + 1 || (nodes.size() == node_ + 2 && nodes.back().op == Op::else_);
  close(tape);
  if (empty) {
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

void Region::end_pass() {
  Tape& tape = tape_at("a device loop", where_);
  Scope& scope = tape.scopes[depth_];
  Recording& recording = tape.recording;
  const auto body = std::span(recording.nodes).subspan(node_ + 1);
  const auto scalars = std::span(recording.scalars).subspan(scope.first_scalar);

  if (should_repeat(tape)) {
    scope.repeating = true;
    scope.first_nodes.assign(body.begin(), body.end());
    scope.first_scalars.assign(scalars.begin(), scalars.end());
    recording.nodes.resize(node_ + 1);
    recording.scalars.resize(scope.first_scalar);
    std::erase_if(tape.spliced, [&](const auto& entry) { return entry.second >= scope.first_scalar; });
    recording.sites.resize(scope.first_site);
    recording.messages.resize(scope.first_message);
    tape.local_bytes = scope.local_bytes;
    tape.renew_scope();
    return;
  }

  const bool differs = scope.repeating && !(std::ranges::equal(body, scope.first_nodes) &&
                                            std::ranges::equal(scalars, scope.first_scalars));
  open_ = false;
  close(tape);
  if (differs) {
    tape.fail(where_,
              "the body of this device loop was traced twice and came out differently, so it changes a host value, as "
              "in `w *= 2`; the device would see only the first. Make that value a Val, or use a C++ loop");
  }
}

void exit_if(Op op, const Handle& condition, Location where) {
  Tape& tape = tape_at(user_name(op), where);
  if (op != Op::return_if && !any_open_scope(tape, [](const Scope& scope) { return ir::is_loop(scope.op); })) {
    tape.fail(where, fmt::format("{} outside a device loop; it cannot leave a C++ loop, which is unrolled while "
                                 "tracing. Use ik::range or ik::while_",
                                 user_name(op)));
  }
  const uint32_t node = tape.use(condition);
  tape.add_site(where);
  tape.push({.op = op, .count = 1, .a = node});
}

}  // namespace isokern::detail
