// Recording a formula's elements in a kernel.
#include <isokern/launch.hpp>
#include <optional>
#include <unordered_map>

#include "core/device/device_state.hpp"
#include "core/expr/array_call.hpp"
#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

using Kind = Formula::Kind;

/// Records the value of a formula at one index, computing each node once.
class Evaluation {
 public:
  /// `own` means that the index is the item's own, in a launch over the formula's shape.
  Evaluation(Tape& tape, const Subscripts& at, bool own) : tape_(tape), at_(at), own_(own) {}

  /// Records the root's element, and sets the generation of the nodes that no kernel has computed before. If the
  /// root is a function, its results are appended to `members`, unless that is null.
  Handle record(const Formula& root, std::vector<Handle>* members = nullptr) {
    const Handle value = compute(root, members);
    done_[&root] = value;
    std::vector<const Formula*> nodes;
    nodes.reserve(done_.size());
    for (const Evaluation* const part : {this, of_scalars_.get()}) {
      if (part == nullptr) continue;
      for (const auto& [node, handle] : part->done_) nodes.push_back(node);
    }
    note_computed(nodes);
    return value;
  }

 private:
  Handle operator()(const Formula& node) {
    if (const auto known = done_.find(&node); known != done_.end()) return known->second;
    const Handle value = compute(node);
    return done_[&node] = value;
  }

  Handle compute(const Formula& node, std::vector<Handle>* members = nullptr) {
    if (node.kind == Kind::ramp) return offset(*node.view);
    if (node.kind == Kind::array) {
      node.watch->require_unchanged(at_.where);
      return copy(array_element(node.watch->source(node.view), node.type, at_).handle);
    }
    if (node.kind == Kind::gather && node.operands.empty()) {
      if (of_scalars_ == nullptr)
        of_scalars_ = std::make_unique<Evaluation>(tape_, Subscripts{{}, false, at_.where, at_.in_range}, false);
      return (*of_scalars_)(*node.source);
    }
    std::vector<Handle> operands;
    operands.reserve(node.operands.size());
    for (const FormulaPtr& operand : node.operands)
      operands.push_back(operand != nullptr ? (*this)(*operand) : Handle{});
    if (node.kind == Kind::gather)
      return Evaluation(tape_, {operands, true, at_.where, at_.in_range}, false)(*node.source);
    for (const Watch& watch : node.fragment->watches) watch.require_unchanged(at_.where);
    return node.fragment->splice(tape_, operands, members);
  }

  [[nodiscard]] Handle along(const Shape& shape, int axis) const {
    if (!at_.linear) return at_.values[static_cast<size_t>(axis)];
    return own_ ? coordinate(Op::coordinate, at_.values[0], shape.rank(), axis, at_.where)
                : coordinate_in(shape, at_.values[0], axis);
  }

  Handle offset(const View& view) {
    std::optional<Handle> sum;
    const auto add = [&](const Handle& term, int64_t factor) {
      const Handle product =
          factor == 1 && !Tape::is_reference(term) ? term : apply(Op::mul, Type::i64, term, index_number(factor));
      sum = sum ? apply(Op::add, Type::i64, *sum, product) : product;
    };
    if (at_.linear && view.flat.size() == 1) {
      add(at_.values[0], view.flat[0].stride);
    } else {
      for (int axis = 0; axis < view.shape.rank(); ++axis) {
        const int64_t stride = view.strides[static_cast<size_t>(axis)];
        if (stride != 0 && view.shape[axis] > 1) add(along(view.shape, axis), stride);
      }
    }
    if (view.offset != 0) add(index_number(view.offset), 1);
    return sum ? copy(*sum) : index_constant(0);
  }

  Tape& tape_;
  Subscripts at_;
  bool own_;
  std::unordered_map<const Formula*, Handle> done_;
  std::unique_ptr<Evaluation> of_scalars_;  // for the operands of rank 0
};

void store(const ViewPtr& target, const Formula& formula, Location where) {
  const auto body = [&](const Index& i) {
    const Subscripts at{{&i.handle(), 1}, true, where};
    const Handle element = array_element(target, formula.type, at).handle;
    assign(element, Evaluation(*Tape::active(), at, true).record(formula));
  };
  launch(formula.shape, body, {.name = "elementwise"}, where);
}

