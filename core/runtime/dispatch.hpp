// From a chosen variant to calls of its program: the size of the grid, the arguments, and the split of a launch that is
// past the device's limit. Arguments are packed nowhere else.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/compiler/emit/division.hpp"
#include "core/runtime/variants/plan.hpp"
#include "core/runtime/variants/variant_table.hpp"

namespace isokern::detail {

/// Sets the words of those `parameters` that come from the lambda's host numbers, and leaves the others. A launch that
/// repeats an earlier one on the same views differs from it in these words alone.
inline void pack_scalars(const ir::KernelHeader& kernel, std::span<const ir::Parameter> parameters,
                         std::span<const uint64_t> scalars, std::span<uint64_t> words) {
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (parameters[k].kind != ir::Parameter::Kind::argument) continue;
    const ir::Argument& argument = kernel.arguments[parameters[k].index];
    if (argument.source == ir::Argument::Source::scalar)
      words[k] = ir::argument_word(argument, scalars[argument.index]);
  }
}

/// Packs the variant's arguments into `words` and submits its program, in parts if the launch is past the device's
/// limit. Returns the call to the program, if that one call was all it took.
std::optional<Launch> dispatch(DeviceState& device, const Variant& variant, const Shape& shape,
                               const Recording& recording, Plan& plan, std::vector<uint64_t>& words);

}  // namespace isokern::detail
