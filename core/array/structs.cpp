// Finding the members of a struct, and storing structs as one array for each.
#include <cstdlib>
#include <isokern/launch.hpp>
#include <isokern/values/soa.hpp>

#include "core/device/view.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

size_t end_of(const Leaf& leaf) { return leaf.offset + static_cast<size_t>(ir::bytes(leaf.type)); }

/// Copies between the members of structs and their planes, with one kernel.
void move_members(const ViewPtr& structs, const Planes& planes, LeafList members, bool to_planes, Location where) {
  const auto body = [&](const Index& i) {
    const Subscripts at{{&i.handle(), 1}, true, where};
    const std::array places{element_place(structs, at), planes.element(at)};
    Tape::active()->recording.moves_bytes = true;
    for (size_t k = 0; k < members.size(); ++k)
      assign_place(members.subspan(k, 1), places[to_planes ? 1 : 0], places[to_planes ? 0 : 1]);
  };
  launch(structs->shape, body, {.name = to_planes ? "to_soa" : "to_aos"}, where);
}

}  // namespace

std::vector<Leaf> uniform_leaves(Type type, size_t size) {
  std::vector<Leaf> leaves;
  for (uint32_t offset = 0; offset < size; offset += static_cast<uint32_t>(ir::bytes(type)))
    leaves.push_back({offset, type});
  return leaves;
}

void Survey::visit(LeafList leaves, std::span<unsigned char> bytes, bool scalar, bool is_integer) {
  if (next_++ != marked_) return;
  // All ones show whether an integer is a bit-field. A 1 is valid for every other number and enum.
  std::ranges::fill(scalar && !is_integer ? bytes.first(1) : bytes, is_integer ? 0xff : 1);
  leaves_ = leaves;
  mark_.assign(bytes.begin(), scalar ? bytes.end() : bytes.begin() + 1);
}

std::vector<Leaf> Survey::run(size_t size, size_t alignment, void (*initialize)(Survey&, void*)) {
  const std::unique_ptr<void, decltype(&std::free)> memory(std::aligned_alloc(alignment, size), std::free);
  const std::span bytes(static_cast<unsigned char*>(memory.get()), size);
  std::vector<Leaf> leaves;
  for (size_t member = 0;; ++member) {
    Survey survey;
    survey.marked_ = member;
    std::ranges::fill(bytes, 0);
    initialize(survey, memory.get());
    if (member == survey.next_) return leaves;

    const auto start = std::ranges::find_if(bytes, [](unsigned char byte) { return byte != 0; });
    if (std::ranges::mismatch(survey.mark_, std::span(start, bytes.end())).in1 != survey.mark_.end()) return {};
    for (Leaf leaf : survey.leaves_) {
      leaf.offset += static_cast<uint32_t>(start - bytes.begin());
      const auto needed = static_cast<size_t>(ir::bytes(ir::part_of(leaf.type)));
      if (leaf.offset % needed != 0 || alignment < needed || end_of(leaf) > size) return {};
      if (!leaves.empty() && leaf.offset < end_of(leaves.back())) return {};
      leaves.push_back(leaf);
    }
  }
}

Planes Planes::split(const ViewPtr& structs, LeafList leaves, Location where) {
  require_host("to_soa", where);
  Planes planes{{leaves.begin(), leaves.end()}, {}};
  for (const Leaf& leaf : leaves)
    planes.views.push_back(allocate(structs->shape, ir::bytes(leaf.type), Device(*structs->device), where));
  move_members(structs, planes, leaves, true, where);
  return planes;
}

ViewPtr Planes::join(LeafList members, int size, Location where) const {
  require_host("to_aos", where);
  ViewPtr structs = allocate(first(where)->shape, size, Device(*first(where)->device), where);
  move_members(structs, *this, members, false, where);
  return structs;
}

Planes Planes::part(size_t offset, size_t size, bool number, Location where) const {
  static_cast<void>(first(where));
  Planes part;
  bool is_whole = true;
  for (size_t k = 0; k < leaves.size(); ++k) {
    if (end_of(leaves[k]) <= offset || leaves[k].offset - offset >= size) {
      is_whole = is_whole && (end_of(leaves[k]) <= offset || leaves[k].offset > offset);
      continue;
    }
    is_whole = is_whole && end_of(leaves[k]) <= offset + size;
    part.leaves.push_back({static_cast<uint32_t>(leaves[k].offset - offset), leaves[k].type});
    part.views.push_back(views[k]);
  }
  if (part.leaves.empty() && is_whole)
    fail<ShapeError>(where, "component: the index {} is out of range",
                     static_cast<int64_t>(offset) / std::max<int64_t>(static_cast<int64_t>(size), 1));
  if (!is_whole || (number && part.leaves.size() > 1)) {
    fail<ShapeError>(where,
                     "field: this member has no array of its own, since the members of a struct with constructors, "
                     "private members or bit-fields cannot be listed; use a[i].field() in a kernel");
  }
  return part;
}

Handle Planes::element(const Subscripts& at) const {
  static_cast<void>(first(at.where));
  auto view = views.begin();
  return assemble(leaves, [&](Type type) { return array_element(*view++, type, at).handle; });
}

const ViewPtr& Planes::first(Location where) const {
  if (views.empty()) fail_unbound(where);
  return views.front();
}

}  // namespace isokern::detail
