// Runs a chain of layers inside a user's kernel, on one item's values. A small layer is unrolled. A larger one is a
// device loop over its outputs, a few at a time, with its inputs in registers if they fit. Its results go to a local
// array, or, if the next layer has few outputs, straight into that layer's sums.
#include <algorithm>

#include "core/trace/tape.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/products/chains.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t max_unrolled_weights = 256;
constexpr int64_t max_unrolled_outputs = 16;  // each output has its own copy of the activation
constexpr int64_t register_bytes = 512;
constexpr int run = 4;  // the weights in a GPU's widest load

class Network {
 public:
  Network(std::span<const LayerData> layers, Type type, std::span<const Handle> values, Location where)
      : layers_(layers), type_(type), where_(where) {
    for (const Handle& value : values) registers_.push_back(Term(value).read());
    for (const LayerData& layer : layers) widest_ = std::max({widest_, inputs_of(layer), outputs_of(layer)});
  }

  std::vector<Handle> results() {
    for (size_t k = 0; k < layers_.size(); ++k) {
      const LayerData& layer = layers_[k];
      const bool narrows = k + 1 < layers_.size() && layers_[k + 1].dense && outputs_of(layers_[k + 1]) <= 2 * run;
      if (!layer.dense) {
        scale(layer);
      } else if (outputs_of(layer) <= max_unrolled_outputs && layer.weight->shape.size() <= max_unrolled_weights) {
        unroll(layer);
      } else if (narrows) {
        loop_into_next(layer, layers_[++k]);
      } else {
        loop(layer);
      }
    }
    to_registers();
    std::vector<Handle> handles;
    handles.reserve(registers_.size());
    for (const Term& value : registers_) handles.push_back(copy(value.handle()));
    return handles;
  }

 private:
  using Values = std::vector<Term>;

  [[nodiscard]] Term slot(const Handle& array, const Int& k) const {
    return Term(declared_element(array, widest_, type_, {{&k.handle(), 1}, true, where_, true}).handle);
  }

  /// Returns a local array other than the one that holds the current values.
  Handle spare_array() {
    std::optional<Handle>& array = arrays_[stored_ && stored_->node == arrays_[0]->node ? 1 : 0];
    if (!array) array = declare_array(Op::local, type_, widest_, where_);
    return *array;
  }

  void to_registers() {
    for (int64_t k = 0; stored_ && k < stored_count_; ++k) registers_.push_back(slot(*stored_, constant(k)).read());
    stored_.reset();
  }

  /// Moves the layer's inputs to registers if they fit, and otherwise to a local array.
  void place_inputs(const LayerData& layer) {
    if (inputs_of(layer) * ir::bytes(widened(type_)) <= register_bytes) return to_registers();
    if (stored_) return;
    stored_ = spare_array();
    for (size_t k = 0; k < registers_.size(); ++k) slot(*stored_, constant(k)).write(registers_[k]);
  }

  [[nodiscard]] std::optional<Term> bias(const LayerData& layer, const Int& output) const {
    return layer.bias != nullptr ? std::optional(element(layer.bias, type_, {output}, where_)) : std::nullopt;
  }

  /// Adds weighted `values`, which are the inputs from `input` on, to `sums`, which are the outputs from `output` on.
  void accumulate(const LayerData& layer, const Values& sums, const Int& output, std::span<const Term> values,
                  const Int& input) const {
    for (size_t first = 0; first < values.size(); first += run) {
      for (size_t j = 0; j < sums.size(); ++j) {
        Term sum = sums[j];
        for (size_t k = first; k < std::min(first + run, values.size()); ++k) {
          const Int row = output + constant(static_cast<int64_t>(j));
          const Term weight = element(layer.weight, type_, {row, input + constant(static_cast<int64_t>(k))}, where_);
          sum = call(Op::fma, values[k].widened(), weight.widened(), sum);
        }
        sums[j].write(sum);
      }
    }
  }

  [[nodiscard]] Values finished(const LayerData& layer, Values sums, const Int& output) const {
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] = activated(sums[j], bias(layer, output + constant(static_cast<int64_t>(j))), type_, layer.activation);
    return sums;
  }

  [[nodiscard]] Values outputs(const LayerData& layer, const Int& first, int64_t count) const {
    const Values sums = zero_sums(count, type_);
    const ChainTree tree(sums, count_chains(inputs_of(layer)), where_);
    const auto from_array = [&](const Int& input, int size) {
      Values values;
      while (std::ssize(values) < size) values.push_back(slot(*stored_, input + constant(std::ssize(values))).read());
      accumulate(layer, sums, first, values, input);
      tree.after_terms(input + constant(size), inputs_of(layer));
    };
    stored_ ? in_blocks(inputs_of(layer), 2 * run, from_array, where_)
            : accumulate(layer, sums, first, registers_, constant(0));
    tree.after_all_terms(inputs_of(layer));
    return finished(layer, sums, first);
  }

  void scale(const LayerData& layer) {
    to_registers();
    for (size_t k = 0; k < registers_.size(); ++k) {
      const Int position = constant(k);
      registers_[k] = scaled(registers_[k], element(layer.weight, type_, {position}, where_), bias(layer, position));
    }
  }

  void unroll(const LayerData& layer) {
    to_registers();
    registers_ = outputs(layer, constant(0), outputs_of(layer));
  }

  /// Calls `use(first, values)` for each block of the layer's outputs. Inputs in a local array are read again for each
  /// block, so the blocks are then larger.
  template <class Use>
  void for_each_block(const LayerData& layer, const Use& use) const {
    const auto body = [&](const Int& first, int size) { use(first, outputs(layer, first, size)); };
    in_blocks(outputs_of(layer), stored_ ? 2 * run : run, body, where_);
  }

  void loop(const LayerData& layer) {
    place_inputs(layer);
    const Handle target = spare_array();
    for_each_block(layer, [&](const Int& first, const Values& values) {
      for (size_t j = 0; j < values.size(); ++j)
        slot(target, first + constant(static_cast<int64_t>(j))).write(values[j]);
    });
    registers_.clear();
    stored_ = target;
    stored_count_ = outputs_of(layer);
  }

  void loop_into_next(const LayerData& layer, const LayerData& next) {
    place_inputs(layer);
    const Values sums = zero_sums(outputs_of(next), type_);
    const ChainTree tree(sums, count_chains(inputs_of(next)), where_);
    for_each_block(layer, [&](const Int& first, const Values& values) {
      accumulate(next, sums, constant(0), values, first);
      tree.after_terms(first + constant(std::ssize(values)), inputs_of(next));
    });
    tree.after_all_terms(inputs_of(next));
    registers_ = finished(next, sums, constant(0));
    stored_.reset();
  }

  std::span<const LayerData> layers_;
  Type type_;
  Location where_;
  int64_t widest_ = 1;
  std::array<std::optional<Handle>, 2> arrays_;
  // The values between two layers are in the local array `stored_` if there is one, else in `registers_`.
  Values registers_;
  std::optional<Handle> stored_;
  int64_t stored_count_ = 0;
};

}  // namespace

std::vector<Handle> run_in_kernel(std::span<const LayerData> layers, Type type, std::span<const Handle> values,
                                  Location where) {
  visit("a network on Vals", where);
  require_inputs(layers, Shape(values.size()), where);
  return Network(layers, type, values, where).results();
}

}  // namespace isokern::detail
