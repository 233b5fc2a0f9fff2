// softmax and layer_norm, as row chains.
#include <cmath>
#include <isokern/normalize.hpp>

#include "core/support/fail.hpp"
#include "kernels/algorithms/row_chain.hpp"

namespace isokern::detail {

ViewPtr softmax_along(const FormulaPtr& x, int64_t axis, Location where) {
  require_host("softmax", where);
  const int along = resolve_axis("softmax", axis, x->shape.rank(), where);
  ArrayCall softmax("softmax", where);
  add_reduction(softmax, *x, {"softmax", x->shape, along, keepdims, where});
  return softmax.make([&] {
    const auto weight = [](MemberSpan known) { return call(Op::exp, known[0] - known[1]); };
    const auto reciprocal = [](const Term& sum) { return 1 / sum; };
    const auto share = [=](MemberSpan known) { return weight(known) * known[2]; };
    return run_row_chain({"softmax", {{Op::max}, {Op::add, weight, reciprocal}}, {}, share}, x, along, where);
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
