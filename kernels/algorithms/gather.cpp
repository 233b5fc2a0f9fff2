// The kernels of `take` and `concatenate`.
#include <isokern/print.hpp>

#include "core/expr/formula.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/algorithms.hpp"

namespace isokern::detail {
namespace {

ViewPtr taken(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where) {
  std::array operands{source, Access::formula(indices)};
  share_device("take", operands, where);
  refuse_tracked(*source, "take", where);
  const FormulaPtr& input = operands[0];
  const Shape& shape = shape_of(*input);
  const int along = resolve_axis("take", axis, shape.rank(), where);
  std::vector<int64_t> extents(shape.begin(), shape.begin() + along);
  extents.insert(extents.end(), indices.shape().begin(), indices.shape().end());
  extents.insert(extents.end(), shape.begin() + along + 1, shape.end());
  const Shape from = around(shape, along);

  return for_type(input->type, [&]<class T>(T) {
    const Expr<T> values = Expr<T>(input).reshape(from);
    const Array<T> result = empty<T>({extents, where}, {values.device(), where});
    const Expr<int64_t> positions(operands[1]);
    // A CPU's vector spans several short rows of the result only if the launch has one axis.
    const int64_t row = indices.size() * from[2];
    const bool is_flat = row < 16 && is_cpu_backend(values.device()) && !deals_with_bundles(values.device());
    const auto body = [&](const Index& i) {
      const auto at = is_flat ? std::array{i / row, i % row / from[2], i % from[2]} : std::array{i[0], i[1], i[2]};
      const Int k = positions[{at[1], where}];
      const auto length = param(from[1]);
      check({k >= -length && k < length, where}, "take: index {} is out of range for axis {} of {}", k, along,
            to_string(shape));
      result[i] = values({at[0], where}, select(k < constant(0), k + length, k), at[2]);
    };
    launch(is_flat ? Shape(result.size()) : Shape{from[0], indices.size(), from[2]}, body, {.name = "take"}, where);
    return view_of(result);
  });
}

ViewPtr joined_along(std::span<FormulaPtr> parts, int64_t axis, Location where) {
  if (parts.empty()) fail<ShapeError>(where, "concatenate: expected at least one array");
  share_device("concatenate", parts, where);
  const Shape& first = shape_of(*parts[0]);
  const int along = resolve_axis("concatenate", axis, first.rank(), where);
  std::vector<int64_t> extents(first.begin(), first.end());
  int64_t length = 0;
  for (const FormulaPtr& part : parts) {
    const Shape& shape = shape_of(*part);
    if (shape.rank() == first.rank()) extents[static_cast<size_t>(along)] = shape[along];
    if (!std::ranges::equal(shape, extents) || __builtin_add_overflow(length, shape[along], &length)) {
      fail<ShapeError>(where, "concatenate: {} and {} do not join along axis {}; all their other extents must be equal",
                       to_string(first), to_string(shape), axis);
    }
  }
  extents[static_cast<size_t>(along)] = length;
  const Type type = parts[0]->type;
  const TrackedCall step({parts.begin(), parts.end()}, where);
  const ViewPtr joined = for_type(type, [&]<class T>(T) {
    const Array<T> result = empty<T>({extents, where}, {device_of(*parts[0]), where});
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

ViewPtr join(std::span<FormulaPtr> parts, int64_t axis, Location where) {
  ArrayCall call("concatenate", where, static_cast<uint64_t>(axis));
  for (const FormulaPtr& part : parts) call.add(*part);
  return call.make([&] {
    std::vector<FormulaPtr> moved(parts.begin(), parts.end());
    return joined_along(moved, axis, where);
  });
}

}  // namespace isokern::detail
