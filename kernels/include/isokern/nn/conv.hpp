// Two-dimensional convolution.
#pragma once

#include <isokern/nn/layers.hpp>

namespace isokern {
namespace nn {

/// @addtogroup api_nn
/// @{

/// A setting for the two axes of an image: one number for both, or `{rows, columns}`.
struct PerAxis {
  /// Uses one number for both axes.
  constexpr PerAxis(int64_t both) : rows(both), columns(both) {}
  /// Uses one number for the vertical axis, and another for the horizontal one.
  constexpr PerAxis(int64_t along_rows, int64_t along_columns) : rows(along_rows), columns(along_columns) {}

  int64_t rows;     ///< the setting along the image's height
  int64_t columns;  ///< the setting along the image's width
};

/// The options of conv2d(), which mean what the arguments of the same names do in PyTorch.
struct ConvOptions {
  PerAxis stride = 1;    ///< the step from one position of the filter to the next
  PerAxis padding = 0;   ///< the number of zeros added on each side of the image
  PerAxis dilation = 1;  ///< the spacing of the filter's elements
  int64_t groups = 1;    ///< the number of groups of channels that are convolved separately
};

/// @}

}  // namespace nn

namespace detail {

/// The untyped implementation of conv2d. `bias` may be null, and `activation` empty.
ISOKERN_API ViewPtr convolve(const FormulaPtr& x, const FormulaPtr& filters, const FormulaPtr& bias,
                             const ErasedActivation& activation, const nn::ConvOptions& options, Location where);

/// An Array, an Expr, or `{}` for none.
template <class T>
struct OptionalFormula {
  OptionalFormula() = default;
  template <ArrayLike X>
  requires std::is_same_v<ElementOf<X>, T> OptionalFormula(const X& x, Location where = Location::here())
      : formula(formula_in(x, where)) {}

  FormulaPtr formula;
};

template <class X, class W>
concept ConvOperands = ArrayLike<X> && ArrayLike<W> && Real<ElementOf<X>> && std::is_same_v<ElementOf<X>, ElementOf<W>>;

}  // namespace detail

namespace nn {

/// @addtogroup api_nn
/// @{

/// The cross-correlation of images with filters, plus a bias, through an activation. `x` is (n, channels, height,
/// width), `filters` is (out, channels / groups, height, width), and `bias` is (out) or `{}`. Each is a real Array or
/// Expr of one type, and `activation` is any callable on a Val.
///
/// On Arrays it is one kernel, except under grad() or Math::fast, and it does not wait. Each sum is made of chains of
/// `fma` in the filter's row-major order, padding included, and then the bias; under Math::fast it may be a matrix
/// unit's. Throws ShapeError if the shapes or options do not fit.
template <class X, class W, class T = typename X::value_type, detail::ActivationFor<T> Function>
requires detail::ConvOperands<X, W> Array<T> conv2d(const X& x, const W& filters,
                                                    const detail::OptionalFormula<std::type_identity_t<T>>& bias,
                                                    Function activation, const ConvOptions& options = {},
                                                    Location where = Location::here()) {
  return Array<T>(detail::convolve(detail::formula_in(x, where), detail::formula_in(filters, where), bias.formula,
                                   detail::erase_activation<T>(std::move(activation)), options, where));
}

/// The cross-correlation of images with filters, plus a bias, with no activation. `x` is (n, channels, height, width),
/// `filters` is (out, channels / groups, height, width), and `bias` is (out) or `{}`. It does not wait. Throws
/// ShapeError if the shapes or options do not fit.
template <class X, class W, class T = typename X::value_type>
requires detail::ConvOperands<X, W> Array<T> conv2d(const X& x, const W& filters,
                                                    const detail::OptionalFormula<std::type_identity_t<T>>& bias = {},
                                                    const ConvOptions& options = {},
                                                    Location where = Location::here()) {
  return Array<T>(detail::convolve(detail::formula_in(x, where), detail::formula_in(filters, where), bias.formula, {},
                                   options, where));
}

/// @}

}  // namespace nn
}  // namespace isokern
