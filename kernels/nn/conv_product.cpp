// A convolution as a matrix product, for the matrix units under Math::fast. The left operand is the filters. A column
// of the right one is the window of an output pixel, and is read from the image in place. The terms go by tap and then
// by channel, so that a panel lies within one tap, and an item finds its pixel's place once a panel.
#include "core/runtime/variants/matrix_units.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/nn/conv.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/products/matmul_tiles.hpp"

namespace isokern::detail {
namespace {

/// The input channels, with the zeros that round them up to whole panels.
int64_t padded_inputs(const Convolution& conv) {
  const int unit = (conv.inputs * ir::bytes(conv.type) > 96 ? 64 : 32) / ir::bytes(conv.type);
  return divide_up(conv.inputs, unit) * unit;
}

/// The channel group of a matrix of the batch, which has one for each group of each image.
Int channel_group(const Convolution& conv, const Int& batch) { return batch % constant(conv.groups); }

/// Adds the launch that copies the filters to (group, output channel, term).
FormulaPtr add_filter_matrices(LaunchList& launches, const Convolution& conv, const ViewPtr& filters) {
  const Shape shape{conv.groups * conv.outputs, conv.rows.taps, conv.columns.taps, padded_inputs(conv)};
  const MemberArrays matrices = MemberArrays::on_device({&conv.type, 1}, shape, device_of(*filters), conv.where);
  const auto body = [&](const Index& i) {
    const Term weight = element(filters, conv.type, {i[0], min(i[3], conv.inputs - 1), i[1], i[2]}, conv.where);
    matrices.at({i})[0].write(choose(Term(i[3] < conv.inputs), weight, 0));
  };
  launches.launch(shape, body, {.name = "conv2d_weights"}, conv.where);
  return reshape(matrices.formulas()[0], {conv.groups, conv.outputs, shape[1] * shape[2] * shape[3]}, conv.where);
}

/// Records elements of the right operand.
class WindowReader {
 public:
  WindowReader(const Convolution& conv, ViewPtr x) : conv_(conv), x_(std::move(x)) {}

  Term operator()(const Int& batch, const Int& pixel, const Int& panel_start, const Int& k) const {
    const Int tap = panel_start / constant(padded_inputs(conv_));
    const Int channel = panel_start - tap * constant(padded_inputs(conv_)) + k;
    Val<bool> is_inside = constant(true);
    const auto position = [&](const ConvAxis& axis, const Int& extent, const Int& output, const Int& own_tap) {
      Int at = output * constant(axis.stride) - constant(axis.padding) + own_tap * constant(axis.dilation);
      if (axis.padding == 0) return at;
      is_inside &= (at >= constant(0)) & (at < extent);
      return clamp(at, constant(0), extent - constant(1));
    };
    const auto taps = constant(conv_.columns.taps);
    const Int down = position(conv_.rows, height_, pixel / output_width_, tap / taps);
    const Int across = position(conv_.columns, width_, pixel % output_width_, tap % taps);
    const bool has_zeros = padded_inputs(conv_) > conv_.inputs;
    if (has_zeros) is_inside &= channel < constant(conv_.inputs);
    const Int own = channel_group(conv_, batch) * constant(conv_.inputs) +
                    (has_zeros ? min(channel, constant(conv_.inputs - 1)) : channel);
    const Term value = element(x_, conv_.type, {batch / constant(conv_.groups), own, down, across}, conv_.where);
    return choose(Term(is_inside), value, 0);
  }

 private:
  const Convolution& conv_;
  ViewPtr x_;
  Int height_ = conv_.rows.input;
  Int width_ = conv_.columns.input;
  Int output_width_ = conv_.columns.output;
};

}  // namespace

bool suits_product(const Convolution& conv, const Device& device) {
  // With fewer channels, the direct kernel's items share more of their loads.
  return current_math() == Math::fast && conv.outputs >= 16 && 3 * conv.inputs >= padded_inputs(conv) &&
         conv.terms() >= 32 && has_matrix_unit(device.state(), conv.type, Math::fast);
}

ViewPtr conv_as_product(LaunchList& launches, const Convolution& conv, const ViewPtr& x, const ViewPtr& filters,
                        const ViewPtr& bias, const ErasedActivation& activation) {
  const FormulaPtr matrices = add_filter_matrices(launches, conv, filters);
  TiledOperand left = TiledOperand::of(*matrices, conv.type, conv.where);
  left.open = [&conv, read = left.open()] {
    return [&conv, read](const Int& batch, const Int& row, const Int& panel_start, const Int& k) {
      return read(channel_group(conv, batch), row, panel_start, k);
    };
  };
  const TiledOperand right{conv.rows.output * conv.columns.output, false, 1, [&] { return WindowReader(conv, x); }};
  const auto finish = [&](const Term& sum, const Int& batch, const Int& row, const Int& /*column*/) {
    const Int channel = channel_group(conv, batch) * conv.outputs + row;
    return activated(sum, bias_of(bias, conv.type, channel, conv.where), conv.type, activation);
  };
  const TiledProduct product{.name = "conv2d",
                             .device = device_of(*x),
                             .batches = conv.images * conv.groups,
                             .depth = matrices->shape[2],
                             .operand_type = conv.type,
                             .operands = {left, right},
                             .skips_zeros = false,
                             .epilogue = {conv.type, finish},
                             .where = conv.where,
                             .panel_multiple = padded_inputs(conv)};
  const PartialProducts parts = multiply_tiles(launches, product, Tiling::fitted);
  return reshape(finish_product(launches, parts, widened(conv.type), product.epilogue, Tiling::fitted, conv.where),
                 conv.output_shape(), conv.where);
}

}  // namespace isokern::detail
