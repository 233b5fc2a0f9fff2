#include "kernels/gradients/formulas.hpp"

#include <isokern/detail/algorithms.hpp>
#include <numeric>

#include "kernels/algorithms/reduce.hpp"

namespace isokern::detail {

FormulaPtr mapped(const char* operation, const std::vector<FormulaPtr>& operands, ElementFunction function,
                  Location where) {
  FunctionTrace trace(operation, {operands.begin(), operands.end()}, where);
  std::vector<Term> elements;
  while (elements.size() < operands.size()) elements.emplace_back(trace.next_parameter());
  const Term result = function(elements);
  return trace.finish({&result.handle(), 1});
}

FormulaPtr converted(const FormulaPtr& formula, Type type, Location where) {
  const auto convert = [&](std::span<const Term> x) { return x[0].as(type); };
  return formula->type == type ? formula : mapped("cast", {formula}, convert, where);
}

FormulaPtr conjugated(const FormulaPtr& formula, Location where) {
  const auto mirror = [](std::span<const Term> x) { return conjugate(x[0]); };
  return ir::is_complex(formula->type) ? mapped("conj", {formula}, mirror, where) : formula;
}

FormulaPtr added(const FormulaPtr& a, const FormulaPtr& b, Location where) {
  const auto add = [](std::span<const Term> x) { return x[0] + x[1]; };
  return mapped("operator+", {a, b}, add, where);
}

FormulaPtr transposed(const FormulaPtr& formula, Location where) {
  std::vector<int64_t> axes(static_cast<size_t>(formula->shape.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-1], axes.end()[-2]);
  return rearrange(formula, [&](const View& view) { return permute(view, axes, where); });
}

FormulaPtr sliced(const FormulaPtr& formula, int64_t axis, int64_t start, int64_t stop, Location where) {
  return rearrange(formula, [&](const View& view) { return slice(view, axis, start, stop, 1, where); });
}

FormulaPtr reduced(Op op, const FormulaPtr& formula, const std::vector<int64_t>& axes, Location where) {
  if (axes.empty()) return formula;
  const Type type = widened(formula->type);
  const Reduction reduction("grad", formula->shape, axes, keepdims, where);
  const ViewPtr result = reduce_members(converted(formula, type, where), reduction, {Combiner::of(type, op)})[0];
  return converted(formula_of(result, type), formula->type, where);
}

ViewPtr as_array(const FormulaPtr& formula, Location where) {
  if (formula->kind != Formula::Kind::array) return evaluate(formula, where);
  formula->watch->require_unchanged(where);
  return formula->watch->source(formula->view);
}

ViewPtr zeros_of(const Shape& shape, int item_size, const Device& device, Location where) {
  ViewPtr array = allocate(shape, item_size, device, where);
  const std::complex<double> widest_zero;
  fill(array, &widest_zero, where);
  return array;
}

}  // namespace isokern::detail
