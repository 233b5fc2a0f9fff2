#include "core/autodiff/activity.hpp"

#include <utility>

#include "core/autodiff/rules.hpp"
#include "core/device/view.hpp"

namespace isokern::detail {
namespace {

using Kind = Node::Kind;

constexpr uint32_t device_array = 1U << 31;  // a device array's holder is this plus the array's number

}  // namespace

uint32_t trailing_operands(const Node& node) {
  const bool lists = node.op == Op::local || node.op == Op::shared || node.op == Op::print || node.op == Op::check;
  return node.is_element() || (node.kind == Kind::instr && lists) ? node.count : 0;
}

std::vector<uint32_t*> references(Node& node) {
  std::vector<uint32_t*> fields{&node.a, &node.b, &node.c};
  switch (node.kind) {
    case Kind::instr: fields.resize(node.count - trailing_operands(node)); break;
    case Kind::atomic: fields.resize(1 + ir::operand_count(static_cast<Atomic>(node.count))); break;
    case Kind::assign: fields.resize(2); break;
    case Kind::copy:
    case Kind::declared_element: fields.resize(1); break;
    default: fields.clear();
  }
  return fields;
}

Activity::Activity(const Recording& recording, uint32_t first, uint32_t argument) : recording_(recording) {
  states_[argument].depends = true;
  while (std::exchange(changed_, false)) {
    for (uint32_t node = first; node < recording.nodes.size(); ++node) visit(node);
  }
}

bool Activity::is_active(uint32_t node) const {
  const State found = state(node);
  return found.depends && found.lost_in == nullptr;
}

std::vector<uint32_t> Activity::active_before(uint32_t first) const {
  std::vector<uint32_t> nodes;
  for (const auto& [node, found] : states_) {
    if (node < first && is_active(node)) nodes.push_back(node);
  }
  return nodes;
}

uint32_t Activity::holder(uint32_t node) const {
  const Node& found = recording_.nodes[node];
  return found.kind == Kind::element ? device_array + found.a : found.kind == Kind::declared_element ? found.a : node;
}

Activity::State Activity::state(uint32_t node) const {
  const auto found = states_.find(holder(node));
  return found != states_.end() ? found->second : State{};
}

void Activity::join(uint32_t holder, State more) {
  if (!more.depends) return;
  State& known = states_[holder];
  if (known.depends && (known.lost_in != nullptr || more.lost_in == nullptr)) return;
  known = more;
  changed_ = true;
}

void Activity::store(uint32_t target, State value) {
  if (!value.depends) return;
  const Node& node = recording_.nodes[target];
  if (node.kind == Kind::element) {
    const std::vector<ArrayUse>& arrays = recording_.arrays;
    for (uint32_t k = 0; k < arrays.size(); ++k) {
      if (k == node.a || may_overlap(*arrays[k].view, *arrays[node.a].view))
        join(device_array + k, {true, "an Array that the function writes and reads"});
    }
  } else if (node.kind == Kind::declared_element && recording_.nodes[node.a].op == Op::shared) {
    join(node.a, {true, "a shared array"});
  } else {
    join(holder(target), value);
  }
}

Activity::State Activity::result_of(Node instr) const {
  const State collective{true, "a collective of the group"};
  if ((instr.op == Op::reduce || instr.op == Op::scan) && combiner_.depends) return collective;
  const Rule* const rule = find_rule(instr.op);
  const bool is_shared = ir::is_collective(instr.op) || instr.op == Op::pack;
  State result;
  size_t k = 0;
  for (const uint32_t* const operand : references(instr)) {
    const State from = state(*operand);
    const bool flat = rule != nullptr && (*rule)[k++] == nullptr;
    if (from.lost_in != nullptr) return from;
    if (!from.depends || flat) continue;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
    if (rule == nullptr) return is_shared ? collective : State{true, ir::info(instr.op).name.data()};
    result.depends = is_floating(instr.type);
  }
  return result;
}

void Activity::visit(uint32_t node) {
  Node found = recording_.nodes[node];
  switch (found.kind) {
    case Kind::copy: return join(node, state(found.a));
    case Kind::assign: return store(found.a, state(found.b));
    case Kind::atomic:
      for (const uint32_t* const operand : references(found)) store(found.a, state(*operand));
      return join(node, state(found.a));
    case Kind::instr: {
      if (found.op == Op::yield) combiner_ = state(found.a);
      // A comparison is piecewise constant, so its derivative is 0 wherever its operands came from.
      // A tuple has the type of its first member, whatever the others are.
      const bool may_be_tuple = found.op == Op::pack || found.op == Op::reduce || found.op == Op::scan;
      if (found.type != Type::none && (found.type != Type::boolean || may_be_tuple)) join(node, result_of(found));
      return;
    }
    default: return;
  }
}

}  // namespace isokern::detail
