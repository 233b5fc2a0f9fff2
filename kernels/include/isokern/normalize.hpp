// Functions that scale each line of an array by its own statistics.
#pragma once

#include <isokern/detail/algorithms.hpp>
#include <isokern/nn/conv.hpp>

namespace isokern {
namespace detail {

ISOKERN_API ViewPtr softmax_along(const FormulaPtr& x, int64_t axis, bool is_logarithm, Location where);
ISOKERN_API ViewPtr log_sum_exp(const FormulaPtr& x, const Reduction& reduction);
/// `gain` and `bias` may be null.
ISOKERN_API ViewPtr normalize_rows(const FormulaPtr& x, const FormulaPtr& gain, const FormulaPtr& bias, double epsilon,
                                   Location where);

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// A new array with `e * (1 / sum(e))` for each line along `axis` of a real Array or Expr, where `e` is `exp(x -
/// amax(x))`. The +infinities of a line share all its weight, and a line of -infinities gives NaN. 16-bit floats are
/// computed as `float`. Throws ShapeError if there is no such axis.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
requires detail::Real<T> Array<T> softmax(const X& x, int64_t axis = -1, Location where = Location::here()) {
  return Array<T>(detail::softmax_along(detail::formula_in(x, where), axis, false, where));
}

/// A new array with the logarithm of softmax(), which is finite also where that underflows.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
requires detail::Real<T> Array<T> log_softmax(const X& x, int64_t axis = -1, Location where = Location::here()) {
  return Array<T>(detail::softmax_along(detail::formula_in(x, where), axis, true, where));
}

/// A new array with `log(sum(exp(x)))` of a real Array or Expr over `axes`, by default all, with no overflow on the
/// way. No values, or only -infinities, give -infinity.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
requires detail::Real<T> Array<T> logsumexp(const X& x, const detail::Axes& axes = KeepDims::no,
                                            KeepDims keep = KeepDims::no, Location where = Location::here()) {
  return Array<T>(detail::log_sum_exp(detail::formula_in(x, where), {"logsumexp", x.shape(), axes, keep, where}));
}

/// @}

namespace nn {

/// @addtogroup api_nn
/// @{

/// A new array with `d * rsqrt(sum(d * d) / n + epsilon) * gain + bias` for each line of `n` values along the last axis
/// of a real Array or Expr, where `d` is `x - sum(x) / n`. `gain` and `bias` have the shape of one line, or are `{}`;
/// other shapes throw ShapeError. 16-bit floats are computed as `float`.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
requires detail::Real<T> Array<T> layer_norm(const X& x,
                                             const detail::OptionalFormula<std::type_identity_t<T>>& gain = {},
                                             const detail::OptionalFormula<std::type_identity_t<T>>& bias = {},
                                             double epsilon = 1e-5, Location where = Location::here()) {
  return Array<T>(detail::normalize_rows(detail::formula_in(x, where), gain.formula, bias.formula, epsilon, where));
}

/// @}

}  // namespace nn
}  // namespace isokern
