#include "core/expr/tracking.hpp"

#include <unordered_set>

#include "core/expr/formula.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// Takes a snapshot for each leaf that reads exposed memory.
void take_snapshots(const Formula& formula, Location where) {
  visit_nodes(formula, [&](const Formula& node, bool /*in_place*/) {
    if (node.kind == Formula::Kind::array && is_exposed(*node.view)) node.watch->take_snapshot(where);
  });
}

void mark_inputs(const GradientTape& tape, std::vector<GradientTape::Entry>& entries, const Formula& formula) {
  std::unordered_set<const Formula*> seen;
  for (std::vector<const Formula*> pending{&formula}; !pending.empty();) {
    const Formula& node = *pending.back();
    pending.pop_back();
    if (node.gradient_tape.get() != &tape || !seen.insert(&node).second) continue;
    if (node.kind == Formula::Kind::array) entries[node.view->entry].is_used = true;
    if (node.kind == Formula::Kind::gather) pending.push_back(node.source.get());
    for (size_t k = 0; node.kind == Formula::Kind::apply && k < node.operands.size(); ++k) {
      if (node.fragment->uses_operand(k)) pending.push_back(node.operands[k].get());
    }
  }
}

}  // namespace

void note_use(const Formula& formula) {
  GradientTape& tape = *formula.gradient_tape;
  tape.with_entries([&](std::vector<GradientTape::Entry>& entries) {
    if (tape.is_open()) mark_inputs(tape, entries, formula);
  });
}

std::vector<bool> find_used(GradientTape& tape, size_t count) {
  std::vector<bool> used(count);
  tape.with_entries([&](std::vector<GradientTape::Entry>& entries) {
    for (size_t k = entries.size(); k-- > count;) {
      if (!entries[k].is_used) continue;
      for (const FormulaPtr& input : entries[k].inputs) mark_inputs(tape, entries, *input);
    }
    for (size_t k = 0; k < count; ++k) used[k] = entries[k].is_used;
  });
  return used;
}

bool is_tracked(const Formula& formula) { return formula.gradient_tape != nullptr && formula.gradient_tape->is_open(); }

void refuse_tracked(const Formula& formula, const char* operation, Location where) {
  if (is_tracked(formula)) fail_no_rule(operation, where);
}

std::shared_ptr<GradientTape> gradient_tape_of(std::span<const FormulaPtr> formulas, Location where) {
  std::shared_ptr<GradientTape> gradient_tape;
  for (const FormulaPtr& formula : formulas) {
    if (!is_tracked(*formula)) continue;
    if (gradient_tape != nullptr && gradient_tape != formula->gradient_tape) fail_no_rule(nested_grad, where);
    gradient_tape = formula->gradient_tape;
  }
  return gradient_tape;
}

FormulaPtr untracked(const FormulaPtr& formula) { return Untracker()(formula); }

FormulaPtr as_constant(const FormulaPtr& formula) {
  if (is_tracked(*formula)) note_use(*formula);
  return untracked(formula);
}

FormulaPtr Untracker::operator()(const FormulaPtr& formula) {
  if (formula == nullptr || formula->gradient_tape == nullptr) return formula;
  if (const auto known = done_.find(formula); known != done_.end()) return known->second;
  const auto twin = std::make_shared<Formula>(*formula);
  twin->gradient_tape = nullptr;
  if (twin->view != nullptr) twin->view = untracked(twin->view);
  for (FormulaPtr& operand : twin->operands) operand = (*this)(operand);
  twin->source = (*this)(twin->source);
  return done_[formula] = twin;
}

TrackedCall::TrackedCall(std::vector<FormulaPtr> inputs, Location where)
    : gradient_tape_(gradient_tape_of(inputs, where)), inputs_(std::move(inputs)) {
  Untracker untrack;
  plain_.reserve(inputs_.size());
  for (FormulaPtr& input : inputs_) {
    input = with_parts_cut(input, where);
    if (gradient_tape_ != nullptr) take_snapshots(*input, where);
    plain_.push_back(untrack(input));
  }
}

ViewPtr TrackedCall::finish(const ViewPtr& result, Type type, Vjp vjp) const {
  return gradient_tape_ != nullptr ? gradient_tape_->add(*result, type, inputs_, std::move(vjp)) : result;
}

}  // namespace isokern::detail
