#include "kernels/gradients/algorithms.hpp"

#include "core/autodiff/rules.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

using Elements = std::span<const Term>;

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

/// The VJP of a product. Each factor gets the product of the others, which a division cannot give where the factor
/// itself is 0.
FormulaPtr to_factors(const FormulaPtr& gradient, const FormulaPtr& input, const Reduction& over) {
  const auto over_all = [&](Op op, ElementFunction function) {
    return reduced(op, mapped("grad", {input}, function, over.where), over.reduced, over.where);
  };
  const FormulaPtr zeros = over_all(Op::add, [](Elements x) { return (x[0] == 0).as(Type::i64); });
  const FormulaPtr rest = over_all(Op::mul, [](Elements x) { return choose(x[0] == 0, 1, x[0]); });
  const auto share = [](Elements x) {
    const Term is_zero = x[1] == 0;
    const Term others = choose(x[2] > is_zero.as(Type::i64), 0, x[3] / choose(is_zero, 1, x[1]));
    return times(x[0], conjugate(others));
  };
  return mapped("grad", {gradient, input, zeros, rest}, share, over.where);
}

/// Returns the matrix product of `gradient` and the conjugate of `other`. A long inner dimension with few results would
/// leave a device idle, and gather rounding errors, so it is cut into runs whose products are summed.
FormulaPtr times_conjugate(const FormulaPtr& gradient, const FormulaPtr& other, Location where) {
  constexpr int64_t run = 1024;
  const FormulaPtr right = conjugated(other, where);
  const auto product = [&](const FormulaPtr& a, const FormulaPtr& b) {
    return formula_of(multiply_gradient(a, b, where), a->type);
  };
  const int64_t depth = gradient->shape[-1];
  const int64_t rows = gradient->shape[-2];
  const int64_t columns = right->shape[-1];
  if (right->shape.rank() > 2 || depth < 2 * run || rows * columns > 64 * run) return product(gradient, right);

  const int64_t whole = depth / run * run;
  const auto in_runs = [&](const FormulaPtr& by_k) {
    const FormulaPtr wide = converted(sliced(by_k, 0, 0, whole, where), widened(by_k->type), where);
    return reshape(wide, {depth / run, run, by_k->shape[1]}, where);
  };
  const FormulaPtr runs = product(transposed(in_runs(transposed(gradient, where)), where), in_runs(right));
  FormulaPtr sum = converted(reshape(reduced(Op::add, runs, {0}, where), {rows, columns}, where), right->type, where);
  if (whole == depth) return sum;
  return added(sum, product(sliced(gradient, 1, whole, depth, where), sliced(right, 0, whole, depth, where)), where);
}

}  // namespace

Vjp reduction_rule(Op op, const FormulaPtr& input, const ViewPtr& result, const Reduction& reduction) {
  return [=](const FormulaPtr& of_result, size_t /*input*/) {
    const auto kept = [&](const FormulaPtr& x) { return reshape(x, reduction.kept, reduction.where); };
    if (op == Op::add) return broadcast(kept(of_result), reduction.input, reduction.where);
    if (op == Op::mul) return to_factors(kept(of_result), input, reduction);
    return to_extremes(kept(of_result), input, kept(formula_of(result, input->type)), reduction);
  };
}

Vjp cumsum_rule(int axis, Location where) {
  return [=](const FormulaPtr& gradient, size_t /*input*/) {
    const Type type = gradient->type;
    const auto flipped = [&](const FormulaPtr& x) {
      return rearrange(x, [&](const View& view) { return flip(view, axis, where); });
    };
    const auto add = [&](const Handle& left, const Handle& right) { return apply(Op::add, type, left, right); };
    return flipped(formula_of(scan_axis("grad", flipped(gradient), axis, {add, Op::add}, where), type));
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
