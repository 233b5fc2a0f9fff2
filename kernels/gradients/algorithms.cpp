#include "kernels/gradients/algorithms.hpp"

#include <isokern/manipulation.hpp>

#include "core/autodiff/rules.hpp"
#include "kernels/algorithms/scan.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

using Elements = std::span<const Term>;

/// A function that reverses a formula along `axis`.
auto flipper(int axis, Location where) {
  return [=](const FormulaPtr& x) { return rearrange(x, [&](const View& view) { return flip(view, axis, where); }); };
}

/// The VJP of a minimum or maximum. Values that tie share the gradient evenly.
FormulaPtr to_extremes(const FormulaPtr& gradient, const FormulaPtr& input, const FormulaPtr& result,
                       const Reduction& over) {
  const auto wins = [](Elements x) { return ((x[0] == x[1]) | is_nan(x[0])).as(Type::i64); };
  const FormulaPtr winners = mapped("grad", {input, result}, wins, over.where);
  const auto share = [](Elements x) {
    const Term whole = x[0].widened();
    return choose(x[1] == 0, 0, whole / x[2].as(whole.type())).as(x[0].type());
  };
  return mapped("grad", {gradient, winners, reduced(Op::add, winners, over.reduced, over.where)}, share, over.where);
}

/// Returns the matrix product of `gradient` and the conjugate of `other`.
FormulaPtr times_conjugate(const FormulaPtr& gradient, const FormulaPtr& other, Location where) {
  return formula_of(multiply_gradient(gradient, conjugated(other, where), where), gradient->type);
}

}  // namespace

Vjp reduction_rule(Op op, const FormulaPtr& input, const ViewPtr& result, const Reduction& reduction) {
  return [=](const FormulaPtr& of_result, size_t /*input*/) {
    const auto kept = [&](const FormulaPtr& x) { return reshape(x, reduction.kept, reduction.where); };
    if (op == Op::add) return broadcast(kept(of_result), reduction.input, reduction.where);
    if (op == Op::mul) {
      const auto wide = [&](const FormulaPtr& x) { return converted(x, widened(x->type), reduction.where); };
      const Vjp rule = statistic_rule(Statistic::prod, wide(input), {}, reduction, 0);
      return converted(rule(wide(of_result), 0), input->type, reduction.where);
    }
    return to_extremes(kept(of_result), input, kept(formula_of(result, input->type)), reduction);
  };
}

Vjp cumsum_rule(int axis, bool is_exclusive, Location where) {
  return [=](const FormulaPtr& gradient, size_t /*input*/) {
    const Type type = gradient->type;
    const auto flipped = flipper(axis, where);
    const auto nothing = [&] { return Handles{zero(type, where)}; };
    ScanRequest request{"grad", axis, where};
    if (is_exclusive) request.first = nothing;
    return flipped(formula_of(scan_members(flipped(gradient), Combiner::of(type, Op::add), request)[0], type));
  };
}

// With no division, so that it is right at zeros: element k gets the product before it, times the sum s[k] of the
// recurrence s[k] = gradient[k] + input[k + 1] * s[k + 1].
Vjp cumprod_rule(const FormulaPtr& input, int axis, Location where) {
  return [=](const FormulaPtr& gradient, size_t /*input*/) {
    const Type type = gradient->type;
    const auto flipped = flipper(axis, where);
    const FormulaPtr factors = conjugated(input, where);
    const auto one = [&] { return Handles{Term::of(ir::part_of(type), 1).as(type).handle()}; };
    const ViewPtr before = scan_members(factors, Combiner::of(type, Op::mul), {"grad", axis, where, one})[0];
    const auto compose = [](MemberSpan f, MemberSpan g) { return Members{f[0] * g[0], times(g[0], f[1]) + g[1]}; };
    const std::array steps{rolled(flipped(factors), {1}, {axis}, where), flipped(gradient)};
    const ViewPtr sums = scan_members(zipped("grad", steps, where), {{type, type}, compose}, {"grad", axis, where})[1];
    const auto share = [](Elements x) { return times(x[0], x[1]); };
    return mapped("grad", {formula_of(before, type), flipped(formula_of(sums, type))}, share, where);
  };
}

Vjp product_rule(const FormulaPtr& left, const FormulaPtr& right, Location where) {
  return [=](const FormulaPtr& of_result, size_t input) {
    std::vector<int64_t> extents(left->shape.begin(), left->shape.end());
    extents.back() = right->shape[-1];
    const FormulaPtr gradient = reshape(of_result, extents, where);
    if (input == 0) return times_conjugate(gradient, transposed(right, where), where);
    return transposed(times_conjugate(transposed(gradient, where), left, where), where);
  };
}

Vjp concatenation_rule(const std::vector<FormulaPtr>& parts, int axis, Location where) {
  std::vector<int64_t> starts{0};
  for (const FormulaPtr& part : parts) starts.push_back(starts.back() + part->shape[axis]);
  return [=](const FormulaPtr& gradient, size_t k) { return sliced(gradient, axis, starts[k], starts[k + 1], where); };
}

}  // namespace isokern::detail
