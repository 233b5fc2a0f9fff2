// Each node of a formula is a function of a few elements. Its partial derivatives come from forward mode, so it may
// branch and loop; reverse mode then only multiplies and adds them.
#include "kernels/gradients/pullback.hpp"

#include <algorithm>
#include <isokern/derivative.hpp>
#include <unordered_set>

#include "core/expr/tracking.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

using Kind = Formula::Kind;

/// Returns `gradient * slope`, where a zero on either side wins, so that the side of a `select` not taken neither gives
/// nor gets a NaN.
Term chained(const Term& gradient, const Term& slope) {
  const Term product = gradient * slope;
  return choose(is_nan(product) & ((gradient == 0) | (slope == 0)), 0, product);
}

/// Returns Re(conj(gradient) * slope).
Term along(const Term& gradient, const Term& slope) {
  if (!ir::is_complex(slope.type())) return chained(gradient, slope);
  const Term first = chained(real_part(gradient), real_part(slope));
  return first + chained(imaginary_part(gradient), imaginary_part(slope));
}

/// Returns the VJP of an untracked `apply` node for its operand `k`.
FormulaPtr share_of(const Formula& node, size_t k, const FormulaPtr& gradient) {
  for (const Watch& watch : node.fragment->watches) watch.require_unchanged(node.where);
  const Type type = node.operands[k]->type;
  const auto share = [&](std::span<const Term> x) {
    Differentiation trace("grad", x[k].handle(), node.where);
    std::vector<Handle> parameters;
    for (size_t j = 0; j + 1 < x.size(); ++j) parameters.push_back(j == k ? trace.argument() : x[j].handle());
    const auto slopes = trace.finish(node.fragment->splice(*Tape::active(), parameters), ir::is_complex(type));
    const auto part = [&](const Handle& slope) { return along(x.back().widened(), Term(slope)).as(ir::part_of(type)); };
    const Term re = part(slopes.along_real);
    return ir::is_complex(type) ? complex_of(re, part(slopes.along_imaginary)) : re;
  };
  std::vector<FormulaPtr> operands = node.operands;
  operands.push_back(gradient);
  return mapped("grad", operands, share, node.where);
}

/// Appends the tracked nodes of a formula to `order`, each after its operands.
void list_nodes(const FormulaPtr& node, const std::shared_ptr<GradientTape>& gradient_tape,
                std::unordered_set<FormulaPtr>& seen, std::vector<FormulaPtr>& order) {
  if (node->gradient_tape != gradient_tape || !seen.insert(node).second) return;
  if (node->kind == Kind::apply) {
    for (const FormulaPtr& operand : node->operands) list_nodes(operand, gradient_tape, seen, order);
  }
  order.push_back(node);
}

bool same_leaf(const Formula& a, const Formula& b) {
  return a.kind == Kind::array && b.kind == Kind::array && a.view->entry == b.view->entry &&
         same_elements(*a.view, *b.view);
}

}  // namespace

/// Propagates the gradient of a tracked formula to its leaves, lazily. Leaves that are the same view are merged. Each
/// node is a function of a few elements. Its partial derivatives come from forward mode, so it may branch and loop;
/// reverse mode then only multiplies and adds them.
std::vector<Arrival> backpropagate(const FormulaPtr& formula, const FormulaPtr& gradient) {
  std::unordered_set<FormulaPtr> seen;
  std::vector<FormulaPtr> order;
  list_nodes(formula, formula->gradient_tape, seen, order);

  Untracker untrack;
  std::unordered_map<FormulaPtr, FormulaPtr> gradients{{formula, gradient}};
  std::vector<Arrival> arrivals;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const Formula& own = **node;
    const FormulaPtr total = gradients.at(*node);
    if (own.kind != Kind::apply) {
      const auto twin =
          std::ranges::find_if(arrivals, [&](const Arrival& other) { return same_leaf(*other.leaf, own); });
      if (twin == arrivals.end()) {
        arrivals.push_back({*node, total});
      } else {
        twin->gradient = added(twin->gradient, total, own.where);
      }
      continue;
    }
    for (size_t k = 0; k < own.operands.size(); ++k) {
      if (own.operands[k]->gradient_tape != formula->gradient_tape) continue;
      const FormulaPtr share = share_of(*untrack(*node), k, total);
      FormulaPtr& sum = gradients[own.operands[k]];
      sum = sum != nullptr ? added(sum, share, own.where) : share;
    }
  }
  return arrivals;
}

}  // namespace isokern::detail
