// A row chain: some reductions of each line of an array, and then a function of each element and their results.
#pragma once

#include "kernels/algorithms/reduce.hpp"

namespace isokern::detail {

struct RowChain {
  /// Each function takes an element, the results of the stages so far, and for `output` then those of the `weights`.
  using Function = std::function<Term(MemberSpan)>;

  struct Stage {
    Op reduction;         // add; or max, which passes no gradient on
    Function value = {};  // what is reduced; if it is null, the element
    /// What later functions get in place of the result, unless it is null.
    std::function<Term(const Term&)> finish = {};
  };

  const char* operation;
  std::vector<Stage> stages;
  std::vector<FormulaPtr> weights;  // each has one value for each position along the last axis
  Function output;
  /// Whether there is one output for each line, which then gets the results of the stages alone.
  bool is_reduction = false;
};

/// Runs a chain along an axis of `input`, which is real. All its functions work in the widened type. On CUDA and HIP,
/// one launch keeps each row in registers if it can. That gives the bits of the separate reductions.
ViewPtr run_row_chain(const RowChain& chain, const FormulaPtr& input, int axis, Location where);

}  // namespace isokern::detail
