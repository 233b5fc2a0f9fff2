// Recording `a[k]`, `a(j, k)` and local arrays.
#include <isokern/val.hpp>

#include "core/runtime/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

static_assert(sizeof(Int) == sizeof(Handle) && alignof(Int) <= alignof(uint64_t), "a tape's slots must hold a Val");

ElementSlot push_element(Tape& tape, Node node, const Shape& shape, const Subscripts& at) {
  if (!at.linear && at.values.size() != static_cast<size_t>(shape.rank())) {
    fail<ShapeError>(at.where,
                     "element access: an array of shape {} needs {} coordinates, but got {}; use a[k] for a linear "
                     "index",
                     to_string(shape), shape.rank(), at.values.size());
  }
  for (const Handle& index : at.values) static_cast<void>(tape.use(index));  // throws before anything is recorded

  node.op = at.linear ? Op::load_linear : Op::load_at;
  node.count = static_cast<uint8_t>(at.values.size());
  node.c = static_cast<uint32_t>(tape.recording.sites.size());
  tape.recording.sites.push_back(at.where);
  const Handle element = tape.push(node);
  for (const Handle& index : at.values) tape.push({.kind = Node::Kind::operand, .a = index.node});
  return {tape.slot(), element};
}

}  // namespace

ElementSlot array_element(const ViewPtr& view, Type type, const Subscripts& at) {
  Tape& tape = tape_at("element access", at.where);
  if (tape.device == nullptr) tape.device = view->device;
  if (tape.device != view->device) {
    tape.fail(at.where, fmt::format("this array is on {}, but the kernel already uses an array on {}; move one of "
                                    "them with to(device)",
                                    view->device->id(), tape.device->id()));
  }
  const uint32_t array = tape.array_table.number(tape.recording.arrays, view, type);
  return push_element(tape, {.kind = Node::Kind::element, .type = type, .a = array}, view->shape, at);
}

ElementSlot local_element(const Handle& local, const Shape& shape, Type type, const Subscripts& at) {
  Tape& tape = tape_at("element access", at.where);
  if (!tape.in_scope(local)) {
    tape.fail(at.where, fmt::format("the local array made at {}:{} is used outside the branch, loop or launch that "
                                    "made it; declare it further out",
                                    local.file, local.line));
  }
  return push_element(tape, {.kind = Node::Kind::cell, .type = type, .a = local.node}, shape, at);
}

Handle declare_local(Type type, const Shape& shape, Location where) {
  Tape& tape = tape_at("ik::local", where);
  if (shape.size() == 0) fail<ShapeError>(where, "ik::local: expected at least one element, got {}", to_string(shape));
  if (shape.size() > (max_local_bytes - tape.local_bytes) / ir::bytes(type)) {
    tape.fail(where, fmt::format("ik::local: {} of {} takes the kernel's local arrays past {} bytes; give each item "
                                 "a row of an Array instead",
                                 to_string(shape), ir::cpp_name(type), max_local_bytes));
  }
  tape.local_bytes += shape.size() * ir::bytes(type);
  const Handle local = tape.push({.op = Op::local, .type = type, .count = static_cast<uint8_t>(shape.rank())});
  for (const int64_t extent : shape) tape.push({.kind = Node::Kind::operand, .a = static_cast<uint32_t>(extent)});
  return local;
}

}  // namespace isokern::detail
