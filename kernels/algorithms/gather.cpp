// The kernels of `take`, its reverse `scatter_add`, and `concatenate`.
#include <isokern/accumulator.hpp>
#include <isokern/atomic.hpp>
#include <isokern/print.hpp>

#include "core/array/elements.hpp"
#include "core/expr/formula.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// The geometry of one `take` or `scatter_add`, and its kernel.
struct Take {
  Take(const char* name, const Shape& source, const Shape& positions, int64_t axis, Location at)
      : operation(name),
        shape(source),
        along(resolve_axis(name, axis, source.rank(), at)),
        from(around(source, along)),
        where(at) {
    std::vector<int64_t> extents(shape.begin(), shape.begin() + along);
    extents.insert(extents.end(), positions.begin(), positions.end());
    extents.insert(extents.end(), shape.begin() + along + 1, shape.end());
    result = {extents, where};
  }

  /// Launches `move(i, before, k, after)`, which pairs element `i` of `result` with those coordinates in `from`.
  template <class Move>
  void run(const Expr<int64_t>& positions, const Move& move) const {
    // A CPU's vector spans several short rows of the result only if the launch has one axis.
    const int64_t row = positions.size() * from[2];
    const bool is_flat = row < 16 && is_cpu_backend(positions.device()) && !deals_with_bundles(positions.device());
    const auto body = [&](const Index& i) {
      const auto at = is_flat ? std::array{i / row, i % row / from[2], i % from[2]} : std::array{i[0], i[1], i[2]};
      const Int k = positions[{at[1], where}];
      const auto length = param(from[1]);
      check({k >= -length && k < length, where}, "{}: index {} is out of range for axis {} of {}", operation, k, along,
            to_string(shape));
      move(i, at[0], select(k < constant(0), k + length, k), at[2]);
    };
    launch(is_flat ? Shape(result.size()) : Shape{from[0], positions.size(), from[2]}, body, {.name = operation},
           where);
  }

  const char* operation;
  Shape shape;
  int along;
  Shape from;  // the source's extents before the axis, along it and after it
  Location where;
  Shape result;
};

ViewPtr taken(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where) {
  std::array operands{source, Access::formula(indices)};
  share_device("take", operands, where);
  const TrackedCall step({operands[0], operands[1]}, where);
  const FormulaPtr& input = step.inputs()[0];
  const Expr<int64_t> positions(step.inputs()[1]);
  const Take take("take", shape_of(*input), indices.shape(), axis, where);
  const FormulaPtr values = reshape(input, take.from, where);
  const ViewPtr result = allocate(take.result, ir::bytes(input->type), device_of(*input), where);
  take.run(positions, [&](const Index& i, const Int& before, const Int& k, const Int& after) {
    const Term value(element_of(*values, {std::array{before.handle(), k.handle(), after.handle()}, false, where}));
    element(result, input->type, {i}, where).write(value);
  });
  return step.finish(result, input->type, [=, shape = take.shape](const FormulaPtr& gradient, size_t /*input*/) {
    const FormulaPtr zeros = broadcast(scalar_zero(gradient->type, where), shape, where);
    return formula_of(scatter_add_axis(zeros, positions, gradient, axis, where), gradient->type);
  });
}

/// `target`, which has the shape `take.from`, plus the integers `terms`.
ViewPtr add_integers(const Take& take, const FormulaPtr& target, const Expr<int64_t>& indices,
                     const FormulaPtr& terms) {
  const Location where = take.where;
  const Type wide = ir::bytes(target->type) < 4 ? Type::i32 : target->type;
  const ViewPtr sums = evaluate(converted(target, wide, where), where);
  take.run(indices, [&](const Index& i, const Int& before, const Int& k, const Int& after) {
    const Term term = Term(element_of(*terms, {{&i.handle(), 1}, true, where})).as(wide);
    atomic(Atomic::add, element(sums, wide, {before, k, after}, where).handle(), {&term.handle(), 1}, where);
  });
  return as_array(converted(formula_of(sums, wide), target->type, where), where);
}

/// `target`, which has the shape `take.from`, plus the floats `terms`. A large one is done in stretches, so that their
/// exact sums need little more memory than the operands.
ViewPtr add_floats(const Take& take, const FormulaPtr& target, const Expr<int64_t>& indices, const FormulaPtr& terms) {
  const Location where = take.where;
  const Type type = target->type;
  const Type wide = widened(type);
  const Type real = ir::part_of(wide);
  const Device device = indices.device();
  const int64_t size = take.from.size();
  const int64_t stretch = std::max<int64_t>(int64_t{4} << 20, size / 2 + take.result.size() / 2) * 4 /
                          (ir::bytes(wide) * (real == Type::f64 ? 5 : 1));
  ViewPtr result = allocate(size, ir::bytes(type), device, where);
  const auto at = [&](const FormulaPtr& x, const Int& k) {
    return Term(element_of(*x, {{&k.handle(), 1}, true, where}));
  };
  for (int64_t first = 0; first < size || first == 0; first += stretch) {
    const int64_t count = std::min(stretch, size - first);
    const ExactSums sums(count, ir::bytes(wide), real, device, where);
    const auto add = [&](const Int& slot, const Term& term) {
      sums.add({{&slot.handle(), 1}, true, where}, std::array{term.widened().handle()});
    };
    launch(
        count, [&](const Index& i) { add(i, at(target, i + param(first))); }, {.name = take.operation}, where);
    take.run(indices, [&](const Index& i, const Int& before, const Int& k, const Int& after) {
      const Int slot = (before * param(take.from[1]) + k) * param(take.from[2]) + after - param(first);
      if_({slot >= constant(0) && slot < param(count), where}, [&] { add(slot, at(terms, i)); });
    });
    const ViewPtr rounded = sums.round(where);
    const auto store = [&](const Index& i) {
      const Term old = at(target, i + param(first));
      const Term sum = element(rounded, wide, {i}, where).as(type);
      element(result, type, {i + param(first)}, where).write(choose(sum == old, old, sum));  // which keeps a -0
    };
    launch(count, store, {.name = take.operation}, where);
  }
  return result;
}

