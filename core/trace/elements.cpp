// Recording `a[k]`, `a(j, k)`, atomics on them, and the arrays that a kernel declares.
#include <isokern/val.hpp>

#include "core/device/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/trace/gradient_tape.hpp"
#include "core/trace/probe.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

static_assert(sizeof(Int) == sizeof(Handle) && alignof(Int) <= alignof(uint64_t), "a tape's slots must hold a Val");

ElementSlot push_element(Tape& tape, Node node, const Shape& shape, const Subscripts& at) {
  if (!at.linear) require_subscripts(shape, at);
  std::array<uint32_t, max_rank> indices;  // NOLINT(*-member-init): only the first few are used
  for (size_t d = 0; d < at.values.size(); ++d) indices[d] = tape.use(at.values[d]);  // may throw, or record

  node.op = at.linear ? Op::load_linear : Op::load_at;
  node.count = static_cast<uint8_t>(at.values.size());
  node.b = at.in_range ? 1 : 0;
  node.c = tape.add_site(at.where);
  const Handle element = tape.push(node);
  for (size_t d = 0; d < at.values.size(); ++d) tape.push({.kind = Node::Kind::operand, .a = indices[d]});
  return {tape.slot(), element};
}

}  // namespace

void require_subscripts(const Shape& shape, const Subscripts& at) {
  if (!at.linear && at.values.size() != static_cast<size_t>(shape.rank())) {
    fail<ShapeError>(at.where,
                     "element access: an array of shape {} needs {} coordinates, but got {}; use a[k] for a linear "
                     "index",
                     to_string(shape), shape.rank(), at.values.size());
  }
}

ElementSlot array_element(const ViewPtr& view, Type type, const Subscripts& at) {
  Tape& tape = tape_at("element access", at.where);
  if (view->gradient_tape != nullptr) [[unlikely]]
    refuse_tracked(*view, "indexing an array in a kernel, in generate or in map", at.where);
  if (tape.device == nullptr) tape.device = view->device;
  if (tape.device != view->device) {
    tape.fail(at.where, fmt::format("this array is on {}, but the kernel already uses an array on {}; move one of "
                                    "them with to(device)",
                                    view->device->id(), tape.device->id()));
  }
  const uint32_t array = tape.array_table.number(tape.recording.arrays, view, type);
  return push_element(tape, {.kind = Node::Kind::element, .type = type, .a = array}, view->shape, at);
}

ElementSlot declared_element(const Handle& array, const Shape& shape, Type type, const Subscripts& at, uint32_t copy) {
  Tape& tape = tape_at("element access", at.where);
  if (!tape.in_scope(array)) {
    if (tape.probe != nullptr) tape.probe->distrust_handles();
    tape.fail(at.where,
              fmt::format("the local or shared array made at {}:{} is used outside the branch, loop or launch that "
                          "made it; declare it further out",
                          array.file, array.line));
  }
  const ElementSlot slot =
      push_element(tape, {.kind = Node::Kind::declared_element, .type = type, .a = array.node}, shape, at);
  if (!tape.local_copies.empty()) tape.local_copies.access(tape, slot.handle.node, copy);
  return slot;
}

uint32_t copy_local(const Handle& array, uint32_t from) {
  Tape* const tape = Tape::active();
  return tape != nullptr && tape->in_scope(array) ? tape->local_copies.copy(*tape, array, from) : 0;
}

Handle declare_array(Op op, Type type, const Shape& shape, Location where) {
  const char* const operation = op == Op::local ? "ik::local" : "Group::shared";
  Tape& tape = tape_at(operation, where);
  if (shape.size() == 0)
    fail<ShapeError>(where, "{}: expected at least one element, got {}", operation, to_string(shape));
  if (op == Op::local) {
    if (shape.size() > (max_local_bytes - tape.local_bytes) / ir::bytes(type)) {
      tape.fail(where, fmt::format("ik::local: {} of {} takes the kernel's local arrays past {} bytes; give each item "
                                   "a row of an Array instead",
                                   to_string(shape), ir::cpp_name(type), max_local_bytes));
    }
    tape.local_bytes += shape.size() * ir::bytes(type);
  } else if (shape.size() > INT32_MAX) {
    fail<DeviceError>(
        where, "Group::shared: {} of {} is more shared memory than any device has; see max_shared_bytes in its info()",
        to_string(shape), ir::cpp_name(type));
  }
  tape.add_site(where);
  const Handle array = tape.push({.op = op, .type = type, .count = static_cast<uint8_t>(shape.rank())});
  for (const int64_t extent : shape) tape.push({.kind = Node::Kind::operand, .a = static_cast<uint32_t>(extent)});
  return array;
}

Handle atomic(Atomic kind, const Handle& element, std::span<const Handle> operands, Location where) {
  Tape& tape = tape_at("an atomic operation", where);
  if (Tape::is_reference(element))
    return tape.change_reference(element, [&](const Handle& chosen) { return atomic(kind, chosen, operands, where); });
  const Node target = tape.recording.nodes[tape.use(element)];
  if (target.kind != Node::Kind::element &&
      !(target.kind == Node::Kind::declared_element && tape.recording.nodes[target.a].op == Op::shared)) {
    tape.fail(where,
              fmt::format("an atomic operation needs an element of an Array or of a shared array, but got {}",
                          target.is_element() ? "one of a local array, which no other item sees; assign to it instead"
                                              : "a variable; pass `a[k]` itself, or an `auto&` to it"));
  }
  const auto operand = [&](size_t k) { return k < operands.size() ? tape.use(operands[k]) : 0; };
  const Node node{.kind = Node::Kind::atomic,
                  .type = target.type,
                  .count = static_cast<uint8_t>(kind),
                  .a = element.node,
                  .b = operand(0),
                  .c = operand(1)};
  tape.mark_written(element.node);
  return tape.push(node);
}

}  // namespace isokern::detail
