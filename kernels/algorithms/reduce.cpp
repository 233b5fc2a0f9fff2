// A reduction over any axes: it arranges the input as (outer, length, inner), and adds passes until one result is left
// along the middle.
#include "kernels/algorithms/reduce.hpp"

#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/mailbox.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t min_reordered = 1 << 13;
constexpr int64_t min_reordered_on_gpu = 1 << 17;

Partials later_pass(LaunchList& launches, Sources partials, const Reducer& reducer, Tiling tiling, Location where) {
  return add_reduce_pass(launches, std::move(partials), reducer, false, tiling, {.name = "reduce"}, where);
}

/// Finishes in a launch of its own. The general tiling needs that, since its passes cannot depend on which is the last.
MemberArrays finish_apart(LaunchList& launches, const Sources& partials, const Reducer& reducer, Location where) {
  const Shape& shape = partials[0]->shape;
  MemberArrays result = MemberArrays::on_device({&reducer.result_type, 1}, shape, device_of(*partials[0]), where);
  const auto body = [&](const Index& i) {
    Members members;
    for (const FormulaPtr& source : partials) read_element(*source, {i}, where, members);
    result.at({i})[0].write(reducer.finish(members));
  };
  launches.launch(shape.size(), body, {.name = "reduce_finish"}, where);
  return result;
}

/// The permutation of a reduction's axes into (outer, reduced, inner). The kept axes that have a smaller stride than
/// any reduced one come last, so that reads run along them. Each of the three is in the order of memory, as far as that
/// changes no bits, and is worth a copy of the result.
struct Arrangement {
  Arrangement(const Reduction& reduction, const std::vector<int64_t>& strides, const Reducer& reducer,
              const Device& device) {
    const bool may_copy = !deals_with_bundles(device);
    // A GPU reads a small input in any order in less time than it takes to launch a copy.
    const bool keeps_order = may_copy && is_gpu(device) && reduction.input.size() < min_reordered_on_gpu;
    const auto distance = [&](int64_t axis) {
      const int64_t stride = std::abs(strides[static_cast<size_t>(axis)]);
      return stride == 0 || reduction.input[axis] == 1 ? INT64_MAX : stride;
    };
    int64_t closest = INT64_MAX;
    for (const int64_t axis : reduction.reduced) closest = std::min(closest, distance(axis));
    std::vector<int64_t> inner;
    for (int axis = 0; axis < reduction.input.rank(); ++axis) {
      if (std::ranges::binary_search(reduction.reduced, axis)) continue;
      const bool is_inner =
          keeps_order ? !reduction.reduced.empty() && axis > reduction.reduced.back() : distance(axis) < closest;
      (is_inner ? inner : order).push_back(axis);
      (is_inner ? inner_count : outer_count) *= reduction.input[axis];
    }
    std::vector<int64_t> reduced = reduction.reduced;
    const auto as_in_memory = [&](std::vector<int64_t>& axes) {
      std::ranges::stable_sort(axes, std::greater(), distance);
    };
    if (!reducer.start && reducer.combiner.is_order_free()) as_in_memory(reduced);
    if (may_copy && !keeps_order && reduction.input.size() >= min_reordered) as_in_memory(order), as_in_memory(inner);
    order.insert(order.end(), reduced.begin(), reduced.end());
    order.insert(order.end(), inner.begin(), inner.end());
    back.resize(order.size());
    for (size_t k = 0; k < order.size(); ++k) {
      back[static_cast<size_t>(order[k])] = static_cast<int64_t>(k);
      kept.push_back(reduction.kept[order[k]]);
    }
  }

  std::vector<int64_t> order;
  std::vector<int64_t> back;  // the inverse of `order`
  std::vector<int64_t> kept;  // the result's extents, permuted by `order`
  int64_t outer_count = 1;
  int64_t inner_count = 1;
};

/// A view that a reshape has left to be read by row-major position, or null.
const View* find_gapped_view(const Formula& formula) {
  const View* found = nullptr;
  visit_nodes(formula, [&](const Formula& node, bool in_place) {
    if (in_place && node.kind == Formula::Kind::gather && !node.operands.empty() && node.source->view != nullptr)
      found = node.source->view.get();
  });
  return found;
}

