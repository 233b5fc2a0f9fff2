// The products that have a general tiling, with the tiling as a parameter. The functions of the same names in the
// public headers pass none, which selects the best tiling. The conformance suite asks for the general one.
#pragma once

#include <isokern/detail/algorithms.hpp>
#include <isokern/nn/conv.hpp>
#include <optional>

#include "core/runtime/launch_list.hpp"

namespace isokern::detail {

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where, std::optional<Tiling> tiling);

ViewPtr convolve(const FormulaPtr& x, const FormulaPtr& filters, const FormulaPtr& bias,
                 const ErasedActivation& activation, const nn::ConvOptions& options, Location where,
                 std::optional<Tiling> tiling);

}  // namespace isokern::detail
