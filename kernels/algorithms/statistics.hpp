// The reducers of the statistics. Each keeps its partial results in units of a power of two, which is their first
// member, so that they neither overflow nor underflow.
#pragma once

#include "kernels/algorithms/reduce.hpp"

namespace isokern::detail {

/// The partial result of `var` for one real number of each value: a complex value has two of these. `high + low` is the
/// mean and `squares` the sum of the squared deviations from it, of the values times 2^-exponent.
struct Moments {
  static constexpr size_t size = 4;
  explicit Moments(MemberSpan members) : exponent(members[0]), high(members[1]), low(members[2]), squares(members[3]) {}

  Term exponent;
  Term high;
  Term low;
  Term squares;
};

/// The reducer of a product of floats. Its partial result is a fraction, and an i64 exponent.
Reducer product_reducer(Type type);

/// The standard deviation, from the Moments of the real and perhaps the imaginary parts, as a factor and an exponent.
std::pair<Term, Term> scaled_deviation(MemberSpan moments, double divisor);

/// As the public statistic_of. Without a `tiling`, it takes the best.
ViewPtr statistic_of(Statistic statistic, const FormulaPtr& input, const Reduction& reduction, double ddof,
                     std::optional<Tiling> tiling);

}  // namespace isokern::detail
