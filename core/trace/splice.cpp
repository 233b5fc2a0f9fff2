#include "core/trace/splice.hpp"

#include <algorithm>

namespace isokern::detail {
namespace {

/// Records IR instructions on a tape. It opens no scopes for regions, since the body was checked when it was first
/// traced.
class Splicer {
 public:
  Splicer(Tape& tape, const TracedBody& source) : tape_(tape), source_(source), declared_(source.body.arrays.size()) {
    for (size_t k = 0; k < declared_.size(); ++k) {
      if (source.body.arrays[k].space == ir::Space::shared) declare(Op::shared, k);
    }
  }

  Handle record(const ir::Instr& instr, std::span<const Handle> x) {
    if (ir::is_element_access(instr.op)) return access(instr, x);
    switch (instr.op) {
      case Op::variable:
      case Op::read: return copy(x[0]);
      case Op::write: assign(x[0], x[1]); return {};
      case Op::local: return declare(Op::local, instr.imm);
      case Op::print:
      case Op::check: return message(instr, x);
      default: return plain(instr, x);
    }
  }

 private:
  [[nodiscard]] Location site(uint32_t number) const { return source_.recording.sites[number]; }

  Handle declare(Op op, size_t number) {
    const ir::ArrayInfo& array = source_.body.arrays[number];
    return declared_[number] = declare_array(op, array.type, Shape(array.extents), site(array.site));
  }

  Handle plain(const ir::Instr& instr, std::span<const Handle> x) {
    // The operands come first, and then the immediate.
    std::array<uint32_t, 4> fields{};
    std::ranges::transform(x, fields.begin(), &Handle::node);
    fields[x.size()] = static_cast<uint32_t>(instr.imm);
    if (instr.op == Op::constant) fields[1] = static_cast<uint32_t>(instr.imm >> 32);
    if (instr.op == Op::scalar) {
      fields[0] += static_cast<uint32_t>(source_.first_scalar);
      fields[1] = static_cast<uint32_t>(source_.bindings[instr.imm]);
    }
    const Node node{Node::Kind::instr, instr.op,  instr.type, static_cast<uint8_t>(x.size()),
                    fields[0],         fields[1], fields[2]};
    if (instr.op == Op::parallel) tape_.parallel_lanes = std::max(tape_.parallel_lanes, static_cast<int>(instr.imm));
    if (has_site(node)) tape_.add_site(site(instr.site));
    return tape_.push(node);
  }

  Handle access(const ir::Instr& instr, std::span<const Handle> x) {
    const ir::ArrayInfo& array = source_.body.arrays[instr.imm];
    const size_t count = ir::subscripts(instr).size();
    const Subscripts at{x.first(count), ir::is_linear_access(instr.op), site(instr.site), instr.in_range};
    const Handle element = array.space == ir::Space::device
                               ? array_element(source_.recording.arrays[instr.imm].view, array.type, at).handle
                               : declared_element(declared_[instr.imm], Shape(array.extents), array.type, at).handle;
    if (ir::is_atomic(instr.op)) return atomic(instr.atomic, element, x.subspan(count), at.where);
    if (ir::is_element_load(instr.op)) return copy(element);
    assign(element, x.back());
    return {};
  }

  Handle message(const ir::Instr& instr, std::span<const Handle> x) {
    Message text = *std::ranges::find(source_.recording.messages, instr.site, &Message::site);
    text.site = tape_.add_site(site(instr.site));
    tape_.recording.messages.push_back(std::move(text));
    tape_.mark_effect();
    tape_.push({.op = instr.op, .count = static_cast<uint8_t>(x.size())});
    for (const Handle& operand : x) tape_.push({.kind = Node::Kind::operand, .a = operand.node});
    return {};
  }

  Tape& tape_;
  const TracedBody& source_;
  std::vector<Handle> declared_;  // for each local or shared array
};

}  // namespace

std::vector<Handle> splice(Tape& tape, const TracedBody& source, Substitute substitute) {
  Splicer splicer(tape, source);
  std::vector<Handle> handles;
  std::vector<Handle> operands;
  for (const ir::Instr& instr : source.body.code) {
    operands.clear();
    for (const ir::Value arg : instr.args) operands.push_back(handles[arg]);
    const std::optional<Handle> given = substitute(instr, operands);
    handles.push_back(given ? *given : splicer.record(instr, operands));
  }
  return handles;
}

std::vector<Binding> bindings_of(const Recording& recording) {
  std::vector<Binding> bindings(recording.scalars.size());
  for (const Node& node : recording.nodes) {
    if (node.kind == Node::Kind::instr && node.op == Op::scalar) bindings[node.a] = static_cast<Binding>(node.b);
  }
  return bindings;
}

}  // namespace isokern::detail
