// Run-length coding: `unique` finds the runs of sorted values, and `repeat` makes runs of given lengths.
#include <isokern/print.hpp>
#include <isokern/scan.hpp>
#include <isokern/sort.hpp>

#include "core/support/fail.hpp"
#include "kernels/selection/compact.hpp"

namespace isokern::detail {
namespace {

/// The lengths of runs that begin at `starts`, the last of which ends at `size`.
ViewPtr run_lengths(const Array<int64_t>& starts, const ViewPtr& count, int64_t size, Location where) {
  const Array<int64_t> lengths = empty_like(starts, where);
  const auto body = [&](const Index& i) {
    const Int runs = Array<int64_t>(count)[constant(0)];
    const Int next = starts[min(i + constant(1), param(starts.size() - 1))];
    lengths[i] = select(i < runs, select(i + constant(1) < runs, next, param(size)) - starts[i], constant(0));
  };
  launch(starts.shape(), body, {.name = "unique"}, where);
  return view_of(lengths);
}

Selection find_all_of_unique(const FormulaPtr& flat, const Shape& shape, const Sizing& sizing) {
  const Location where = sizing.where;
  // Adding 0 turns -0 into +0, so that the first of a run is the first in the input.
  const auto key = [](std::span<const Term> x) { return ir::is_float(x[0].type()) ? x[0] + 0 : x[0].read(); };
  const FormulaPtr counting = row_major_positions(flat->shape, where);
  const std::vector<ViewPtr> sorted = sort_pairs(mapped("unique", {as_constant(flat)}, key, where), counting, 0, where);
  const FormulaPtr heads = heads_of_runs(formula_of(sorted[0], flat->type), false, where);
  const Selection found = compact(heads, {formula_of(sorted[1], Type::i64), counting}, sizing);

  const Array<int64_t> order(sorted[1]);
  const Array<int64_t> runs = cumsum(Expr<bool>(heads), where);
  const Array<int64_t> inverse = empty<int64_t>(shape, {order.device(), where});
  launch(
      order.shape(), [&](const Index& i) { inverse[order[i]] = runs[i] - constant(1); }, {.name = "unique"}, where);
  return {{take_selected(flat, found, 0, sizing), found.arrays[0], view_of(inverse),
           run_lengths(found.array<int64_t>(1), found.count, shape.size(), where)},
          found.count};
}

}  // namespace

Selection find_unique(const FormulaPtr& values, UniqueParts parts, const Sizing& sizing) {
  const Location where = sizing.where;
  require_sizing(sizing);
  const profile::Span span(profile::Kind::call, "unique", where);
  const UseMath exact(Math::exact);
  const int64_t size = values->shape.size();
  const FormulaPtr flat = reshape(values, size, where);
  if (parts == UniqueParts::all) return find_all_of_unique(flat, values->shape, sizing);

  const FormulaPtr sorted = formula_of(sort_axis(flat, 0, false, where), flat->type);
  const FormulaPtr heads = heads_of_runs(sorted, parts == UniqueParts::none, where);
  if (parts != UniqueParts::counts) return compact(heads, {sorted}, sizing);
  Selection found = compact(heads, {sorted, row_major_positions(size, where)}, sizing);
  found.arrays[1] = run_lengths(found.array<int64_t>(1), found.count, size, where);
  return found;
}

Selection repeat_by_counts(const FormulaPtr& values, const Expr<int64_t>& counts, int64_t axis, const Sizing& sizing) {
  const Location where = sizing.where;
  require_sizing(sizing);
  const profile::Span span(profile::Kind::call, "repeat", where);
  const int along = resolve_axis("repeat", axis, values->shape.rank(), where);
  const int64_t length = values->shape[along];
  if (counts.rank() > 1 || (counts.size() != 1 && counts.size() != length)) {
    fail<ShapeError>(where, "repeat: expected 1 or {} counts for axis {} of {}, got {}", length, axis,
                     to_string(values->shape), to_string(counts.shape()));
  }
  std::array operands{values, Access::formula(counts.broadcast_to(length, where))};
  share_device("repeat", operands, where);
  const Device device = device_of(*operands[0]);

  const Array<int64_t> checked = empty<int64_t>(length, {device, where});
  const auto check_count = [&](const Index& i) {
    const Int count = as_int(value_at(*operands[1], {i}, where));
    const int64_t most = INT64_MAX / 2 / std::max<int64_t>(length, 1);
    checked[i] = clamp(count, constant(0), param(most));
    check({(count >= constant(0)) & (count <= param(most)), where}, "repeat: counts[{}] is {}; expected 0 to {}", i,
          count, most);
  };
  launch(length, check_count, {.name = "repeat"}, where);
  const Array<int64_t> ends = cumsum(checked, where);
  const Array<int64_t> total = length > 0 ? ends.at(0, -1).copy(where) : zeros<int64_t>({}, {device, where});
  const int64_t size = sizing.room ? sizing.room->size : total.item(where);

  const Array<int64_t> places(
      search_sorted(formula_in(ends, where), row_major_positions(size, where), Side::right, where));
  if (sizing.room) {
    const auto clear = [&](const Index& i) {
      if_(i < param(size), [&] { places[i] = select(places[i] < param(length), places[i], constant(0)); });
      check_room(total[constant(0)], sizing);
    };
    launch(std::max<int64_t>(size, 1), clear, {.name = "repeat"}, where);
  }
  return {{take_selected(operands[0], {{view_of(places)}, view_of(total)}, along, sizing)}, view_of(total)};
}

}  // namespace isokern::detail
