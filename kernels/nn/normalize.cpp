// softmax, log_softmax, logsumexp and layer_norm, as row chains.
#include <cmath>
#include <isokern/normalize.hpp>

#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/row_chain.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// An element less the greatest of its line, which is 0 for +infinity.
Term below_greatest(MemberSpan known) { return choose(known[0] == HUGE_VAL, 0, known[0] - known[1]); }
Term softmax_weight(MemberSpan known) { return call(Op::exp, below_greatest(known)); }
Term logarithm_of(const Term& sum) { return call(Op::log, sum); }

}  // namespace

ViewPtr softmax_along(const FormulaPtr& x, int64_t axis, bool is_logarithm, Location where) {
  const char* const operation = is_logarithm ? "log_softmax" : "softmax";
  require_host(operation, where);
  const int along = resolve_axis(operation, axis, x->shape.rank(), where);
  ArrayCall softmax(operation, where);
  add_reduction(softmax, *x, {operation, x->shape, along, keepdims, where});
  return softmax.make([&] {
    const auto finish = [&](const Term& sum) { return is_logarithm ? logarithm_of(sum) : 1 / sum; };
    const auto share = [&](MemberSpan known) {
      return is_logarithm ? below_greatest(known) - known[2] : softmax_weight(known) * known[2];
    };
    return run_row_chain({operation, {{Op::max}, {Op::add, softmax_weight, finish}}, {}, share}, x, along, where);
  });
}

ViewPtr log_sum_exp(const FormulaPtr& x, const Reduction& reduction) {
  const Location where = reduction.where;
  require_host("logsumexp", where);
  ArrayCall sum("logsumexp", where);
  add_reduction(sum, *x, reduction);
  return sum.make([&] {
    if (x->shape.size() == 0) {
      const auto nothing = [&](const Index& /*i*/) { return Term::of(x->type, -HUGE_VAL); };
      return evaluate(
          moved_to(*as_constant(x)->device, generated("logsumexp", reduction.result, nothing, where), where), where);
    }
    const std::vector<int64_t>& axes = reduction.reduced;
    FormulaPtr lines = x;
    if (axes.size() != 1) {
      std::vector<int64_t> order = several(x->shape.rank(), [](int axis) { return int64_t{axis}; });
      std::ranges::stable_partition(order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
      lines = reshape(permuted(x, order, where), {reduction.result.size(), reduction.count}, where);
    }
    const auto total = [](MemberSpan known) { return choose(known[0] == -HUGE_VAL, known[0], known[0] + known[1]); };
    const RowChain chain{"logsumexp", {{Op::max}, {Op::add, softmax_weight, logarithm_of}}, {}, total, true};
    return reshape(run_row_chain(chain, lines, axes.size() == 1 ? int(axes[0]) : 1, where), reduction.result, where);
  });
}

ViewPtr normalize_rows(const FormulaPtr& x, const FormulaPtr& gain, const FormulaPtr& bias, double epsilon,
                       Location where) {
  require_host("layer_norm", where);
  const int last = x->shape.rank() - 1;
  if (last < 0) fail<ShapeError>(where, "layer_norm: the input has no axis to normalise; give it rank 1 or more");
  if (epsilon < 0 || std::isnan(epsilon)) fail<Error>(where, "layer_norm: epsilon must be 0 or more, got {}", epsilon);
  std::vector<FormulaPtr> operands{x};
  for (const FormulaPtr& weight : {gain, bias}) {
    if (weight == nullptr) continue;
    if (weight->shape != Shape(x->shape[last])) {
      fail<ShapeError>(where, "layer_norm: the input {} needs a gain and a bias of shape ({}), got {}",
                       to_string(x->shape), x->shape[last], to_string(weight->shape));
    }
    operands.push_back(weight);
  }
  ArrayCall norm("layer_norm", where, (gain != nullptr ? 1U : 0U) | (bias != nullptr ? 2U : 0U));
  add_reduction(norm, *x, {"layer_norm", x->shape, last, keepdims, where});
  for (const FormulaPtr& weight : std::span(operands).subspan(1)) norm.add(*weight);
  norm.add_word(std::bit_cast<uint64_t>(epsilon));
  return norm.make([&] {
    std::vector<FormulaPtr> moved = operands;
    share_device("layer_norm", moved, where);
    const auto mean = [&](const Term& sum) { return sum / Term::argument(sum.type(), double(x->shape[last])); };
    const auto square = [](MemberSpan known) { return (known[0] - known[1]) * (known[0] - known[1]); };
    const auto scale = [&](const Term& sum) {
      return call(Op::rsqrt, mean(sum) + Term::argument(sum.type(), epsilon));
    };
    const auto scaled = [&](MemberSpan known) {
      Term y = (known[0] - known[1]) * known[2];
      if (gain != nullptr) y = y * known[3];
      return bias != nullptr ? y + known.back() : y;
    };
    const RowChain chain{
        "layer_norm", {{Op::add, nullptr, mean}, {Op::add, square, scale}}, {moved.begin() + 1, moved.end()}, scaled};
    return run_row_chain(chain, moved[0], last, where);
  });
}

}  // namespace isokern::detail
