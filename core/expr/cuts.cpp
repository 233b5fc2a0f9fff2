// Cutting a formula: evaluating a part of it, and replacing that part with a leaf that holds the values.
//
// A formula that a loop extends would be a new and larger kernel at each iteration. Cuts fall at the same point of each
// iteration, or of every few, so that the kernels between them repeat. They change no value.

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/device/device_state.hpp"
#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"

namespace isokern::detail {
namespace {

using Kind = Formula::Kind;

std::mutex keeping;  // guards every KeptValues

/// A formula is cut once it reaches `length`, or has more than `nodes`. Each view of a formula copies its nodes, so a
/// stencil multiplies them at each iteration. Most lengths have many divisors, so that an iteration of a few
/// operations fits a whole number of times.
struct Limit {
  int length;
  int nodes;
};

// Limits whose length counts assignments to an Expr. A formula that has been cut before is known to be in a loop, and
// is cut sooner.
constexpr Limit first_assigned{32, 256};
constexpr Limit later_assigned{12, 64};
// Tracked formulas are cut sooner still: the backward pass takes a kernel for each of their leaves, and those kernels
// differ.
constexpr Limit first_tracked{4, 100};
constexpr Limit later_tracked{1, 100};

// Limits whose length is the formula's depth, for loops that assign nothing, such as those that append to a vector.
constexpr Limit any_chain{240, 1000};
constexpr Limit tracked_chain{1000, 100};
// Limits on the number of distinct tracked arrays, for loops under grad that assign nothing.
constexpr size_t first_tracked_arrays = 8;
constexpr size_t later_tracked_arrays = 3;
// Past this limit, a formula is cut even if its values take much memory, since it would overflow the stack or the tape.
constexpr Limit longest_chain{1000, 4000};

bool has_more_nodes(const Formula& formula, int limit) {
  if (formula.cost <= limit) return false;
  int nodes = 0;
  visit_nodes(formula, [&](const Formula& /*node*/, bool /*in_place*/) { ++nodes; });
  return nodes > limit;
}

bool reaches(const Formula& formula, Limit limit) {
  return formula.depth >= limit.length || has_more_nodes(formula, limit.nodes);
}

bool has_many_tracked_arrays(const Formula& formula) {
  std::unordered_set<size_t> entries;
  visit_nodes(formula, [&](const Formula& node, bool /*in_place*/) {
    if (node.kind == Kind::array && is_tracked(node)) entries.insert(node.view->entry);
  });
  return entries.size() >= (formula.follows_cut ? later_tracked_arrays : first_tracked_arrays);
}

/// Whether an optional cut is allowed: it is no tuple, no kernel is being traced, and the values take a small part of
/// the device's memory. A broadcast formula that is only ever reduced can be far larger than that memory.
bool may_cut(const Formula& formula) {
  if (formula.kind != Kind::apply || formula.fragment->function->results.size() > 1 || Tape::active() != nullptr)
    return false;
  const Device device = device_of(formula);
  const DeviceInfo& info = device.info();
  return formula.shape.size() <= std::min(info.memory_bytes / 16, info.max_allocation_bytes) / ir::bytes(formula.type);
}

/// Whether the values of a cut stay valid for all later uses. Those in a command graph change with each replay,
/// tracked ones belong to one call of grad, and those of Math::fast to its scope.
bool may_keep(const Formula& formula) {
  if (formula.kind != Kind::apply || formula.fragment->is_in_graph) return false;
  return CommandGraph::recording == nullptr && !is_tracked(formula) && current_math() == Math::exact;
}

/// Whether a loop appears to extend the formula and read it alternately. Straight-line code may read a few nested
/// results too, as a softmax does, but seldom assigns them.
bool is_reread(const Fragment& fragment) {
  return fragment.generation >= (fragment.is_assigned ? max_generation - 1 : max_generation);
}

bool is_reread(const Formula& formula) {
  return formula.kind == Kind::apply && is_reread(*formula.fragment) && may_cut(formula);
}

int generation_of(const Formula& node) {
  if (node.kind == Kind::gather) return generation_of(*node.source);
  return node.kind == Kind::apply ? node.fragment->generation.load() : node.generation;
}

/// Replaces the parts for which `values_of` gives values, and keeps shared nodes shared.
class Substitution {
 public:
  using ValuesOf = FormulaPtr (*)(const FormulaPtr&, Location);

