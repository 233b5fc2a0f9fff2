// Segments from offsets or from runs of keys, and their sums with gradients.
#include <isokern/print.hpp>
#include <isokern/segments.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/selection/compact.hpp"
#include "kernels/selection/segment_sums.hpp"

namespace isokern::detail {
namespace {

/// A copy of the offsets with which no kernel can stray, and whose readers fail if they were wrong.
Array<int64_t> checked_offsets(const char* operation, const FormulaPtr& given, int64_t length, Location where) {
  Array<int64_t> offsets = empty<int64_t>(given->shape, {device_of(*given), where});
  const auto body = [&](const Index& i) {
    const Int offset = as_int(value_at(*given, {i}, where));
    const Int before = as_int(value_at(*given, {max(i - constant(1), constant(0))}, where));
    offsets[i] = clamp(offset, constant(0), param(length));
    check({(offset >= constant(0)) & (offset <= param(length)), where},
          "{}: offsets[{}] is {}, which is out of range for {} values", operation, i, offset, length);
    check({before <= offset, where}, "{}: the offsets must not fall, but offsets[{}] is {}, after {}", operation, i,
          offset, before);
  };
  launch(offsets.shape(), body, {.name = operation}, where);
  return offsets;
}

/// A formula of rank 1, with further axes of extent 1 up to `rank`.
FormulaPtr as_column(const FormulaPtr& line, int rank, Location where) {
  std::vector<int64_t> extents(static_cast<size_t>(rank), 1);
  extents[0] = line->shape.size();
  return reshape(line, extents, where);
}

/// The slices of `source` at `places` where `is_used` holds, and else the scalar `otherwise`.
FormulaPtr taken_where(const FormulaPtr& source, const Expr<int64_t>& places, const Expr<bool>& is_used,
                       const FormulaPtr& otherwise, Location where) {
  const Shape shape = with_extent(source->shape, 0, places.size(), where);
  const auto pick = [](std::span<const Term> x) { return choose(x[0], x[1], x[2]); };
  const FormulaPtr taken =
      source->shape[0] == 0
          ? broadcast(otherwise, shape, where)
          : formula_of(take_axis(source, select(is_used, places, constant(0), where), 0, where), source->type);
  return mapped("segments", {as_column(Access::formula(is_used), shape.rank(), where), taken, otherwise}, pick, where);
}

}  // namespace

Segments Segments::at_offsets(const char* operation, const Expr<int64_t>& offsets, const FormulaPtr& values,
                              Location where) {
  require_host(operation, where);
  resolve_axis(operation, 0, values->shape.rank(), where);
  if (offsets.rank() != 1 || offsets.size() == 0) {
    fail<ShapeError>(where, "{}: expected offsets of rank 1, with one more than there are segments, got {}", operation,
                     to_string(offsets.shape()));
  }
  std::array operands{values, Access::formula(offsets)};
  share_device(operation, operands, where);
  ArrayCall call(operation, where, static_cast<uint64_t>(values->shape[0]));
  call.add(*operands[1]);
  Segments segments(operation, where, values->shape);
  segments.offsets_ = formula_of(
      call.make([&] { return view_of(checked_offsets(operation, operands[1], values->shape[0], where)); }), Type::i64);
  return segments;
}

Segments Segments::of_keys(const char* operation, const FormulaPtr& keys, const FormulaPtr& values, Location where) {
  require_host(operation, where);
  if (keys->shape.rank() != 1)
    fail<ShapeError>(where, "{}: expected keys of rank 1, got {}", operation, to_string(keys->shape));
  require_value_for_each_key(operation, keys->shape, values->shape, false, where);
  std::array operands{values, keys};
  share_device(operation, operands, where);
  Segments segments(operation, where, values->shape);
  segments.keys_ = operands[1];
  return segments;
}

Expr<bool> Segments::heads() const {
  if (keys_ != nullptr) return Expr<bool>(as_column(heads_of_runs(keys_, false, where), shape_.rank(), where));
  const Array<bool> flags = zeros<bool>(shape_[0] + 1, {device_of(*offsets_), where});
  const int64_t last = offsets_->shape.size() - 1;
  const auto mark = [&](const Index& i) {
    const Int offset = as_int(value_at(*offsets_, {i}, where));
    const Int next = as_int(value_at(*offsets_, {min(i + constant(1), param(last))}, where));
    if_((offset != next) | (i == param(last)), [&] { flags[offset] = constant(true); });
  };
  launch(offsets_->shape, mark, {.name = operation}, where);
  return Expr<bool>(as_column(formula_in(flags.slice(0, 0, shape_[0]), where), shape_.rank(), where));
}

Selection Segments::find_runs(std::optional<AtMost> room) {
  const int64_t length = shape_[0];
  Selection runs = compact(heads_of_runs(keys_, false, where), {keys_, row_major_positions(length, where)},
                           {operation, where, room});
  const Array<int64_t> starts = runs.array<int64_t>(1);
  const Array<int64_t> offsets = empty<int64_t>(starts.size() + 1, {starts.device(), where});
  const auto close = [&](const Index& i) {
    offsets[i] = param(length);
    if_(i < min(Array<int64_t>(runs.count)[constant(0)], param(starts.size())), [&] { offsets[i] = starts[i]; });
  };
  launch(offsets.shape(), close, {.name = operation}, where);
  offsets_ = formula_in(offsets, where);
  return runs;
}

ViewPtr Segments::sums(const FormulaPtr& values) const {
  ArrayCall call(operation, where, UINT64_MAX);
  call.add(*values);
  call.add(*offsets_);
  return call.make([&] {
    const TrackedCall step({moved_to(*offsets_->device, values, where)}, where);
    const int64_t length = shape_[0];
    const int64_t count = offsets_->shape.size() - 1;
    const int64_t columns = extent_of(shape_, 1, shape_.rank());
    const FormulaPtr terms = reshape(step.inputs()[0], {length, columns}, where);
    const auto add = [&](const Term& sum, const Int& /*segment*/, const Int& k, const Int& column) {
      return length > 0 ? sum + value_at(*terms, {k, column}, where) : sum;
    };
    const ViewPtr result = SegmentSums(as_array(offsets_, where), Type::i64, length, false, where)
                               .run(operation, values->type, columns, add, where);
    const auto rule = [offsets = offsets_, length, count, at = where](const FormulaPtr& gradient, size_t /*input*/) {
      const Expr<int64_t> segment(segment_of_each(offsets, length, at));
      return taken_where(gradient, segment, (segment >= constant(0)) & (segment < count),
                         scalar_zero(gradient->type, at), at);
    };
    return step.finish(reshape(result, with_extent(shape_, 0, count, where), where), values->type, rule);
  });
}

ViewPtr Segments::lasts(const FormulaPtr& scanned, const FormulaPtr& otherwise) const {
  const Expr<int64_t> offsets(offsets_);
  const Expr<int64_t> ends = offsets.slice(0, 1, offsets.size());
  return evaluate(taken_where(scanned, ends - constant(1), ends > offsets.slice(0, 0, -1), otherwise, where), where);
}

ViewPtr sum_within(const Expr<bool>& heads, const FormulaPtr& values, const char* operation, Location where) {
  const TrackedCall step({values, Access::formula(heads)}, where);
  const auto join = [](std::span<const Handle> left, std::span<const Handle> right) {
    const Term begins(right[0]);
    const Term value(right[1]);
    return Handles{(Term(left[0]) | begins).handle(), choose(begins, value, Term(left[1]) + value).handle()};
  };
  const std::array members{step.inputs()[1], step.inputs()[0]};
  const ViewPtr sums =
      scan_axis(zipped(operation, members, where), {join, Op::function, false}, {operation, 0, where})[1];
  return step.finish(sums, values->type, [=, flags = members[0]](const FormulaPtr& gradient, size_t /*input*/) {
    const auto flipped = [&](const FormulaPtr& x) {
      return rearrange(x, [&](const View& view) { return flip(view, 0, where); });
    };
    // In reverse, a segment begins just before each head.
    const int64_t length = flags->shape.size();
    const auto begins = [&](const Index& i) {
      return value_at(*flags, {min(param(length) - i, param(length - 1))}, where);
    };
    const Expr<bool> tails(generated("grad", flags->shape, begins, where));
    return flipped(formula_of(sum_within(tails, flipped(gradient), "grad", where), gradient->type));
  });
}

}  // namespace isokern::detail
