#include "core/expr/array_call.hpp"

#include <algorithm>

namespace isokern::detail {

ArrayCall::ArrayCall(const char* name, Location where, uint64_t kind)  // NOLINT(*-member-init): `nodes_` is long
    : RepeatableCall(name, where), span_(profile::Kind::call, name, where) {
  add_word(kind);
}

void ArrayCall::add(const Formula& formula) {
  add_word(reinterpret_cast<uintptr_t>(formula.device) | (formula.reads_arrays ? 1U : 0U));
  add(formula.shape);
  add_node(formula);
}

void ArrayCall::add_node(const Formula& node) {
  if (count_ == nodes_.size() || node.gradient_tape != nullptr || may_be_cut(node)) give_up();
  if (!is_repeatable()) return;
  const auto position = static_cast<size_t>(std::find(nodes_.data(), nodes_.data() + count_, &node) - nodes_.data());
  add_word(position << 32 | node.operands.size() << 16 | static_cast<uint64_t>(node.kind) << 8 |
           static_cast<uint64_t>(node.type));
  if (position < count_) return;
  nodes_[count_++] = &node;

  switch (node.kind) {
    case Formula::Kind::array: return add_watched(*node.watch, node.view);
    case Formula::Kind::ramp:
      add(node.view->shape);
      for (const int64_t stride : node.view->strides) add_word(static_cast<uint64_t>(stride));
      return add_word(static_cast<uint64_t>(node.view->offset));
    case Formula::Kind::gather: add_node(*node.source); break;
    case Formula::Kind::apply: add_fragment(*node.fragment); break;
  }
  for (const FormulaPtr& operand : node.operands) operand != nullptr ? add_node(*operand) : add_word(UINT64_MAX);
}

void ArrayCall::add_fragment(const Fragment& fragment) {
  add_word(fragment.function->number << 1 | (fragment.watches.empty() ? 0U : 1U));
  add(fragment.shape);
  add_numbers(fragment.number, fragment.recording.scalars);
  auto watch = fragment.watches.begin();
  for (const ArrayUse& array : fragment.recording.arrays)
    fragment.watches.empty() ? add(array.view) : add_watched(*watch++, array.view);
}

void ArrayCall::add_watched(const Watch& watch, const ViewPtr& view) {
  watch.require_unchanged(where_);
  watch.has_snapshot() ? add(watch.source(view), true) : add(view);
}

void ArrayCall::add_function(std::span<const Type> types,
                             Callback<std::vector<Handle>(std::span<const Handle>)> function) {
  if (!is_repeatable()) return;
  const std::shared_ptr<const Fragment> fragment = trace_function(types, function, *nodes_[0]->device, where_);
  // The work traces the function anew, so its host numbers cannot be replaced.
  add_word(fragment->function->number);
  for (const uint64_t number : fragment->recording.scalars) add_word(number);
  for (const ArrayUse& array : fragment->recording.arrays) add(array.view, true);
}

RepeatableCall::Results ArrayCall::make_all(Callback<Results()> work) {
  Results results = run(work);
  if (was_replayed()) note_computed(std::span(nodes_).first(count_));
  return results;
}

}  // namespace isokern::detail