/// Reshapes by way of a view in which one axis of `lines` is cut into pieces of `each`; null if there is no such view.
FormulaPtr split_lines(const FormulaPtr& input, const Shape& lines, int axis, int64_t each, Location where) {
  // A formula inside a function keeps its host numbers, so the call would be traced each time.
  constexpr int64_t min_traced_size = 1 << 20;
  bool has_numbers = false;
  visit_nodes(*input, [&](const Formula& node, bool /*in_place*/) {
    has_numbers = has_numbers || (node.fragment != nullptr && !node.fragment->recording.scalars.empty());
  });
  if (has_numbers && lines.size() < min_traced_size) return nullptr;
  std::vector<int64_t> extents(lines.begin(), lines.end());
  extents[size_t(axis)] /= each;
  extents.insert(extents.begin() + axis + 1, each);
  const FormulaPtr parts = reshape(input, extents, where);
  if (find_gapped_view(*parts) != nullptr || member_types(*input).size() > 1) return nullptr;
  const auto element = [&](const Index& i) {
    // Along a row, this shows the compiler that the items of a vector are in one piece.
    const int unit = axis == 1 ? max_step : 1;
    const Int piece = i[axis] / constant(unit) / param(each / unit);
    const Int within = i[axis] - piece * param(each);
    return value_at(*parts, axis == 0 ? std::array{piece, within, i[1], i[2]} : std::array{i[0], piece, within, i[2]},
                    where);
  };
  return moved_to(*input->device, generated("reshape", lines, element, where), where);
}

/// The number of runs to cut each line of `length` values into, so that `cpu` reads a view with gaps in place. It is 1
/// unless the order of the values changes no bit.
int64_t count_runs(const Formula& input, int64_t length, const Reducer& reducer) {
  constexpr int64_t min_run = 32;
  const Device device = device_of(input);
  if (input.kind != Formula::Kind::array || input.view->flat.size() != 2 || reducer.start ||
      !reducer.combiner.is_order_free() || !is_cpu_backend(device) || deals_with_bundles(device))
    return 1;
  const int64_t run = input.view->flat[1].extent;
  return run >= min_run && length % run == 0 ? length / run : 1;
}

}  // namespace

FormulaPtr as_lines(const FormulaPtr& input, const Shape& lines, Location where) {
  FormulaPtr reshaped = reshape(input, lines, where);
  const Device device = device_of(*input);
  if (!is_cpu_backend(device) || deals_with_bundles(device)) return reshaped;
  const View* const gapped = find_gapped_view(*reshaped);
  if (gapped == nullptr) return reshaped;
  // If the only gaps lie between lines, or between the vectors of a row, a whole vector takes one division.
  const int64_t slabs = gapped->flat[0].extent;
  const int64_t run = gapped->flat.back().extent;
  FormulaPtr split;
  if (lines[0] % slabs == 0 && lines[1] * lines[2] >= 32) split = split_lines(input, lines, 0, lines[0] / slabs, where);
  if (split == nullptr && lines[2] == 1 && lines[1] % run == 0 && run % max_step == 0)
    split = split_lines(input, lines, 1, run, where);
  if (split != nullptr) return split;
  // Long runs are read as vectors, in place. Short ones are gathered, which is slow even beside a copy in memory.
  const bool has_long_runs = run >= 128 && gapped->flat.back().stride == 1;
  const bool copies = input->kind == Formula::Kind::array && lines.size() <= (has_long_runs ? 1 << 22 : 1 << 26);
  return copies ? reshape(formula_of(compute(*input, where), input->type), lines, where) : reshaped;
}

ViewPtr add_pairwise(LaunchList& launches, const ViewPtr& parts, Type type, Tiling tiling, Location where) {
  ViewPtr sums = parts;
  const Reducer add{.combiner = Combiner::of(type, Op::add), .may_hand_over = false};
  while (sums->shape[1] > 1)
    sums = later_pass(launches, {formula_of(sums, type)}, add, tiling, where).arrays.views()[0];
  return sums;
}

