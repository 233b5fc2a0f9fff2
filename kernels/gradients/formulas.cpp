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

FormulaPtr generated(const char* operation, const Shape& shape, Callback<Term(const Index&)> function, Location where) {
  FunctionTrace trace(operation, shape, false, where);
  const Index i(trace.next_parameter(), shape.rank());
  const Term result = function(i);
  return trace.finish({&result.handle(), 1});
}

FormulaPtr row_major_positions(const Shape& shape, Location where) {
  return generated(
      "arange", shape, [](const Index& i) { return Term(i.handle()).read(); }, where);
}

FormulaPtr scalar_zero(Type type, Location where) {
  return generated(
      "zeros", {}, [&](const Index& /*i*/) { return Term(zero(type, where)); }, where);
}

FormulaPtr masked(const FormulaPtr& formula, const FormulaPtr& mask, Location where) {
  const auto keep = [&](std::span<const Term> x) { return choose(x[1], x[0], Term(zero(x[0].type(), where))); };
  return mapped("select", {formula, mask}, keep, where);
}

FormulaPtr permuted(const FormulaPtr& formula, const std::vector<int64_t>& axes, Location where) {
  return rearrange(formula, [&](const View& view) { return permute(view, axes, where); });
}

Term value_at(const Formula& formula, std::span<const Int> coordinates, Location where) {
  std::array<Handle, max_rank> handles;
  std::ranges::transform(coordinates, handles.begin(), &Int::handle);
  return Term(element_of(formula, {{handles.data(), coordinates.size()}, coordinates.size() == 1, where, true})).read();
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
  return permuted(formula, axes, where);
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

ViewPtr read_only(const ViewPtr& array, const char* reason) {
  Geometry geometry = *array;
  geometry.read_only = reason;
  return make_view(std::move(geometry));
}

ViewPtr zeros_of(const Shape& shape, int item_size, const Device& device, Location where) {
  ViewPtr array = allocate(shape, item_size, device, where);
  const std::complex<double> widest_zero;
  fill(array, &widest_zero, where);
  return array;
}

}  // namespace isokern::detail
