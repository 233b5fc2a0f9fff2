// Array functions for code that learns its element type at run time.
#pragma once

#include <vector>

#include "core/expr/formula.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {

using ElementFunction = Callback<Term(std::span<const Term>)>;

/// Applies `function` element by element, lazily, as `ik::map` does.
FormulaPtr mapped(const char* operation, const std::vector<FormulaPtr>& operands, ElementFunction function,
                  Location where);
FormulaPtr converted(const FormulaPtr& formula, Type type, Location where);
FormulaPtr conjugated(const FormulaPtr& formula, Location where);
FormulaPtr added(const FormulaPtr& a, const FormulaPtr& b, Location where);
/// Returns the formula with its last two axes exchanged.
FormulaPtr transposed(const FormulaPtr& formula, Location where);
FormulaPtr sliced(const FormulaPtr& formula, int64_t axis, int64_t start, int64_t stop, Location where);

/// The sum or the product over some axes, each of which keeps an extent of 1. It has the formula's type, but 16-bit
/// floats are combined as float.
FormulaPtr reduced(Op op, const FormulaPtr& formula, const std::vector<int64_t>& axes, Location where);

/// Returns the array (or its snapshot) if the formula is just an array, and otherwise evaluates it to a new one.
ViewPtr as_array(const FormulaPtr& formula, Location where);
ViewPtr zeros_of(const Shape& shape, int item_size, const Device& device, Location where);

}  // namespace isokern::detail
