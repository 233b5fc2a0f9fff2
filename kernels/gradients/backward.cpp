// The backward pass over a gradient tape. Each entry's gradient is an array laid out as the entry's own, so the
// gradient of a view is the same view of it. Nothing is added atomically, so the bits are the same on every device.
#include <algorithm>
#include <isokern/derivative.hpp>
#include <isokern/grad.hpp>
#include <unordered_set>
#include <vector>

#include "core/autodiff/rules.hpp"
#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

using Kind = Formula::Kind;

/// A tracked leaf of a formula (an array, or a gather from one), and the gradient that reaches it.
struct Arrival {
  FormulaPtr leaf;
  FormulaPtr gradient;
};

/// Returns Re(conj(gradient) * slope).
Term along(const Term& gradient, const Term& slope) {
  if (!ir::is_complex(slope.type())) return times(gradient, slope);
  const Term first = times(real_part(gradient), real_part(slope));
  return first + times(imaginary_part(gradient), imaginary_part(slope));
}

/// Returns the VJP of an untracked `apply` node for its operand `k`.
FormulaPtr share_of(const Formula& node, size_t k, const FormulaPtr& gradient) {
  for (const Watch& watch : node.fragment->watches) watch.require_unchanged(node.where);
  const Type type = node.operands[k]->type;
  // The rule of a single real operation takes the gradient as its tangent, so its slope alone need not be in range.
  const auto is_operation = [](const ir::Instr& instr) { return !instr.args.empty(); };
  const bool is_seeded = ir::is_float(type) && node.type == type &&
                         std::ranges::count_if(node.fragment->function->body.code, is_operation) == 1;
  const auto share = [&](std::span<const Term> x) {
    const Term incoming = x.back().widened();
    Differentiation trace("grad", x[k].handle(), node.where);
    std::vector<Handle> parameters;
    for (size_t j = 0; j + 1 < x.size(); ++j) parameters.push_back(j == k ? trace.argument() : x[j].handle());
    const auto slopes = trace.finish(node.fragment->splice(*Tape::active(), parameters), ir::is_complex(type),
                                     is_seeded ? &incoming.handle() : nullptr);
    if (is_seeded) return choose(incoming == 0, 0, Term(slopes.along_real)).as(type);
    const auto part = [&](const Handle& slope) { return along(incoming, Term(slope)).as(ir::part_of(type)); };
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

/// The gradient of a row-major array, as it is added up.
class Total {
 public:
  Total(const Shape& shape, Type type, Location where) : shape_(shape), type_(type), where_(where) {}

  /// The sum so far, which is null until something is added.
  [[nodiscard]] const ViewPtr& array() const { return array_; }

  /// Adds each element of `gradient` at the position that `strides` and `first` give it.
  void add(const FormulaPtr& gradient, const std::vector<int64_t>& strides, int64_t first) {
    std::vector<int64_t> repeated;
    for (int axis = 0; axis < gradient->shape.rank(); ++axis) {
      if (strides[static_cast<size_t>(axis)] == 0 && gradient->shape[axis] > 1) repeated.push_back(axis);
    }
    const FormulaPtr sum = reduced(Op::add, gradient, repeated, where_);
    const bool fills = array_ == nullptr && sum->shape.size() == shape_.size();
    if (array_ == nullptr) {
      array_ = fills ? allocate(shape_, ir::bytes(type_), device_of(*sum), where_)
                     : zeros_of(shape_, ir::bytes(type_), device_of(*sum), where_);
    }
    Geometry part = *array_;
    part.offset += first * part.item_size;
    part.shape = sum->shape;
    part.strides = strides;
    const ViewPtr target = make_view(std::move(part));
    assign(target, fills ? sum : added(formula_of(target, type_), sum, where_), where_);
  }

  /// Adds each element of `gradient` at the position that `index` gives it. `index` is a ramp, or a gather from one.
  void add(const FormulaPtr& gradient, const Formula& index) {
    if (index.kind == Formula::Kind::ramp) return add(gradient, index.view->strides, index.view->offset);
    add(ungathered(index, gradient, where_), *index.source);
  }

  /// Returns the gradient of the source of a gather, given the gradient of its result.
  static FormulaPtr ungathered(const Formula& gather, const FormulaPtr& gradient, Location where) {
    Total source(gather.source->shape, gradient->type, where);
    source.add(gradient, *gather.operands[0]);
    return formula_of(source.array(), gradient->type);
  }

 private:
  Shape shape_;
  Type type_;
  Location where_;
  ViewPtr array_;
};

class Backward {
 public:
  Backward(std::vector<GradientTape::Entry> entries, const std::shared_ptr<GradientTape>& gradient_tape, Location where)
      : entries_(std::move(entries)), gradient_tape_(gradient_tape), where_(where) {
    totals_.reserve(entries_.size());
    for (const GradientTape::Entry& entry : entries_) totals_.emplace_back(entry.shape, entry.type, where);
  }

  /// Runs the backward pass, and returns the gradients of the first entries, which are the arguments. The gradient is
  /// null for an argument that the result does not depend on.
  std::vector<ViewPtr> run(const FormulaPtr& result, size_t arguments) {
    const auto one = [](std::span<const Term> x) { return x[0].like(1); };
    if (result->gradient_tape == gradient_tape_) send(result, mapped("grad", {untracked(result)}, one, where_));
    // Each array is dropped as soon as it has been used.
    for (; entries_.size() > arguments; entries_.pop_back(), totals_.pop_back()) {
      const GradientTape::Entry& entry = entries_.back();
      if (totals_.back().array() == nullptr) continue;
      const FormulaPtr gradient = formula_of(totals_.back().array(), entry.type);
      for (size_t k = 0; k < entry.inputs.size(); ++k) {
        const FormulaPtr& input = entry.inputs[k];
        if (input->gradient_tape == gradient_tape_ && input->shape.size() > 0) send(input, entry.vjp(gradient, k));
      }
    }
    std::vector<ViewPtr> gradients;
    gradients.reserve(arguments);
    for (const Total& total : totals_) gradients.push_back(total.array());
    return gradients;
  }

 private:
  void send(const FormulaPtr& formula, const FormulaPtr& gradient) {
    for (auto [leaf, arrived] : backpropagate(formula, gradient)) {
      if (leaf->kind == Formula::Kind::gather) {
        arrived = Total::ungathered(*leaf, arrived, where_);
        leaf = leaf->source;
      }
      const View& view = *leaf->view;
      totals_[view.entry].add(arrived, view.strides, (view.offset - entries_[view.entry].offset) / view.item_size);
    }
  }

  std::vector<GradientTape::Entry> entries_;
  std::shared_ptr<GradientTape> gradient_tape_;
  Location where_;
  std::vector<Total> totals_;  // for each entry
};

}  // namespace

GradientTrace::GradientTrace(Location where) : where_(where), gradient_tape_(std::make_shared<GradientTape>()) {}
GradientTrace::~GradientTrace() { gradient_tape_->close(); }

ViewPtr GradientTrace::add_argument(const FormulaPtr& argument, ArgumentPosition position) {
  const Location where = where_.file != nullptr ? where_ : argument->where;
  require_host("grad", where);
  refuse_tracked(*argument, nested_grad, where);
  const bool suits = argument->kind == Formula::Kind::array && argument->view->contiguous();
  ViewPtr array = suits ? as_array(argument, where) : nullptr;
  if (array == nullptr || is_exposed(*array)) array = evaluate(argument, where);
  position.may_be_unused |= array->shape.size() == 0;
  positions_.push_back(position);
  return gradient_tape_->add(*array, argument->type);
}

void GradientTrace::require_used() const {
  const std::vector<bool> used = find_used(*gradient_tape_, positions_.size());
  for (size_t k = 0; k < positions_.size(); ++k) {
    const ArgumentPosition& position = positions_[k];
    if (used[k] || position.may_be_unused) continue;
    fail<KernelError>(where_,
                      "grad: the result does not depend on {}argument {} of the function; compute it from the arrays "
                      "that the function is given, as in net.with_parameters(p)(x), not from captured ones, or pass "
                      "the argument as ik::maybe_unused(x) to get zeros",
                      position.element ? fmt::format("element [{}] of ", *position.element) : "", position.argument);
  }
}

ViewPtr GradientTrace::go_backward(const FormulaPtr& result) {
  if (result == nullptr) {
    fail<KernelError>(line(),
                      "grad: expected a function that gives an array of one element, got one that gives a host "
                      "number, which has no gradient; return the array itself");
  }
  if (where_.file == nullptr) where_ = result->where;
  if (result->shape.size() != 1) {
    fail<ShapeError>(where_,
                     "grad: expected a function that gives one real number, got shape {}; reduce it, as with sum",
                     to_string(result->shape));
  }
  if (!ir::is_float(result->type)) {
    fail<KernelError>(where_, "grad: expected a function that gives one real number, got {}; {}",
                      ir::cpp_name(result->type),
                      ir::is_complex(result->type) ? "take real, abs or abs2 of it" : "that has no gradient");
  }
  if (result->gradient_tape != gradient_tape_) refuse_tracked(*result, nested_grad, where_);
  if (result->gradient_tape == gradient_tape_) note_use(*result);
  require_used();
  gradients_ = Backward(gradient_tape_->close(), gradient_tape_, where_).run(result, positions_.size());
  return as_array(untracked(result), where_);
}

ViewPtr GradientTrace::gradient_of(const View& argument) const {
  if (const ViewPtr& gradient = gradients_[argument.entry]) return gradient;
  return zeros_of(argument.shape, argument.item_size, device_of(argument), where_);
}

}  // namespace isokern::detail