/// Whether writing one element of `target` could change what the formula gives for another.
bool interferes(const View& target, const Formula& formula) {
  bool found = false;
  visit_nodes(formula, [&](const Formula& node, bool in_place) {
    if (node.kind == Kind::array) {
      const ViewPtr source = node.watch->source(node.view);
      const View& input = *source;
      const bool aligned = in_place && input.memory.get() == target.memory.get() && input.offset == target.offset &&
                           input.item_size == target.item_size && input.unit == target.unit &&
                           input.strides == target.strides;
      found = found || (!aligned && may_overlap(target, input));
    }
    if (node.kind != Kind::apply) return;
    for (const ArrayUse& input : node.fragment->recording.arrays) found = found || may_overlap(target, *input.view);
  });
  return found;
}

/// Broadcasts the formula to `shape`. Leading extents of 1 beyond the rank of `shape` are dropped first.
FormulaPtr fitted(const FormulaPtr& formula, const Shape& shape, Location where) {
  const Shape& own = formula->shape;
  for (int back = 1; back <= own.rank(); ++back) {
    if (own[-back] == 1 || (back <= shape.rank() && own[-back] == shape[-back])) continue;
    fail<ShapeError>(where,
                     "assign: {} does not broadcast to the array's {}; counted from the end, each extent must be 1 or "
                     "equal to the array's",
                     to_string(own), to_string(shape));
  }
  const std::vector<int64_t> kept(own.end() - std::min(own.rank(), shape.rank()), own.end());
  return broadcast(reshape(formula, kept, where), shape, where);
}

}  // namespace

Handle element_of(const Formula& formula, const Subscripts& at) {
  Tape& tape = tape_at("an element of an Expr", at.where);
  require_subscripts(formula.shape, at);
  return Evaluation(tape, at, false).record(formula);
}

void members_of(const Formula& formula, const Subscripts& at, std::vector<Handle>& members) {
  const Handle first = Evaluation(tape_at("an element of an Expr", at.where), at, false).record(formula, &members);
  if (formula.kind != Kind::apply) members.push_back(first);
}

std::vector<ViewPtr> evaluate_members(const FormulaPtr& formula, Location where) {
  const std::vector<Type> types = member_types(*formula);
  if (types.size() == 1) return {evaluate(formula, where)};
  ArrayCall call("eval", where, types.size());
  call.add(*formula);
  return call.make_all([&] {
    std::vector<ViewPtr> results;
    results.reserve(types.size());
    for (const Type type : types)
      results.push_back(allocate(formula->shape, ir::bytes(type), device_of(*formula), where));
    const auto body = [&](const Index& i) {
      const Subscripts at{{&i.handle(), 1}, true, where};
      std::vector<Handle> members;
      Evaluation(*Tape::active(), at, true).record(*formula, &members);
      for (size_t k = 0; k < types.size(); ++k) assign(array_element(results[k], types[k], at).handle, members[k]);
    };
    launch(formula->shape, body, {.name = "elementwise"}, where);
    return results;
  });
}

ViewPtr compute(const Formula& formula, Location where) {
  ViewPtr result = allocate(formula.shape, ir::bytes(formula.type), device_of(formula), where);
  store(result, formula, where);
  return result;
}

ViewPtr evaluate(const FormulaPtr& formula, Location where) {
  require_host("evaluating an Expr", where);
  ArrayCall call("eval", where);
  call.add(*formula);
  return call.make([&] {
    const TrackedCall step({formula}, where);
    return step.finish(compute(*step.inputs()[0], where), formula->type, pass_through);
  });
}

void assign(const ViewPtr& target, const FormulaPtr& formula, Location where) {
  require_host("assign", where);
  const char* const operation = "writing in place, as assign and += do,";
  refuse_tracked(*target, operation, where);
  refuse_tracked(*formula, operation, where);
  if (formula->reads_arrays && formula->device != target->device) {
    fail<KernelError>(
        where, "assign: the array is on {}, but the right side on {}; move that with to(device), or use copy_from",
        target->device->id(), formula->device->id());
  }
  ArrayCall call("assign", where);
  call.add(target);
  call.add(*formula);
  call.make_all([&] {
    const FormulaPtr values = with_parts_cut(moved_to(*target->device, formula, where), where);
    FormulaPtr source = fitted(values, target->shape, where);
    if (target->read_only == nullptr && interferes(*target, *source)) {
      source = fitted(evaluated(values, where), target->shape, where);
    }
    store(target, *source, where);
    return ArrayCall::Results();
  });
}

}  // namespace isokern::detail