void add_reduction(ArrayCall& call, const Formula& input, const Reduction& reduction) {
  call.add(input);
  call.add(reduction.options);
  call.add(reduction.result);
  uint64_t axes = 0;
  for (const int64_t axis : reduction.reduced) axes |= uint64_t{1} << axis;
  call.add_word(axes);
  if (!call.is_repeatable() || !can_groups_wait(device_of(input))) return;
  const ViewPtr scratch = at_line(reduction.where, "allocate", [&] { return scratch_of_queue(*input.device); });
  call.add_word(scratch != nullptr ? 1 : 0);
  if (scratch != nullptr) call.add(scratch, true);
}

std::vector<ViewPtr> reduce_members(const FormulaPtr& input, const Reduction& reduction, const Reducer& reducer,
                                    std::optional<Tiling> tiling) {
  const Location where = reduction.where;
  const Device device = device_of(*input);
  if (reduction.result.size() == 0) {
    const std::span<const Type> types = reducer.finish ? std::span(&reducer.result_type, 1) : reducer.combiner.types;
    return MemberArrays::on_device(types, reduction.result, device, where).views();
  }
  const UseMath math(reduction.options.math);  // for all passes
  const Arrangement axes(reduction, main_strides(*input), reducer, device);
  const bool is_permuted = !std::ranges::is_sorted(axes.order);
  const auto arranged = [&](const View& view) { return permute(view, axes.order, where); };
  const FormulaPtr ordered = is_permuted ? rearrange(input, arranged) : input;
  const int64_t runs = axes.inner_count == 1 && !tiling ? count_runs(*ordered, reduction.count, reducer) : 1;
  const FormulaPtr lines =
      as_lines(ordered, {axes.outer_count * runs, reduction.count / runs, axes.inner_count}, where);
  const std::vector<ViewPtr> totals = LaunchList::run(device, tiling, [&](LaunchList& launches) {
    Partials latest = launches.with_best_tiling([&](LaunchList& list, Tiling chosen) {
      if (chosen == Tiling::fitted && suits_lines(lines, reducer))
        return add_line_reduction(list, *lines, reducer, reduction.options, where);
      Partials first = add_reduce_pass(list, {lines}, reducer, true, chosen, reduction.options, where);
      if (list.is_for_bundle()) later_pass(list, first.arrays.formulas(), reducer, chosen, where);
      if (list.is_for_bundle() && reducer.finish) finish_apart(list, first.arrays.formulas(), reducer, where);
      return first;
    });
    const auto add_pass = [&](LaunchList& list, Tiling chosen) {
      return later_pass(list, latest.arrays.formulas(), reducer, chosen, where);
    };
    if (runs > 1)
      latest.arrays = latest.arrays.reshaped({axes.outer_count, latest.arrays.views()[0]->shape[1] * runs, 1});
    while (latest.arrays.views()[0]->shape[1] > 1) latest = launches.with_best_tiling(add_pass);
    return reducer.finish && !latest.is_finished
               ? finish_apart(launches, latest.arrays.formulas(), reducer, where).views()
               : latest.arrays.views();
  });

  return several(static_cast<int>(totals.size()), [&](int k) {
    ViewPtr result = totals[size_t(k)];
    if (is_permuted) result = permute(*reshape(result, axes.kept, where), axes.back, where);
    return reshape(result->contiguous() ? result : duplicate(result, where), reduction.result, where);
  });
}

std::vector<ViewPtr> reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine) {
  if (!combine.is_built_in) refuse_tracked(*input, "reduce with a function of your own", reduction.where);
  ArrayCall call(reduction.operation, reduction.where);
  add_reduction(call, *input, reduction);
  add_combiner(call, *input, combine);
  return call.make_all([&] {
    const TrackedCall step({input}, reduction.where);
    const FormulaPtr& plain = step.inputs()[0];
    std::vector<ViewPtr> results = reduce_members(plain, reduction, {Combiner::of(member_types(*plain), combine)});
    if (is_tracked(*input))
      results[0] = step.finish(results[0], input->type, reduction_rule(combine.op, plain, results[0], reduction));
    return results;
  });
}

}  // namespace isokern::detail
