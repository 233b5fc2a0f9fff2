// What dense layers and convolutions share, whether they run on a batch or inside a user's kernel.
#pragma once

#include <isokern/control.hpp>
#include <isokern/nn/layers.hpp>

#include "core/device/view.hpp"
#include "core/expr/array_call.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {

inline int64_t inputs_of(const LayerData& layer) { return layer.weight->shape[-1]; }
inline int64_t outputs_of(const LayerData& layer) { return layer.weight->shape[0]; }

/// Throws ShapeError unless the last extent of `given` is what the first layer takes.
void require_inputs(std::span<const LayerData> layers, const Shape& given, Location where);

/// Returns `count` variables that start at +0, in which to sum products of `type`.
inline std::vector<Term> zero_sums(int64_t count, Type type) {
  std::vector<Term> sums;
  while (std::ssize(sums) < count) sums.push_back(Term::of(widened(type), 0));
  return sums;
}

/// An element of a bias, which may be null.
inline std::optional<Term> bias_of(const ViewPtr& bias, Type type, const Int& channel, Location where) {
  return bias != nullptr ? std::optional(element(bias, type, {channel}, where).read()) : std::nullopt;
}

/// Adds the bias to `sum` and applies the activation. `sum` has the widened type, and is rounded to `type` before the
/// activation.
inline Term activated(const Term& sum, const std::optional<Term>& bias, Type type, const ErasedActivation& activation) {
  const Term value = (bias ? sum + bias->widened() : sum).as(type);
  return activation ? Term(activation(value.handle())) : value;
}

inline Term scaled(const Term& x, const Term& factor, const std::optional<Term>& shift) {
  return shift ? call(Op::fma, x, factor, *shift) : x * factor;
}

/// Calls `body(first, size)` for runs that cover [0, count) in order: first the runs of the size `block`, in a device
/// loop if there are several, and then the rest. The loop's bound is a kernel argument, so that no compiler unrolls it.
template <class Body>
void in_blocks(int64_t count, int block, const Body& body, Location where) {
  const int64_t whole = count / block;
  if (whole == 1) body(Int(constant(0)), block);
  if (whole > 1) {
    for (const Int k : range(param(whole), where)) body(k * constant(block), block);
  }
  if (const auto rest = static_cast<int>(count % block); rest > 0)
    body(whole == 0 ? Int(constant(0)) : Int(whole * block), rest);
}

/// Adds an activation of values of `type` to a call, unless it is empty.
inline void add_activation(ArrayCall& call, const ErasedActivation& activation, Type type) {
  if (!activation) return;
  call.add_function({&type, 1}, [&](std::span<const Handle> x) { return std::vector{activation(x[0])}; });
}

}  // namespace isokern::detail
