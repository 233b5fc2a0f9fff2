// Small networks that work on a batch and inside a kernel, with the same bits.
#pragma once

#include <concepts>
#include <functional>
#include <isokern/expr.hpp>
#include <optional>
#include <vector>

namespace isokern {
namespace detail {

/// An activation with its type erased, which records on the active tape. It is empty for none.
using ErasedActivation = std::function<Handle(const Handle&)>;

template <class Function, class T>
concept ActivationFor = std::invocable<Function&, Val<T>>;

template <class T, class Function>
ErasedActivation erase_activation(Function function) {
  return [function = std::move(function)](const Handle& x) mutable {
    const Val<T> result = function(Val<T>(copy(x)));
    return result.handle();
  };
}

struct LayerData {
  bool dense;
  ViewPtr weight;
  ViewPtr bias;  // may be null
  ErasedActivation activation;
};

/// Throws ShapeError unless the layer's weight and bias have shapes that suit it.
ISOKERN_API void check_layer(const LayerData& layer, Location where);
/// Throws ShapeError unless each layer takes as many values as the one before it gives.
ISOKERN_API void check_chain(std::span<const LayerData> layers, Location where);

ISOKERN_API std::vector<ViewPtr> parameters_of(std::span<const LayerData> layers);
ISOKERN_API void replace_parameters(std::span<LayerData> layers, std::span<const ViewPtr> parameters, Location where);
ISOKERN_API ViewPtr run_on_batch(std::span<const LayerData> layers, const FormulaPtr& batch, Location where);
ISOKERN_API std::vector<Handle> run_in_kernel(std::span<const LayerData> layers, Type type,
                                              std::span<const Handle> values, Location where);

}  // namespace detail

namespace nn {

/// @addtogroup api_nn
/// @{

/// Layers that are applied one after another. Each layer is a Chain of its own, so chains nest. A Chain holds handles
/// to its arrays: writing them changes the network, and compiles nothing.
template <detail::Real T>
class Chain {
 public:
  /// Joins layers or chains, in order. Throws ShapeError, which names the layer, unless each takes as many values as
  /// the one before it gives.
  Chain(std::initializer_list<Chain> parts, Location where = Location::here()) : Chain(std::span(parts), where) {}
  /// Joins the layers or chains of a vector, in order. Throws ShapeError if there are none, or their sizes do not fit.
  template <std::derived_from<Chain> Part>
  explicit Chain(const std::vector<Part>& parts, Location where = Location::here()) : Chain(std::span(parts), where) {}

  /// Applies the network to a batch: an Array or Expr (..., in) gives an array (..., out). It does not wait, and
  /// isokern::grad() works through it. Throws ShapeError if the last extent does not fit.
  template <detail::ArrayLike X>
  requires std::is_same_v<detail::ElementOf<X>, T> Array<T>
  operator()(const X& batch, Location where = Location::here()) const {
    return Array<T>(detail::run_on_batch(layers_, detail::formula_in(batch, where), where));
  }

  /// In a kernel, applies the network to the values of one point, with the same bits as on a batch.
  /// isokern::derivative() works through it.
  std::vector<Val<T>> operator()(const std::vector<Val<T>>& values, Location where = Location::here()) const {
    std::vector<detail::Handle> handles;
    handles.reserve(values.size());
    for (const Val<T>& value : values) handles.push_back(value.handle());
    handles = detail::run_in_kernel(layers_, detail::type_of<T>, handles, where);
    return std::vector<Val<T>>(handles.begin(), handles.end());
  }

  /// Handles to the network's arrays: each layer's weight, and then its bias if it has one.
  [[nodiscard]] std::vector<Array<T>> parameters() const {
    const std::vector<detail::ViewPtr> views = detail::parameters_of(layers_);
    return std::vector<Array<T>>(views.begin(), views.end());
  }

  /// The same network with `arrays` in place of parameters(), as isokern::grad() needs. Throws ShapeError if their
  /// number or shapes differ.
  [[nodiscard]] Chain with_parameters(const std::vector<Array<T>>& arrays, Location where = Location::here()) const {
    std::vector<detail::ViewPtr> views;
    views.reserve(arrays.size());
    for (const Array<T>& array : arrays) views.push_back(detail::Access::view(array, where));
    Chain other = *this;
    detail::replace_parameters(other.layers_, views, where);
    return other;
  }

 protected:
  /// @private Makes a chain of one layer, for Dense and Scale.
  Chain(bool dense, const Array<T>& weight, const std::optional<Array<T>>& bias, detail::ErasedActivation activation,
        Location where)
      : layers_{{dense, detail::Access::view(weight, where), bias ? detail::Access::view(*bias, where) : nullptr,
                 std::move(activation)}} {
    detail::check_layer(layers_[0], where);
  }

 private:
  template <class Part>
  Chain(std::span<const Part> parts, Location where) {
    for (const Chain& part : parts) layers_.insert(layers_.end(), part.layers_.begin(), part.layers_.end());
    detail::check_chain(layers_, where);
  }

  std::vector<detail::LayerData> layers_;
};

/// A fully connected layer, `activation(weight x + bias)`. Each sum is made as in matmul(),
/// and then the bias.
template <detail::Real T>
class Dense : public Chain<T> {
 public:
  /// Makes a layer with no activation. `weight` is (out, in), and `bias` is (out) or `{}`; other shapes throw
  /// ShapeError.
  explicit Dense(const Array<T>& weight, const std::optional<Array<T>>& bias = {}, Location where = Location::here())
      : Chain<T>(true, weight, bias, {}, where) {}
  /// Makes a layer whose `activation` is any callable on a `Val<T>`. `weight` is (out, in), and `bias` is (out) or
  /// `{}`; other shapes throw ShapeError.
  template <detail::ActivationFor<T> Function>
  Dense(const Array<T>& weight, const std::optional<Array<T>>& bias, Function activation,
        Location where = Location::here())
      : Chain<T>(true, weight, bias, detail::erase_activation<T>(std::move(activation)), where) {}
};

/// A layer that gives `fma(x, factor, shift)` for each value, to scale a network's inputs or outputs.
template <detail::Real T>
class Scale : public Chain<T> {
 public:
  /// Makes the layer from two arrays of rank 1 and one length; `shift` may be `{}`. Other shapes throw ShapeError.
  explicit Scale(const Array<T>& factor, const std::optional<Array<T>>& shift = {}, Location where = Location::here())
      : Chain<T>(false, factor, shift, {}, where) {}
};

/// @}

}  // namespace nn
}  // namespace isokern