/// The shape of `parts` joined along `axis`. Throws ShapeError if there are none, or if they do not join.
template <class Part>
Shape joined_shape(std::span<Part> parts, int64_t axis, Location where) {
  if (parts.empty()) fail<ShapeError>(where, "concatenate: expected at least one array");
  const Shape& first = shape_of(*parts[0]);
  const int along = resolve_axis("concatenate", axis, first.rank(), where);
  std::vector<int64_t> extents(first.begin(), first.end());
  int64_t length = 0;
  for (const Part& part : parts) {
    const Shape& shape = shape_of(*part);
    if (shape.rank() == first.rank()) extents[static_cast<size_t>(along)] = shape[along];
    if (!std::ranges::equal(shape, extents) || __builtin_add_overflow(length, shape[along], &length)) {
      fail<ShapeError>(where, "concatenate: {} and {} do not join along axis {}; all their other extents must be equal",
                       to_string(first), to_string(shape), axis);
    }
  }
  extents[static_cast<size_t>(along)] = length;
  return {extents, where};
}

ViewPtr joined_along(std::span<FormulaPtr> parts, int64_t axis, Location where) {
  const Shape shape = joined_shape(parts, axis, where);
  share_device("concatenate", parts, where);
  const int along = resolve_axis("concatenate", axis, shape.rank(), where);
  const Type type = parts[0]->type;
  const TrackedCall step({parts.begin(), parts.end()}, where);
  const ViewPtr joined = for_type(type, [&]<class T>(T) {
    const Array<T> result = empty<T>(shape, {device_of(*parts[0]), where});
    int64_t start = 0;
    for (const FormulaPtr& part : step.inputs()) {
      const int64_t stop = start + shape_of(*part)[along];
      result.slice(along, start, stop).assign(Expr<T>(part), where);
      start = stop;
    }
    return view_of(result);
  });
  return step.finish(joined, type, concatenation_rule(step.inputs(), along, where));
}

}  // namespace

ViewPtr take_axis(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where) {
  ArrayCall call("take", where, static_cast<uint64_t>(axis));
  call.add(*source);
  call.add(*Access::formula(indices));
  return call.make([&] { return taken(source, indices, axis, where); });
}

ViewPtr take_structs(const ViewPtr& source, LeafList leaves, const Expr<int64_t>& indices, int64_t axis,
                     Location where) {
  std::array operands{formula_of(leaf_view(*source, leaves[0], where), leaves[0].type), Access::formula(indices)};
  share_device("take", operands, where);
  const Take take("take", source->shape, indices.shape(), axis, where);
  const ViewPtr values = reshape(source, take.from, where);
  ViewPtr result = allocate(take.result, source->item_size, device_of(*source), where);
  take.run(Expr<int64_t>(operands[1]), [&](const Index& i, const Int& before, const Int& k, const Int& after) {
    const Handle value = element_place(values, {std::array{before.handle(), k.handle(), after.handle()}, false, where});
    assign_place(leaves, element_place(result, {{&i.handle(), 1}, true, where}), value);
  });
  return result;
}

ViewPtr scatter_add_axis(const FormulaPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values, int64_t axis,
                         Location where) {
  require_host("scatter_add", where);
  const profile::Span span(profile::Kind::call, "scatter_add", where);
  std::array operands{target, Access::formula(indices), values};
  share_device("scatter_add", operands, where);
  const Take take("scatter_add", target->shape, indices.shape(), axis, where);
  const TrackedCall step({operands[0], broadcast(operands[2], take.result, where), operands[1]}, where);
  const Expr<int64_t> positions(step.inputs()[2]);
  const auto add = is_floating(target->type) ? add_floats : add_integers;
  const ViewPtr sums = add(take, reshape(step.inputs()[0], take.from, where), positions, step.inputs()[1]);
  return step.finish(reshape(sums, take.shape, where), target->type, [=](const FormulaPtr& gradient, size_t input) {
    return input == 0 ? gradient : formula_of(take_axis(gradient, positions, axis, where), gradient->type);
  });
}

ViewPtr join_structs(std::span<const ViewPtr> parts, int64_t axis, Location where) {
  require_host("concatenate", where);
  const Shape shape = joined_shape(parts, axis, where);
  ViewPtr result = allocate(shape, parts[0]->item_size, device_of(*parts[0]), where);
  int64_t start = 0;
  for (const ViewPtr& part : parts) {
    require_one_device("concatenate", *result->device, *part->device, where);
    const int64_t stop = start + part->shape[axis];
    copy_elements(slice(*result, axis, start, stop, 1, where), part, where);
    start = stop;
  }
  return result;
}

ViewPtr join(std::span<FormulaPtr> parts, int64_t axis, Location where) {
  ArrayCall call("concatenate", where, static_cast<uint64_t>(axis));
  for (const FormulaPtr& part : parts) call.add(*part);
  return call.make([&] {
    std::vector<FormulaPtr> moved(parts.begin(), parts.end());
    return joined_along(moved, axis, where);
  });
}

}  // namespace isokern::detail
