// Cutting a formula: evaluating a part of it, and going on from the values.
//
// A formula that a loop extends would be a new and larger kernel at each iteration. Cuts fall at the same place of
// each iteration, or of every few, so that the kernels between them repeat. They change no value.
#pragma once

#include "core/expr/formula.hpp"

namespace isokern::detail {

/// The highest generation that is counted. See Fragment::generation.
inline constexpr int max_generation = 4;

/// `formula`, or its values if a loop appears to extend it and read it by turns.
FormulaPtr cut_if_reread(const FormulaPtr& formula, Location where);

/// As cut_if_reread, and also if it is too large to be extended. For an operand of a new node.
FormulaPtr cut_if_large(const FormulaPtr& formula, Location where);

/// As cut_if_reread, for each of its parts. For a formula that is about to be computed.
FormulaPtr with_parts_cut(const FormulaPtr& formula, Location where);

/// The most assignments to an Expr on any path through the formula, that of the formula itself included.
int assignments_in(const Formula& formula);

}  // namespace isokern::detail
