// The entry point of conv2d: it checks the shapes, runs the forward kernel, and records the VJP on the gradient tape.
#include "kernels/nn/conv.hpp"

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/gradients/formulas.hpp"
#include "kernels/nn/layers.hpp"

namespace isokern::detail {
namespace {

/// The largest stride, padding or dilation, so that no sum or product of them overflows.
constexpr int64_t max_option = INT32_MAX;

void require_option(const char* name, const nn::PerAxis& value, int64_t least, Location where) {
  if (std::min(value.rows, value.columns) >= least && std::max(value.rows, value.columns) <= max_option) return;
  fail<ShapeError>(where, "conv2d: expected a {} from {} to {}, got ({}, {})", name, least, max_option, value.rows,
                   value.columns);
}

Convolution describe(const Formula& images, const Shape& w, const nn::ConvOptions& options, Location where) {
  const Shape& x = images.shape;
  const auto refuse = [&](const std::string& reason) {
    fail<ShapeError>(where, "conv2d: the input {} and the filters {} do not fit; {}", to_string(x), to_string(w),
                     reason);
  };
  if (x.rank() != 4 || w.rank() != 4)
    refuse("expected (n, channels, height, width) and (out, channels, height, width)");
  require_option("stride", options.stride, 1, where);
  require_option("padding", options.padding, 0, where);
  require_option("dilation", options.dilation, 1, where);
  const int64_t groups = options.groups;
  if (groups < 1 || x[1] % groups != 0 || w[0] % groups != 0)
    refuse(fmt::format("groups is {}, which must divide both the {} channels and the {} filters", groups, x[1], w[0]));
  if (w[1] != x[1] / groups)
    refuse(fmt::format("with groups = {} each filter must have {} channels, not {}", groups, x[1] / groups, w[1]));

  const auto measured = [&](ConvAxis axis) {
    const int64_t last = axis.input + 2 * axis.padding - 1;
    if (axis.taps == 0) refuse("a filter needs at least one row and one column");
    if (last < 0 || axis.taps - 1 > last / axis.dilation)
      refuse("with its dilation, a filter is larger than the padded image");
    axis.output = (last - (axis.taps - 1) * axis.dilation) / axis.stride + 1;
    return axis;
  };
  return {.type = images.type,
          .images = x[0],
          .groups = groups,
          .inputs = w[1],
          .outputs = w[0] / groups,
          .rows = measured({x[2], w[2], options.stride.rows, options.padding.rows, options.dilation.rows}),
          .columns = measured({x[3], w[3], options.stride.columns, options.padding.columns, options.dilation.columns}),
          .where = where};
}

Vjp convolution_rule(const Convolution& conv, const FormulaPtr& x, const FormulaPtr& filters) {
  return [=](const FormulaPtr& of_result, size_t input) {
    const ViewPtr gradient = as_array(of_result, conv.where);
    if (input == 0) return conv_input_gradient(conv, gradient, as_array(filters, conv.where));
    if (input == 1) return conv_filter_gradient(conv, gradient, as_array(x, conv.where));
    return reshape(reduced(Op::add, of_result, {0, 2, 3}, conv.where), filters->shape[0], conv.where);
  };
}

}  // namespace

ViewPtr convolve(const FormulaPtr& x, const FormulaPtr& filters, const FormulaPtr& bias,
                 const ErasedActivation& activation, const nn::ConvOptions& options, Location where) {
  ArrayCall call("conv2d", where, (bias != nullptr ? 1U : 0U) | (activation ? 2U : 0U));
  for (const Formula* const operand : {x.get(), filters.get(), bias.get()}) {
    if (operand != nullptr) call.add(*operand);
  }
  for (const nn::PerAxis& setting : {options.stride, options.padding, options.dilation, nn::PerAxis(options.groups)}) {
    call.add_word(static_cast<uint64_t>(setting.rows));
    call.add_word(static_cast<uint64_t>(setting.columns));
  }
  add_activation(call, activation, x->type);
  return call.make([&] { return convolve(x, filters, bias, activation, options, where, std::nullopt); });
}

ViewPtr convolve(const FormulaPtr& x, const FormulaPtr& filters, const FormulaPtr& bias,
                 const ErasedActivation& activation, const nn::ConvOptions& options, Location where,
                 std::optional<Tiling> tiling) {
  require_host("conv2d", where);
  const Convolution conv = describe(*x, filters->shape, options, where);
  std::vector<FormulaPtr> operands{x, filters};
  if (bias != nullptr) operands.push_back(bias);
  if (bias != nullptr && bias->shape != Shape(filters->shape[0])) {
    fail<ShapeError>(where, "conv2d: the filters {} need a bias of shape ({}), got {}", to_string(filters->shape),
                     filters->shape[0], to_string(bias->shape));
  }
  share_device("conv2d", operands, where);
  for (FormulaPtr& operand : operands) {
    if (operand->kind != Formula::Kind::array) operand = evaluated(operand, where);
  }

  const TrackedCall step(operands, where);
  const std::vector<FormulaPtr>& plain = step.inputs();
  const auto run = [&](const ErasedActivation& fused) {
    const auto array = [&](size_t k) { return k < plain.size() ? as_array(plain[k], where) : nullptr; };
    return conv_forward(conv, array(0), array(1), array(2), fused, tiling);
  };
  if (gradient_tape_of(operands, where) == nullptr) return run(activation);

  // The backward pass needs the activation's input, so the activation is not fused here.
  ViewPtr sums = step.finish(run({}), conv.type, convolution_rule(conv, plain[0], plain[1]));
  if (!activation) return sums;
  const auto activate = [&](std::span<const Term> sum) { return Term(activation(sum[0].handle())); };
  return evaluate(mapped("conv2d", {formula_of(sums, conv.type)}, activate, where), where);
}

}  // namespace isokern::detail
