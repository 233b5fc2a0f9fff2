// Array functions for code that learns its element type at run time.
#pragma once

#include <isokern/index.hpp>
#include <vector>

#include "core/expr/formula.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {

using ElementFunction = Callback<Term(std::span<const Term>)>;

/// Applies `function` element by element, lazily, as `ik::map` does.
FormulaPtr mapped(const char* operation, const std::vector<FormulaPtr>& operands, ElementFunction function,
                  Location where);
/// A formula of `function` at each index, as `ik::generate` gives.
FormulaPtr generated(const char* operation, const Shape& shape, Callback<Term(const Index&)> function, Location where);
/// A formula whose elements are 0, 1, 2 and so on, as `int64_t`.
FormulaPtr row_major_positions(const Shape& shape, Location where);
FormulaPtr scalar_zero(Type type, Location where);
/// The formula where `mask` holds, and 0 elsewhere.
FormulaPtr masked(const FormulaPtr& formula, const FormulaPtr& mask, Location where);
FormulaPtr permuted(const FormulaPtr& formula, const std::vector<int64_t>& axes, Location where);
FormulaPtr converted(const FormulaPtr& formula, Type type, Location where);
FormulaPtr conjugated(const FormulaPtr& formula, Location where);
FormulaPtr added(const FormulaPtr& a, const FormulaPtr& b, Location where);
/// Returns the formula with its last two axes exchanged.
FormulaPtr transposed(const FormulaPtr& formula, Location where);
FormulaPtr sliced(const FormulaPtr& formula, int64_t axis, int64_t start, int64_t stop, Location where);

/// The sum or the product over some axes, each of which keeps an extent of 1. It has the formula's type, but 16-bit
/// floats are combined as float.
FormulaPtr reduced(Op op, const FormulaPtr& formula, const std::vector<int64_t>& axes, Location where);

/// Records one element of a formula, which must be in range. A single coordinate is a row-major position.
Term value_at(const Formula& formula, std::span<const Int> coordinates, Location where);
inline Term value_at(const Formula& formula, std::initializer_list<Int> coordinates, Location where) {
  return value_at(formula, std::span(coordinates), where);
}
/// A new variable with the value of an integer.
inline Int as_int(const Term& x) { return Int(x.as(Type::i64).read().handle()); }

/// Returns the array (or its snapshot) if the formula is just an array, and otherwise evaluates it to a new one.
ViewPtr as_array(const FormulaPtr& formula, Location where);
/// The same elements, which cannot be written. An error says "it is" and the `reason`.
ViewPtr read_only(const ViewPtr& array, const char* reason);
ViewPtr zeros_of(const Shape& shape, int item_size, const Device& device, Location where);

}  // namespace isokern::detail
