#include "kernels/algorithms/row_chain.hpp"

#include "core/expr/tracking.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/mailbox.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// A launch for each stage, and one for the output. Each has its gradient.
ViewPtr run_stage_by_stage(const RowChain& chain, const FormulaPtr& input, int axis, Location where) {
  const Type type = widened(input->type);
  const Reduction reduction(chain.operation, input->shape, axis, keepdims, where);
  std::vector<FormulaPtr> known{converted(input, type, where)};
  for (const RowChain::Stage& stage : chain.stages) {
    const FormulaPtr values = stage.value ? mapped(chain.operation, known, stage.value, where) : known[0];
    const Op op = stage.reduction;
    const auto combine = [&](std::span<const Handle> a, std::span<const Handle> b) {
      return Handles{call(op, Term(a[0]), Term(b[0])).handle()};
    };
    const FormulaPtr result =
        formula_of(reduce_axes(op == Op::max ? as_constant(values) : values, reduction, {combine, op, true})[0], type);
    const auto finish = [&](MemberSpan total) { return stage.finish(total[0]); };
    const FormulaPtr finished = stage.finish ? mapped(chain.operation, {result}, finish, where) : result;
    // An expression is computed again for each element, which only a small input does not notice.
    known.push_back(stage.finish && input->shape.size() > 1 << 12 ? evaluated(finished, where) : finished);
  }
  if (chain.is_reduction) known.erase(known.begin());
  for (const FormulaPtr& weight : chain.weights) known.push_back(converted(weight, type, where));
  return evaluate(converted(mapped(chain.operation, known, chain.output, where), input->type, where), where);
}

/// Each item holds the values of its row that a reduction folds into one, so the items of a row are the leaves of the
/// reduction's tree.
class ResidentRows {
 public:
  ResidentRows(const RowChain& chain, const FormulaPtr& input, Location where)
      : chain_(chain),
        type_(widened(input->type)),
        where_(where),
        length_(input->shape[-1]),
        rows_(reshape(input, {input->shape.size() / length_, length_}, where)),
        step_(length_ <= max_fold ? 1 : max_step),
        fold_(length_ <= max_fold ? int(length_) : power_for(divide_up(length_, step_), 2, max_fold)),
        width_(length_ <= max_step * max_fold ? step_
                                              : divide_up(length_, ir::max_subgroup * max_fold) * ir::max_subgroup) {}

  /// Whether a group holds a row.
  [[nodiscard]] bool fits() const {
    return width_ * ir::bytes(type_) <= 4 * items_for(device_of(*rows_), max_group_size);
  }

  [[nodiscard]] ViewPtr add_to(LaunchList& launches) const {
    const Shape shape{rows_->shape[0], chain_.is_reduction ? 1 : length_};
    const MemberArrays result = MemberArrays::on_device({&rows_->type, 1}, shape, device_of(*rows_), where_);
    const int64_t together = width_ > ir::max_subgroup ? 1 : 128 / width_;
    launches.launch_groups(
        divide_up(rows_->shape[0], together), {together, width_}, [&](const Group& g) { item(g, result.unchecked()); },
        {.name = chain_.operation}, where_);
    return result.views()[0];
  }

 private:
  void item(const Group& g, const MemberArrays& result) const {
    const Int row = g.index() * constant(g.shape()[0]) + g.local()[0];
    const Int last_row = param(rows_->shape[0] - 1);
    const Int length = param(length_);
    const Int first = g.local()[1] / constant(step_) * constant(step_ * max_fold) + g.local()[1] % constant(step_);
    const bool is_ragged = length_ != width_ * fold_;
    const auto position = [&](int k) { return first + constant(k * step_); };
    const auto exists = [&](int k) { return is_ragged ? position(k) < length : Val<bool>(constant(true)); };
    // Rows and values past the end repeat the last.
    const auto clamped = [&](int k) { return is_ragged ? min(position(k), length - constant(1)) : position(k); };
    const auto read = [&](const Formula& source, std::initializer_list<Int> at) {
      Members value;
      read_element(source, at, where_, value, true);
      return value[0].read().widened();
    };
    const Members own = several(fold_, [&](int k) { return read(*rows_, {min(row, last_row), clamped(k)}); });

    Members known{own[0]};
    for (const RowChain::Stage& stage : chain_.stages) {
      // A repeated value changes no maximum, and -0 no sum.
      const Members values = several(fold_, [&](int k) {
        known[0] = own[size_t(k)];
        const Term value = stage.value ? stage.value(known) : known[0];
        return stage.reduction == Op::add ? choose(Term(exists(k)), value, -0.0) : value;
      });
      const Term total = reduced(g, stage.reduction, values);
      known.push_back(stage.finish ? stage.finish(total) : total);
    }
    if (chain_.is_reduction) {
      return if_((row <= last_row) & (g.local()[1] == constant(0)),
                 [&] { result.store({row}, std::array{chain_.output(MemberSpan(known).subspan(1)).as(rows_->type)}); });
    }
    const Members outputs = several(fold_, [&](int k) {
      Members operands = known;
      operands[0] = own[size_t(k)];
      for (const FormulaPtr& weight : chain_.weights) operands.push_back(read(*weight, {clamped(k)}));
      return chain_.output(operands).as(rows_->type);
    });
    if (has_odd_rows()) return store_together(g, outputs, result);
    if_(row <= last_row, [&] {
      for (int k = 0; k < fold_; ++k) {
        const auto store = [&] { result.store({row, position(k)}, {&outputs[size_t(k)], 1}); };
        is_ragged ? if_(exists(k), store) : store();
      }
    });
  }

