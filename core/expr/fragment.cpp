#include "core/expr/fragment.hpp"

#include <algorithm>
#include <isokern/integer.hpp>

namespace isokern::detail {
namespace {

using ir::Value;

bool is_own_coordinate(const ir::Kernel& body, const ir::Instr& instr) {
  return instr.op == Op::coordinate && body[instr.args[0]].op == Op::item;
}

/// The inverse of `decode`. Regions need no scopes here, since the body has been checked once.
class Splicer {
 public:
  Splicer(const Fragment& fragment, Tape& tape, std::span<const Handle> operands)
      : fragment_(fragment),
        body_(fragment.body),
        tape_(tape),
        operands_(operands),
        handles_(body_.size()),
        locals_(body_.arrays.size()) {}

  Handle run() {
    // However often it is spliced, its host numbers are passed once.
    std::vector<uint64_t>& scalars = tape_.recording.scalars;
    const auto [entry, is_new] = tape_.spliced.try_emplace(&fragment_, scalars.size());
    if (is_new) scalars.insert(scalars.end(), fragment_.recording.scalars.begin(), fragment_.recording.scalars.end());
    first_scalar_ = entry->second;
    for (Value v = 0; v < body_.size(); ++v) handles_[v] = record(body_[v]);
    return copy(handles_[fragment_.result]);
  }

 private:
  [[nodiscard]] Location site(uint32_t number) const { return fragment_.recording.sites[number]; }

  Handle record(const ir::Instr& instr) {
    std::vector<Handle> x;
    for (const Value arg : instr.args) x.push_back(handles_[arg]);
    if (ir::is_element_access(instr.op)) return access(instr, x);
    switch (instr.op) {
      case Op::item: return operands_[0];
      case Op::parameter: return operands_[instr.imm];
      case Op::coordinate:
        return is_own_coordinate(body_, instr) ? operands_[1 + instr.imm]
                                               : coordinate_in(fragment_.shape, x[0], static_cast<int>(instr.imm));
      case Op::variable:
      case Op::read: return copy(x[0]);
      case Op::write: assign(x[0], x[1]); return {};
      case Op::local: {
        const ir::ArrayInfo& array = body_.arrays[instr.imm];
        return locals_[instr.imm] = declare_array(Op::local, array.type, Shape(array.extents), site(array.site));
      }
      case Op::print:
      case Op::check: return message(instr, x);
      default: return plain(instr, x);
    }
  }

  Handle plain(const ir::Instr& instr, const std::vector<Handle>& x) {
    const auto field = [&](size_t k) { return k < x.size() ? x[k].node : 0; };
    Node node{.op = instr.op,
              .type = instr.type,
              .count = static_cast<uint8_t>(x.size()),
              .a = field(0),
              .b = field(1),
              .c = field(2)};
    if (instr.op == Op::constant) {
      node.a = static_cast<uint32_t>(instr.imm);
      node.b = static_cast<uint32_t>(instr.imm >> 32);
    } else if (instr.op == Op::scalar) {
      node.a = static_cast<uint32_t>(first_scalar_ + instr.imm);
      node.b = static_cast<uint32_t>(fragment_.bindings[instr.imm]);
    }
    if (has_site(node)) tape_.add_site(site(instr.site));
    return tape_.push(node);
  }

  Handle access(const ir::Instr& instr, std::span<const Handle> x) {
    const ir::ArrayInfo& array = body_.arrays[instr.imm];
    const size_t count = ir::subscripts(instr).size();
    const Subscripts at{x.first(count), ir::is_linear_access(instr.op), site(instr.site)};
    const Handle element = array.space == ir::Space::device
                               ? array_element(fragment_.recording.arrays[instr.imm].view, array.type, at).handle
                               : declared_element(locals_[instr.imm], Shape(array.extents), array.type, at).handle;
    if (ir::is_atomic(instr.op)) return atomic(instr.atomic, element, x.subspan(count), at.where);
    if (ir::is_element_load(instr.op)) return copy(element);
    assign(element, x.back());
    return {};
  }

  Handle message(const ir::Instr& instr, const std::vector<Handle>& x) {
    Message text = *std::ranges::find(fragment_.recording.messages, instr.site, &Message::site);
    text.site = tape_.add_site(site(instr.site));
    tape_.recording.messages.push_back(std::move(text));
    tape_.push({.op = instr.op, .count = static_cast<uint8_t>(x.size())});
    for (const Handle& operand : x) tape_.push({.kind = Node::Kind::operand, .a = operand.node});
    return {};
  }

  const Fragment& fragment_;
  const ir::Kernel& body_;
  Tape& tape_;
  std::span<const Handle> operands_;
  std::vector<Handle> handles_;
  std::vector<Handle> locals_;
  size_t first_scalar_ = 0;
};

}  // namespace

std::vector<bool> Fragment::used_index_operands() const {
  std::vector<bool> used(1 + static_cast<size_t>(shape.rank()));
  used[0] = body[result].op == Op::item;
  for (const ir::Instr& instr : body.code) {
    if (is_own_coordinate(body, instr)) {
      used[1 + instr.imm] = true;
    } else if (std::ranges::any_of(instr.args, [&](Value arg) { return body[arg].op == Op::item; })) {
      used[0] = true;
    }
  }
  return used;
}

Handle Fragment::splice(Tape& tape, std::span<const Handle> operands) const {
  return Splicer(*this, tape, operands).run();
}

Handle index_constant(int64_t value) { return handle_as<int64_t>(constant(value)); }
Handle index_number(int64_t value) { return handle_as<int64_t>(value); }

Handle coordinate_in(const Shape& shape, const Handle& index, int axis) {
  int64_t block = 1;
  for (int d = axis + 1; d < shape.rank(); ++d) block *= shape[d];
  Int blocks(copy(index));
  if (axis + 1 < shape.rank()) blocks = floor_div(blocks, block);
  return axis == 0 ? blocks.handle() : mod(blocks, shape[axis]).handle();
}

}  // namespace isokern::detail
