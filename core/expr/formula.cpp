// Making the leaves and views of formulas, moving formulas between devices, and querying them.
#include "core/expr/formula.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/array/elements.hpp"
#include "core/device/device_state.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

using Kind = Formula::Kind;

FormulaPtr with_view(const Formula& leaf, ViewPtr view) {
  auto result = std::make_shared<Formula>(leaf);
  result->shape = view->shape;
  result->view = std::move(view);
  return result;
}

std::shared_ptr<Formula> gather_of(FormulaPtr source, const Shape& shape) {
  auto node = std::make_shared<Formula>(Kind::gather, source->type, shape, source->device, source->where);
  node->reads_arrays = source->reads_arrays;
  node->gradient_tape = source->gradient_tape;
  node->follows_cut = source->follows_cut;
  node->source = std::move(source);
  return node;
}

/// Applies `change` to the leaves that are evaluated at the root's index, and keeps shared nodes shared.
class Rebuilder {
 public:
  Rebuilder(const Shape& shape, Callback<FormulaPtr(const FormulaPtr&)> change) : shape_(shape), change_(change) {}

  FormulaPtr operator()(const FormulaPtr& node) {
    if (node == nullptr) return nullptr;
    if (node.use_count() == 1) return rebuilt(node);
    if (const auto known = done_.find(node.get()); known != done_.end()) return known->second;
    return done_[node.get()] = rebuilt(node);
  }

  /// For the root, which is met only once.
  FormulaPtr rebuilt(const FormulaPtr& node) {
    if (node->view != nullptr) return change_(node);
    auto result = std::make_shared<Formula>(*node);
    result->shape = shape_;
    for (size_t k = 0; k < node->operands.size(); ++k) {
      result->operands[k] = nullptr;  // so that only other users of the operand count
      result->operands[k] = (*this)(node->operands[k]);
    }
    return result;
  }

 private:
  const Shape& shape_;
  Callback<FormulaPtr(const FormulaPtr&)> change_;
  std::unordered_map<const Formula*, FormulaPtr> done_;
};

/// Moves every node to one device, and keeps shared nodes shared.
class Mover {
 public:
  Mover(DeviceState& device, Location where) : device_(device), where_(where) {}

  FormulaPtr operator()(const FormulaPtr& node) {
    if (node == nullptr || node->device == nullptr || node->device == &device_) return node;
    if (const auto known = done_.find(node.get()); known != done_.end()) return known->second;
    const auto result = std::make_shared<Formula>(*node);
    result->device = &device_;
    if (node->kind == Kind::array) {
      node->watch->require_unchanged(where_);
      result->view = transfer(node->view, Device(device_), where_);
      result->watch = std::make_shared<Watch>(result->view);
    }
    for (FormulaPtr& operand : result->operands) operand = (*this)(operand);
    result->source = (*this)(node->source);
    return done_[node.get()] = result;
  }

 private:
  DeviceState& device_;
  Location where_;
  std::unordered_map<const Formula*, FormulaPtr> done_;
};

/// A leaf that keeps the present values of `leaf`, even if the application later writes its exposed memory.
FormulaPtr captured(const FormulaPtr& leaf, Location where) {
  // An Expr that is formed while a kernel is traced is read by that kernel, so it needs no snapshot.
  if (!is_exposed(*leaf->view) || Tape::active() != nullptr) return leaf;
  return with_view(*leaf, leaf->watch->capture(where));
}

}  // namespace

FormulaPtr formula_of(const ViewPtr& view, Type type) {
  auto leaf = std::make_shared<Formula>(Kind::array, type, view->shape, view->device, view->origin);
  leaf->view = view;
  leaf->watch = std::make_shared<Watch>(view);
  leaf->gradient_tape = view->gradient_tape;
  return leaf;
}

FormulaPtr captured(const ViewPtr& view, Type type, Location where) { return captured(formula_of(view, type), where); }

void capture_last(std::span<FormulaPtr> operands, Location where) {
  FormulaPtr& last = operands.back();
  if (!is_exposed(*last->view)) return;
  // An operand that has another owner belongs to an Expr, and may hold older values.
  const auto is_twin = [&](const FormulaPtr& other) { return other->view == last->view && other.use_count() == 1; };
  const auto twin = std::find_if(operands.begin(), operands.end() - 1, is_twin);
  last = twin != operands.end() - 1 ? with_view(**twin, last->view)
                                    : captured(last, where.file != nullptr ? where : last->where);
}

FormulaPtr ramp(const Shape& shape, std::vector<int64_t> strides, Location where) {
  auto leaf = std::make_shared<Formula>(Kind::ramp, Type::i64, shape, nullptr, where);
  leaf->reads_arrays = false;
  leaf->view = make_view({.item_size = 1, .shape = shape, .strides = std::move(strides)});
  return leaf;
}

