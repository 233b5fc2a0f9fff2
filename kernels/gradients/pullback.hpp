#pragma once

#include <vector>

#include "core/expr/formula.hpp"

namespace isokern::detail {

/// A tracked leaf of a formula (an array, or a gather from one), and the gradient that reaches it.
struct Arrival {
  FormulaPtr leaf;
  FormulaPtr gradient;
};

/// Takes the gradient of a tracked formula back to its leaves, lazily. Leaves that are the same view arrive as one.
std::vector<Arrival> backpropagate(const FormulaPtr& formula, const FormulaPtr& gradient);

}  // namespace isokern::detail
