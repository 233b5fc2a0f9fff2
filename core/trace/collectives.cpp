// Recording the operations of a Group: its indices, barriers and collectives.
#include <bit>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

Tape& tape_of(const Handle& launch, Location where) {
  Tape& tape = tape_at("using a Group", where);
  if (!tape.in_scope(launch)) {
    tape.fail(where, fmt::format("the Group of the launch at {}:{} is used in another launch; use that launch's own",
                                 launch.file, launch.line));
  }
  return tape;
}

}  // namespace

Handle own_index(const Handle& launch, Op op, Location where) {
  Tape& tape = tape_of(launch, where);
  return op == Op::item ? copy(launch) : tape.push({.op = op, .type = Type::i64});
}

Handle collective(const Handle& launch, Op op, Type result, std::span<const Handle> operands, int width,
                  Location where) {
  Tape& tape = tape_of(launch, where);
  std::array<uint32_t, 3> fields{};
  std::ranges::transform(operands, fields.begin(), [&](const Handle& operand) { return tape.use(operand); });
  fields[operands.size()] = static_cast<uint32_t>(width);
  tape.add_site(where);
  return tape.push({.op = op,
                    .type = result,
                    .count = static_cast<uint8_t>(operands.size()),
                    .a = fields[0],
                    .b = fields[1],
                    .c = fields[2]});
}

Handle pack_tuple(std::span<const Handle> members) {
  if (members.size() == 1) return members[0];
  const Tape& tape = tape_for(members[0]);
  return apply(Op::pack, tape.recording.nodes[tape.use(members[0])].type, members[0], pack_tuple(members.subspan(1)));
}

Handle tuple_member(const Handle& tuple, uint32_t k, Type type) {
  Tape& tape = tape_for(tuple);
  return tape.push({.op = Op::member, .type = type, .count = 1, .a = tape.use(tuple), .b = k});
}

void check_tile(int64_t size, int group_size, Location where) {
  if (size < 1 || size > ir::max_subgroup || !std::has_single_bit(static_cast<uint64_t>(size)) ||
      group_size % size != 0) {
    fail<ShapeError>(where, "tile: expected a power of two, at most {}, that divides the group's {} items, got {}",
                     ir::max_subgroup, group_size, size);
  }
}

}  // namespace isokern::detail