FormulaPtr repeated(FormulaPtr scalar, const Shape& shape) {
  std::shared_ptr<Formula> node = gather_of(std::move(scalar), shape);
  node->cost = node->source->cost;
  node->depth = node->source->depth;
  node->assignments = assignments_in(*node->source);
  return node;
}

const Shape& shape_of(const Formula& formula) { return formula.shape; }
Device device_of(const Formula& formula) { return Device(*formula.device); }

std::vector<Type> member_types(const Formula& formula) {
  if (formula.kind != Kind::apply) return {formula.type};
  std::vector<Type> types;
  for (const ir::Value result : formula.fragment->function->results)
    types.push_back(formula.fragment->function->body[result].type);
  return types;
}

void visit_nodes(const Formula& root, Callback<void(const Formula&, bool)> visit) {
  std::set<std::pair<const Formula*, bool>> seen;
  for (std::vector<std::pair<const Formula*, bool>> pending{{&root, true}}; !pending.empty();) {
    const auto [node, in_place] = pending.back();
    pending.pop_back();
    if (node == nullptr || !seen.emplace(node, in_place).second) continue;
    visit(*node, in_place);
    pending.emplace_back(node->source.get(), false);
    for (size_t k = node->operands.size(); k-- > 0;) pending.emplace_back(node->operands[k].get(), in_place);
  }
}

std::vector<int64_t> main_strides(const Formula& formula) {
  const View* main = nullptr;
  const auto repeats = [](const View& view) { return std::ranges::count(view.strides, 0); };
  visit_nodes(formula, [&](const Formula& node, bool in_place) {
    if (in_place && node.kind == Kind::array && (main == nullptr || repeats(*node.view) < repeats(*main)))
      main = node.view.get();
  });
  return main != nullptr ? main->strides : row_major_strides(formula.shape);
}

int64_t count_inputs(const Formula& formula) {
  std::set<const View*> inputs;
  visit_nodes(formula, [&](const Formula& node, bool in_place) {
    if (in_place && node.kind == Kind::array) inputs.insert(node.view.get());
  });
  return std::ssize(inputs);
}

void require_one_device(const char* operation, const DeviceState& one, const DeviceState& other, Location where) {
  if (&one == &other) return;
  fail<KernelError>(where, "{}: one operand is on {} and another on {}; move one of them with to(device)", operation,
                    one.id(), other.id());
}

FormulaPtr moved_to(DeviceState& device, const FormulaPtr& formula, Location where) {
  return Mover(device, where)(formula);
}

void share_device(const char* operation, std::span<FormulaPtr> formulas, Location where) {
  const auto bound = std::ranges::find(formulas, true, &Formula::reads_arrays);
  DeviceState* const device = (bound != formulas.end() ? *bound : formulas[0])->device;
  for (FormulaPtr& formula : formulas) {
    if (formula->reads_arrays) require_one_device(operation, *device, *formula->device, where);
    formula = moved_to(*device, formula, where);
  }
}

FormulaPtr rearrange(const FormulaPtr& formula, Callback<ViewPtr(const View&)> view_function) {
  const Shape shape =
      view_function(*ramp(formula->shape, row_major_strides(formula->shape), formula->where)->view)->shape;
  const auto change = [&](const FormulaPtr& leaf) { return with_view(*leaf, view_function(*leaf->view)); };
  return Rebuilder(shape, change).rebuilt(cut_if_reread(formula, formula->where));
}

FormulaPtr broadcast(const FormulaPtr& formula, const Shape& shape, Location where) {
  if (formula->shape == shape) return formula;
  const auto change = [&](const FormulaPtr& leaf) { return with_view(*leaf, broadcast_to(*leaf->view, shape, where)); };
  return Rebuilder(shape, change).rebuilt(cut_if_reread(formula, formula->where));
}

FormulaPtr reshape(const FormulaPtr& formula, const Shape& shape, Location where) {
  require_same_size(formula->shape, shape, where);
  if (formula->shape == shape) return formula;
  const FormulaPtr index = ramp(shape, row_major_strides(shape), where);
  const auto change = [&](const FormulaPtr& leaf) -> FormulaPtr {
    if (ViewPtr view = reshape_in_place(*leaf->view, shape)) return with_view(*leaf, std::move(view));
    const std::shared_ptr<Formula> node = gather_of(leaf, shape);
    node->cost = 8;
    node->depth = 1;
    node->operands = {index};
    return node;
  };
  return Rebuilder(shape, change).rebuilt(cut_if_reread(formula, where));
}

}  // namespace isokern::detail
