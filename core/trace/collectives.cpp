// Recording what items and lanes do together: the indices, barriers and collectives of a Group, and parallel loops.
#include <bit>
#include <isokern/parallel.hpp>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"
#include "core/trace/term.hpp"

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

int checked_count(Lanes lanes, const Tape& tape, Location where) {
  if (lanes.count < 1 || lanes.count > ir::max_subgroup || !std::has_single_bit(static_cast<unsigned>(lanes.count)))
    tape.fail(where,
              fmt::format("ik::lanes: expected a power of two, at most {}, got {}", ir::max_subgroup, lanes.count));
  return lanes.count;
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
  return apply(Op::pack, Term(members[0]).type(), members[0], pack_tuple(members.subspan(1)));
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

void mark_parallel(Lanes lanes, Location where) {
  Tape& tape = tape_at("a parallel loop", where);
  tape.parallel_lanes = std::max(tape.parallel_lanes, checked_count(lanes, tape, where));
  tape.push({.op = Op::parallel, .a = static_cast<uint32_t>(lanes.count)});
}

Partials::Partials(const Handles& identity, Lanes lanes, Location where)
    : lanes_(checked_count(lanes, tape_at("a parallel loop", where), where)), where_(where) {
  for (const Handle& leaf : identity) arrays_.push_back(declare_array(Op::local, Term(leaf).type(), lanes_, where));
  for (int lane = 0; lane < lanes_; ++lane) {
    auto leaf = identity.begin();
    for (const Handle& element : of(constant(lane))) assign(element, *leaf++);
  }
}

Handles Partials::of(const Int& lane) const {
  Handles elements;
  for (const Handle& array : arrays_)
    elements.push_back(
        declared_element(array, lanes_, Term(array).type(), {{&lane.handle(), 1}, true, where_, true}).handle);
  return elements;
}

}  // namespace isokern::detail
