// The kernels of conv2d, on plain arrays.
#pragma once

#include <isokern/nn/conv.hpp>

#include "core/device/view.hpp"
#include "kernels/algorithms/members.hpp"
#include "kernels/algorithms/tiled.hpp"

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

  [[nodiscard]] Shape input_shape() const { return {images, groups * inputs, rows.input, columns.input}; }
  [[nodiscard]] Shape filter_shape() const { return {groups * outputs, inputs, rows.taps, columns.taps}; }
  [[nodiscard]] Shape output_shape() const { return {{images, where}, groups * outputs, rows.output, columns.output}; }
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
FormulaPtr conv_input_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& filters);
FormulaPtr conv_filter_gradient(const Convolution& conv, const ViewPtr& gradient, const ViewPtr& x);

}  // namespace isokern::detail