  /// Whether an item has a whole row, and its stores would each write a part of another sector.
  [[nodiscard]] bool has_odd_rows() const {
    const int64_t bytes = length_ * ir::bytes(rows_->type);
    return width_ == 1 && bytes > ir::wide_bytes && bytes % ir::wide_bytes != 0;
  }

  /// Stores the rows of all items by way of shared memory, so that neighbouring items write neighbouring elements.
  void store_together(const Group& g, const Members& outputs, const MemberArrays& result) const {
    const int count = g.size() * fold_;
    const MemberArrays staged = MemberArrays::declared(Op::shared, {&rows_->type, 1}, count, where_).unchecked();
    for (int k = 0; k < fold_; ++k) staged.store({g.local() * constant(fold_) + constant(k)}, {&outputs[size_t(k)], 1});
    g.barrier();
    for (int first = 0; first < count; first += g.size()) {
      const Int slot = g.local() + constant(first);
      const Int position = g.index() * constant(count) + slot;
      if_(position < param(rows_->shape.size()), [&] { result.store({position}, staged.load({slot})); });
    }
  }

  /// Combines the item's values pairwise, and then the results of all items of the row.
  [[nodiscard]] Term reduced(const Group& g, Op op, Members values) const {
    for (size_t distance = 1; distance < values.size(); distance *= 2) {
      for (size_t k = 0; k + distance < values.size(); k += 2 * distance)
        values[k] = call(op, values[k], values[k + distance]);
    }
    const int width = width_ > ir::max_subgroup ? whole_group : int(width_);
    return width == 1 ? values[0] : reduce_among_items(g, width, op, values[0], where_);
  }

  const RowChain& chain_;
  Type type_;
  Location where_;
  int64_t length_;
  FormulaPtr rows_;
  int step_;
  int fold_;       // the values of one item
  int64_t width_;  // the items of one row
};

}  // namespace

ViewPtr run_row_chain(const RowChain& chain, const FormulaPtr& input, int axis, Location where) {
  const Device device = device_of(*input);
  if (input->shape[axis] == 0) return evaluate(input, where);
  // A result with no rows still depends on the weights, for the sake of gradients.
  if (input->shape.size() == 0) return run_stage_by_stage(chain, input, axis, where);
  std::vector<FormulaPtr> operands = chain.weights;
  operands.push_back(input);
  // A small input is worth one launch even if its rows are not neighbours in memory.
  const bool reads_well = std::abs(main_strides(*input).back()) <= 2 || input->shape.size() <= 1 << 20;
  if (can_groups_wait(device) && axis + 1 == input->shape.rank() && reads_well && !deals_with_bundles(device) &&
      gradient_tape_of(operands, where) == nullptr && !may_fail(operands) && !is_heavy({input})) {
    if (const ResidentRows rows(chain, input, where); rows.fits()) {
      const auto add = [&](LaunchList& launches) { return rows.add_to(launches); };
      return reshape(LaunchList::run(device, std::nullopt, add),
                     chain.is_reduction ? with_extent(input->shape, axis, 1, where) : input->shape, where);
    }
  }
  return run_stage_by_stage(chain, input, axis, where);
}

}  // namespace isokern::detail
