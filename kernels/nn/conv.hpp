// The kernels of conv2d, on plain arrays.
#pragma once

#include <isokern/nn/conv.hpp>

#include "core/device/view.hpp"
#include "kernels/algorithms/members.hpp"
#include "kernels/products/tiled.hpp"

namespace isokern::detail {

/// The geometry of a convolution along one axis: the rows or the columns.
struct ConvAxis {
  int64_t input;
  int64_t taps;
  int64_t stride;
  int64_t padding;
  int64_t dilation;
  int64_t output = 0;
};

struct Convolution {
  Type type;
  int64_t images;
  int64_t groups;
  int64_t inputs;   // the input channels of one channel group
  int64_t outputs;  // the output channels of one channel group
  ConvAxis rows;
  ConvAxis columns;
  Location where;

  /// The terms of one output's sum.
  [[nodiscard]] int64_t terms() const { return inputs * rows.taps * columns.taps; }
  [[nodiscard]] Shape input_shape() const { return {images, groups * inputs, rows.input, columns.input}; }
  [[nodiscard]] Shape filter_shape() const { return {groups * outputs, inputs, rows.taps, columns.taps}; }
  [[nodiscard]] Shape output_shape() const { return {{images, where}, groups * outputs, rows.output, columns.output}; }
};

/// What the forward kernel reads and writes.
struct ConvArrays {
  ViewPtr x;
  ViewPtr filters;
  ViewPtr bias;  // may be null
  const ErasedActivation& activation;
  ViewPtr result;
};

/// Some terms of a sum over three nested axes: `count` along each, from `first` on.
struct TermBox {
  std::array<Int, 3> first;
  std::array<int64_t, 3> count;
};

/// Cuts a sum over three nested axes into chains, calls `add_terms` to add each chain's terms to `sums`, and leaves the
/// totals there. Up to chain_length terms are one chain. In a longer sum, a chain is the largest power of two of
/// neighbours that fits, along the outermost axis of which one fits.
void sum_in_chains(const Members& sums, const std::array<int64_t, 3>& extents, Callback<void(const TermBox&)> add_terms,
                   Location where);

/// Returns the convolution of `x` with `filters`, after the bias and the activation. `bias` may be null.
ViewPtr conv_forward(const Convolution& conv, const ViewPtr& x, const ViewPtr& filters, const ViewPtr& bias,
                     const ErasedActivation& activation, std::optional<Tiling> required);
/// Whether conv_as_product may serve, and is likely to be quicker.
bool suits_product(const Convolution& conv, const Device& device);
/// Adds the launches of conv_forward as a matrix product. Its sums have another order.
ViewPtr conv_as_product(LaunchList& launches, const Convolution& conv, const ViewPtr& x, const ViewPtr& filters,
                        const ViewPtr& bias, const ErasedActivation& activation);
/// Whether conv_on_planes may serve, and is likely to be quicker.
bool suits_planes(const Convolution& conv, const Device& device);
/// Adds the launch of conv_forward on `cpu`.
void conv_on_planes(LaunchList& launches, const Convolution& conv, const ConvArrays& arrays);
FormulaPtr conv_input_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& filters);
FormulaPtr conv_filter_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& x);

}  // namespace isokern::detail
