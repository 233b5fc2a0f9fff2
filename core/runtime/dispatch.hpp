// From a chosen variant to calls of its program: the size of the grid, the arguments, and the split of a launch that is
// past the device's limit. Arguments are packed nowhere else.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/runtime/variants/plan.hpp"
#include "core/runtime/variants/variant_table.hpp"

namespace isokern::detail {

/// Packs the variant's arguments into `words` and submits its program, in parts if the launch is past the device's
/// limit. If one call of the program was all it took, this returns its Launch::count. `bytes` is for the profiler.
std::optional<int64_t> dispatch(DeviceState& device, const Variant& variant, const Shape& shape,
                                const Recording& recording, Plan& plan, std::vector<uint64_t>& words, int64_t bytes);

/// Turns the `words` of such a single call into those of a launch with the same Signature, by setting the addresses and
/// the host numbers. For `shifts`, see PreparedLaunch::repeat.
void repack(const DeviceState& device, const ir::KernelHeader& kernel, const Recording& recording,
            std::span<const int64_t> shifts, std::span<uint64_t> words);

}  // namespace isokern::detail