  Substitution(ValuesOf values_of, Location where) : values_of_(values_of), where_(where) {}

  FormulaPtr operator()(const FormulaPtr& node) {
    if (node != nullptr && node->kind == Kind::gather && node->operands.empty()) {
      FormulaPtr source = (*this)(node->source);
      return source == node->source ? node : repeated(std::move(source), node->shape);
    }
    if (node == nullptr || node->kind != Kind::apply) return node;
    if (const auto known = done_.find(node.get()); known != done_.end()) return known->second;
    FormulaPtr result = values_of_(node, where_);
    if (result == nullptr) result = with_new_operands(node);
    return done_[node.get()] = result;
  }

  FormulaPtr with_new_operands(const FormulaPtr& node) {
    std::shared_ptr<Formula> changed;
    for (size_t k = 0; k < node->operands.size(); ++k) {
      FormulaPtr operand = (*this)(node->operands[k]);
      if (operand == node->operands[k]) continue;
      if (changed == nullptr) changed = std::make_shared<Formula>(*node);
      changed->operands[k] = std::move(operand);
    }
    return changed != nullptr ? changed : node;
  }

 private:
  ValuesOf values_of_;
  Location where_;
  std::unordered_map<const Formula*, FormulaPtr> done_;
};

FormulaPtr cut(const FormulaPtr& formula, Location where);

/// The values that an earlier cut has kept, or null. A command graph reads the inputs instead, so that a replay sees
/// new values. If a part was cut before ik::record, that would mix old values with new ones, so the rest is cut too.
FormulaPtr kept_values(const FormulaPtr& formula, Location where) {
  if (CommandGraph::recording == nullptr) return formula->kept.get();
  if (!formula->follows_cut || !may_cut(*formula) || formula->fragment->is_in_graph) return nullptr;
  const RecordingPause pause;
  return cut(formula, where);
}

/// The values of a formula that belongs to a history (see Fragment::is_earlier_iteration). A history is computed one
/// iteration at a time, so that one kernel serves all its members. For any other formula, its kept values or null.
FormulaPtr values_if_in_history(const FormulaPtr& formula, Location where) {
  const bool is_cut = formula->fragment->is_earlier_iteration && may_keep(*formula) && may_cut(*formula);
  return is_cut ? cut(formula, where) : kept_values(formula, where);
}

/// Evaluates the formula, unless its values are kept, and returns them as a leaf.
FormulaPtr cut(const FormulaPtr& formula, Location where) {
  if (FormulaPtr kept = kept_values(formula, where)) return kept;
  const bool is_in_history = formula->kind == Kind::apply && formula->fragment->is_earlier_iteration;
  const FormulaPtr rest =
      Substitution(is_in_history ? values_if_in_history : kept_values, where).with_new_operands(formula);
  const ViewPtr values = is_tracked(*rest) ? evaluate(rest, where) : compute(*rest, where);
  const auto leaf = std::make_shared<Formula>(*formula_of(values, formula->type));
  leaf->where = formula->where;
  leaf->reads_arrays = formula->reads_arrays;
  leaf->follows_cut = true;
  if (formula->kind == Kind::apply) leaf->generation = formula->fragment->generation;
  if (CommandGraph::recording != nullptr) leaf->watch = std::make_shared<Watch>(values, true);
  if (may_keep(*formula)) formula->kept.set(leaf);
  return leaf;
}

/// The formula's values as a leaf if they are kept or are worth keeping; else null.
FormulaPtr values_if_reread(const FormulaPtr& formula, Location where) {
  return is_reread(*formula) && may_keep(*formula) ? cut(formula, where) : values_if_in_history(formula, where);
}

/// Cuts a formula that a loop has built, and marks its earlier iterations. `is_iteration` identifies the nodes at which
/// iterations end.
FormulaPtr cut_loop(const FormulaPtr& formula, bool (*is_iteration)(const FormulaPtr&), Location where) {
  FormulaPtr leaf = cut(formula, where);
  visit_nodes(*formula, [&](const Formula& node, bool /*in_place*/) {
    for (const FormulaPtr& operand : node.operands) {
      if (operand != nullptr && operand->kind == Kind::apply && is_iteration(operand))
        operand->fragment->is_earlier_iteration = true;
    }
  });
  return leaf;
}

// The two tests for an iteration leave out short formulas, which are more likely constants that each iteration uses.
constexpr int min_iteration_depth = 6;
bool is_assigned_iteration(const FormulaPtr& node) { return node->fragment->is_assigned && assignments_in(*node) > 1; }
bool is_stored_iteration(const FormulaPtr& node) { return node.use_count() > 1 && node->depth >= min_iteration_depth; }

Limit assignment_limit(const Formula& formula) {
  if (is_tracked(formula)) return formula.follows_cut ? later_tracked : first_tracked;
  return formula.follows_cut ? later_assigned : first_assigned;
}

}  // namespace

FormulaPtr KeptValues::get() const {
  if (!is_set_) return nullptr;
  const std::scoped_lock lock(keeping);
  return leaf_;
}

void KeptValues::set(const FormulaPtr& leaf) const {
  const std::scoped_lock lock(keeping);
  if (leaf_ == nullptr) leaf_ = leaf;
  is_set_ = true;
}

bool may_be_cut(const Formula& node) {
  return node.kind == Kind::apply &&
         (is_reread(*node.fragment) || node.fragment->is_earlier_iteration || node.kept.get() != nullptr);
}

void note_computed(std::span<const Formula* const> nodes) {
  int newest = 0;
  for (const Formula* const node : nodes) newest = std::max(newest, generation_of(*node));
  for (const Formula* const node : nodes) {
    if (node->kind == Kind::apply && generation_of(*node) == 0)
      node->fragment->generation.store(std::min(newest + 1, max_generation), std::memory_order_relaxed);
  }
}

int assignments_in(const Formula& formula) {
  return formula.assignments + (formula.kind == Kind::apply && formula.fragment->is_assigned ? 1 : 0);
}

FormulaPtr assigned(const FormulaPtr& formula) {
  if (formula->kind != Kind::apply) return formula;
  formula->fragment->is_assigned = true;
  const Limit limit = assignment_limit(*formula);
  const int count = assignments_in(*formula);
  const bool is_long = count >= limit.length || (count > 1 && has_more_nodes(*formula, limit.nodes));
  return is_long && may_cut(*formula) ? cut_loop(formula, is_assigned_iteration, formula->where) : formula;
}

FormulaPtr cut_if_reread(const FormulaPtr& formula, Location where) {
  if (FormulaPtr kept = kept_values(formula, where)) return kept;
  return is_reread(*formula) ? cut(formula, where) : formula;
}

FormulaPtr cut_if_large(const FormulaPtr& formula, Location where) {
  FormulaPtr operand = cut_if_reread(formula, where);
  const bool is_large = is_tracked(*operand)
                            ? reaches(*operand, tracked_chain) || has_many_tracked_arrays(*operand)
                            : reaches(*operand, any_chain) && (may_cut(*operand) || reaches(*operand, longest_chain));
  if (is_large) operand = cut_loop(operand, is_stored_iteration, where);
  return operand;
}

FormulaPtr with_parts_cut(const FormulaPtr& formula, Location where) {
  return Substitution(values_if_reread, where)(formula);
}

}  // namespace isokern::detail
