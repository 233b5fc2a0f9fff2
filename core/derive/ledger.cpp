#include "core/derive/ledger.hpp"

#include <unordered_set>

#include "core/expr/cuts.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

[[noreturn]] void fail_no_rule(const char* operation, Location where) {
  fail<KernelError>(where,
                    "{} has no derivative rule, and this array depends on an argument of grad; use array functions "
                    "that have one, or make it a constant with ik::stop_gradient",
                    operation);
}

/// Has the leaves that read exposed memory keep its present values.
void take_snapshots(const Formula& formula, Location where) {
  visit_nodes(formula, [&](const Formula& node, bool /*in_place*/) {
    if (node.kind == Formula::Kind::array && is_exposed(*node.view)) node.watch->take_snapshot(where);
  });
}

}  // namespace

ViewPtr Ledger::add(const View& array, Type type, std::vector<FormulaPtr> inputs, Pull pull) {
  const std::scoped_lock lock(mutex_);
  Geometry geometry = array;
  geometry.ledger = shared_from_this();
  geometry.entry = entries_.size();
  if (open_) entries_.push_back({array.shape, type, array.offset, std::move(inputs), std::move(pull)});
  return make_view(std::move(geometry));
}

Type Ledger::type_of(const View& tracked) {
  const std::scoped_lock lock(mutex_);
  return entries_.at(tracked.entry).type;
}

void Ledger::mark_inputs(const Formula& formula) {
  std::unordered_set<const Formula*> seen;
  for (std::vector<const Formula*> pending{&formula}; !pending.empty();) {
    const Formula& node = *pending.back();
    pending.pop_back();
    if (node.ledger.get() != this || !seen.insert(&node).second) continue;
    if (node.kind == Formula::Kind::array) entries_[node.view->entry].is_used = true;
    if (node.kind == Formula::Kind::gather) pending.push_back(node.source.get());
    for (size_t k = 0; node.kind == Formula::Kind::apply && k < node.operands.size(); ++k) {
      if (node.fragment->uses_operand(k)) pending.push_back(node.operands[k].get());
    }
  }
}

void Ledger::note_use(const Formula& formula) {
  const std::scoped_lock lock(mutex_);
  if (open_) mark_inputs(formula);
}

std::vector<bool> Ledger::find_used(size_t count) {
  const std::scoped_lock lock(mutex_);
  for (size_t k = entries_.size(); k-- > count;) {
    if (!entries_[k].is_used) continue;
    for (const FormulaPtr& input : entries_[k].inputs) mark_inputs(*input);
  }
  std::vector<bool> used(count);
  for (size_t k = 0; k < count; ++k) used[k] = entries_[k].is_used;
  return used;
}

std::vector<Ledger::Entry> Ledger::close() {
  const std::scoped_lock lock(mutex_);
  open_ = false;
  return std::exchange(entries_, {});
}

bool is_tracked(const View& view) { return view.ledger != nullptr && view.ledger->is_open(); }
bool is_tracked(const Formula& formula) { return formula.ledger != nullptr && formula.ledger->is_open(); }

void refuse_tracked(const View& view, const char* operation, Location where) {
  if (is_tracked(view)) fail_no_rule(operation, where);
}

void refuse_tracked(const Formula& formula, const char* operation, Location where) {
  if (is_tracked(formula)) fail_no_rule(operation, where);
}

std::shared_ptr<Ledger> ledger_of(std::span<const FormulaPtr> formulas, Location where) {
  std::shared_ptr<Ledger> ledger;
  for (const FormulaPtr& formula : formulas) {
    if (!is_tracked(*formula)) continue;
    if (ledger != nullptr && ledger != formula->ledger) fail_no_rule(nested_grad, where);
    ledger = formula->ledger;
  }
  return ledger;
}

ViewPtr untracked(const ViewPtr& view) {
  if (view->ledger == nullptr) return view;
  Geometry geometry = *view;
  geometry.ledger = nullptr;
  return make_view(std::move(geometry));
}

FormulaPtr untracked(const FormulaPtr& formula) { return Untracker()(formula); }

FormulaPtr as_constant(const FormulaPtr& formula) {
  if (is_tracked(*formula)) formula->ledger->note_use(*formula);
  return untracked(formula);
}

FormulaPtr Untracker::operator()(const FormulaPtr& formula) {
  if (formula == nullptr || formula->ledger == nullptr) return formula;
  if (const auto known = done_.find(formula); known != done_.end()) return known->second;
  const auto twin = std::make_shared<Formula>(*formula);
  twin->ledger = nullptr;
  if (twin->view != nullptr) twin->view = untracked(twin->view);
  for (FormulaPtr& operand : twin->operands) operand = (*this)(operand);
  twin->source = (*this)(twin->source);
  return done_[formula] = twin;
}

Step::Step(std::vector<FormulaPtr> inputs, Location where)
    : ledger_(ledger_of(inputs, where)), inputs_(std::move(inputs)) {
  Untracker untrack;
  plain_.reserve(inputs_.size());
  for (FormulaPtr& input : inputs_) {
    input = with_parts_cut(input, where);
    if (ledger_ != nullptr) take_snapshots(*input, where);
    plain_.push_back(untrack(input));
  }
}

ViewPtr Step::finish(const ViewPtr& result, Type type, Pull pull) const {
  return ledger_ != nullptr ? ledger_->add(*result, type, inputs_, std::move(pull)) : result;
}

}  // namespace isokern::detail
