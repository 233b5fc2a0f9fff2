// The algorithms that have a general tiling, with the tiling as a parameter. The functions of the same names in the
// public headers pass none, which selects the best tiling. The conformance suite asks for the general one.
#pragma once

#include <isokern/detail/algorithms.hpp>
#include <isokern/nn/conv.hpp>
#include <optional>

#include "core/runtime/launch_list.hpp"

namespace isokern::detail {

ViewPtr reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine, std::optional<Tiling> tiling);

ViewPtr scan_axis(const char* operation, const FormulaPtr& input, int64_t axis, Combine combine, Location where,
                  std::optional<Tiling> tiling);

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where, std::optional<Tiling> tiling);

ViewPtr convolve(const FormulaPtr& x, const FormulaPtr& filters, const FormulaPtr& bias,
                 const ErasedActivation& activation, const nn::ConvOptions& options, Location where,
                 std::optional<Tiling> tiling);

/// Adds the launches for the running sums of `counts`, which has rank 1, to those of another algorithm.
Array<uint64_t> running_sums(LaunchList& launches, const Array<uint32_t>& counts, Location where);

}  // namespace isokern::detail
