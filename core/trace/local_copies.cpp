#include "core/trace/local_copies.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

constexpr uint32_t forgotten = UINT32_MAX;

std::span<const Scope> open_scopes(const Tape& tape) { return std::span(tape.scopes).subspan(1, tape.depth); }

[[noreturn]] void refuse(const Tape& tape, Location use, Location write) {
  tape.fail(use, fmt::format("this local array is used after a copy of it, or the array that it is a copy of, was "
                             "written at {}; copies of an ik::Local share its elements. To share them, pass or capture "
                             "it by reference; for a separate array, make another ik::local and copy the elements",
                             to_string(write)));
}

}  // namespace

LocalCopies::Name* LocalCopies::find(uint32_t array, uint32_t number) {
  if (number != 0) return number < names_.size() ? &names_[number] : nullptr;
  const auto original = std::ranges::find(names_, array, &Name::array);
  return original != names_.end() ? &*original : nullptr;
}

bool LocalCopies::is_stale(const Tape& tape, const Name& name) {
  if (!name.overwritten) return false;
  const uint32_t write = name.overwritten->position;
  const auto was_on_other_side = [&](const Scope& scope) {
    return scope.first_node <= write && write < scope.first_else_node;
  };
  return std::ranges::none_of(open_scopes(tape), was_on_other_side);
}

void LocalCopies::use(const Tape& tape, Name& name, Location where) {
  const auto brings_write_back = [&](const Scope& scope) {
    return ir::is_loop(scope.op) && name.made < scope.first_node && scope.first_node <= name.overwritten->position;
  };
  if (is_stale(tape, name) || (name.overwritten && std::ranges::any_of(open_scopes(tape), brings_write_back)))
    refuse(tape, where, name.overwritten->where);
  name.last_use = {tape.position(), where};
}

uint32_t LocalCopies::copy(const Tape& tape, const Handle& array, uint32_t from) {
  // Probes are not checked: the last trace, which is a plain one, finds every mistake.
  if (tape.probe != nullptr) return 0;
  if (find(array.node, 0) == nullptr) names_.push_back({array.node, array.node});
  if (Name* const source = find(array.node, from)) use(tape, *source, tape.near);
  names_.push_back({array.node, tape.position()});
  return static_cast<uint32_t>(names_.size() - 1);
}

void LocalCopies::access(const Tape& tape, uint32_t node, uint32_t through) {
  Name* const name = tape.probe == nullptr ? find(tape.recording.nodes[node].a, through) : nullptr;
  if (name == nullptr) return;
  use(tape, *name, tape.near);
  if (through != 0) elements_.push_back({node, through});
}

void LocalCopies::write(const Tape& tape, uint32_t node) {
  const Node& element = tape.recording.nodes[node];
  const auto known = std::ranges::lower_bound(elements_, node, {}, &CopyElement::node);
  Name* const writer = find(element.a, known != elements_.end() && known->node == node ? known->name : 0);
  if (writer == nullptr || tape.probe != nullptr) return;
  const Location where = tape.recording.sites[element.c];
  use(tape, *writer, where);

  for (Name& other : names_) {
    if (other.array != element.a || &other == writer) continue;
    const auto repeats_use = [&](const Scope& scope) {
      return ir::is_loop(scope.op) && other.made < scope.first_node && scope.first_node <= other.last_use.position;
    };
    if (std::ranges::any_of(open_scopes(tape), repeats_use)) refuse(tape, other.last_use.where, where);
    if (!is_stale(tape, other)) other.overwritten = Event{tape.position(), where};
  }
}

void LocalCopies::forget_arrays_from(uint32_t first) {
  for (Name& name : names_) {
    if (name.array >= first) name.array = forgotten;
  }
}

}  // namespace isokern::detail
