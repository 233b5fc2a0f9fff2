// Checks the shapes of a chain of layers, lists and replaces its parameters, and runs it on a batch.
#include "kernels/nn/layers.hpp"

#include <isokern/detail/algorithms.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/gradients/formulas.hpp"
#include "kernels/products/products.hpp"

namespace isokern::detail {
namespace {

const char* kind_of(const LayerData& layer) { return layer.dense ? "Dense" : "Scale"; }

std::string title(std::span<const LayerData> layers, size_t k) {
  return fmt::format("layer {} ({}, with weights {})", k, kind_of(layers[k]), to_string(layers[k].weight->shape));
}

/// A dense layer whose product applies the bias and the activation itself.
FormulaPtr fused_dense(const LayerData& layer, const FormulaPtr& batch, const FormulaPtr& weight, Location where) {
  const Type type = batch->type;
  const auto finish = [&](const Term& sum, const Int& /*batch*/, const Int& /*row*/, const Int& column) {
    return activated(sum, bias_of(layer.bias, type, column, where), type, layer.activation);
  };
  return formula_of(multiply_and_finish(batch, transposed(weight, where), {type, finish}, where), type);
}

FormulaPtr through(const LayerData& layer, const FormulaPtr& batch, Location where) {
  const Type type = batch->type;
  const FormulaPtr weight = formula_of(layer.weight, type);
  std::vector<FormulaPtr> operands{batch, weight};
  const bool is_tracked = gradient_tape_of(operands, where) != nullptr || (layer.bias && layer.bias->gradient_tape);
  if (layer.dense && !is_tracked && inputs_of(layer) > 0) return fused_dense(layer, batch, weight, where);
  if (layer.dense) {
    const auto wide = [&](const FormulaPtr& x) { return converted(x, widened(type), where); };
    operands = {formula_of(multiply(wide(batch), wide(transposed(weight, where)), where), widened(type))};
  }
  if (layer.bias != nullptr) operands.push_back(formula_of(layer.bias, type));
  const auto finish = [&](std::span<const Term> x) {
    const std::optional<Term> bias = layer.bias != nullptr ? std::optional(x.back()) : std::nullopt;
    return layer.dense ? activated(x[0], bias, type, layer.activation) : scaled(x[0], x[1], bias);
  };
  return mapped(kind_of(layer), operands, finish, where);
}

}  // namespace

void check_layer(const LayerData& layer, Location where) {
  const Shape& weight = layer.weight->shape;
  if (weight.rank() != (layer.dense ? 2 : 1)) {
    fail<ShapeError>(where, "{}: expected weights of shape {}, got {}", kind_of(layer),
                     layer.dense ? "(out, in)" : "(n)", to_string(weight));
  }
  if (layer.bias == nullptr) return;
  if (layer.bias->shape != Shape(weight[0])) {
    fail<ShapeError>(where, "{}: weights {} need a bias of shape ({}), got {}", kind_of(layer), to_string(weight),
                     weight[0], to_string(layer.bias->shape));
  }
  require_one_device(kind_of(layer), *layer.weight->device, *layer.bias->device, where);
}

void check_chain(std::span<const LayerData> layers, Location where) {
  if (layers.empty()) fail<ShapeError>(where, "Chain: expected at least one layer");
  for (size_t k = 1; k < layers.size(); ++k) {
    require_one_device("Chain", *layers[0].weight->device, *layers[k].weight->device, where);
    if (inputs_of(layers[k]) == outputs_of(layers[k - 1])) continue;
    fail<ShapeError>(where, "Chain: {} takes {} values, but {} gives {}; Dense weights are (out, in)", title(layers, k),
                     inputs_of(layers[k]), title(layers, k - 1), outputs_of(layers[k - 1]));
  }
}

void require_inputs(std::span<const LayerData> layers, const Shape& given, Location where) {
  if (layers.empty()) fail<Error>(where, "this Chain has no layers: it was moved from");
  if (given.rank() > 0 && given[-1] == inputs_of(layers[0])) return;
  fail<ShapeError>(where, "{} takes {} values along the last axis, but the input has shape {}", title(layers, 0),
                   inputs_of(layers[0]), to_string(given));
}

std::vector<ViewPtr> parameters_of(std::span<const LayerData> layers) {
  std::vector<ViewPtr> all;
  for (const LayerData& layer : layers) {
    all.push_back(layer.weight);
    if (layer.bias != nullptr) all.push_back(layer.bias);
  }
  return all;
}

void replace_parameters(std::span<LayerData> layers, std::span<const ViewPtr> parameters, Location where) {
  if (const size_t count = parameters_of(layers).size(); count != parameters.size())
    fail<ShapeError>(where, "with_parameters: expected {} arrays, as parameters() gives, got {}", count,
                     parameters.size());
  auto next = parameters.begin();
  for (size_t k = 0; k < layers.size(); ++k) {
    for (ViewPtr* const array : {&layers[k].weight, &layers[k].bias}) {
      if (*array == nullptr) continue;
      if ((*next)->shape != (*array)->shape) {
        fail<ShapeError>(where, "with_parameters: {} has an array of shape {}, but got {} for it", title(layers, k),
                         to_string((*array)->shape), to_string((*next)->shape));
      }
      require_one_device("with_parameters", *parameters[0]->device, *(*next)->device, where);
      *array = *next++;
    }
  }
}

ViewPtr run_on_batch(std::span<const LayerData> layers, const FormulaPtr& batch, Location where) {
  require_host("a network on a batch", where);
  require_inputs(layers, batch->shape, where);
  ArrayCall call("network", where, layers.size());
  call.add(*batch);
  for (const LayerData& layer : layers) {
    call.add_word((layer.dense ? 1U : 0U) | (layer.bias != nullptr ? 2U : 0U) | (layer.activation ? 4U : 0U));
    call.add(layer.weight);
    if (layer.bias != nullptr) call.add(layer.bias);
    add_activation(call, layer.activation, batch->type);
  }
  return call.make([&] {
    std::vector<int64_t> extents(batch->shape.begin(), batch->shape.end() - 1);
    FormulaPtr values = reshape(batch, {Shape(extents).size(), batch->shape[-1]}, where);
    for (const LayerData& layer : layers) values = through(layer, values, where);
    extents.push_back(outputs_of(layers.back()));
    return evaluate(reshape(values, {extents, where}, where), where);
  });
}

}  // namespace isokern::detail
