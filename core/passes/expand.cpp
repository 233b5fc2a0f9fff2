#include "core/passes/passes.hpp"

namespace isokern::ir {

Kernel expand(const Kernel& kernel, bool fast_math, const Target& target) {
  Kernel result = widen_halves(fast_math ? relax(kernel, target) : kernel);
  result = correct_rounding(split_complex(expand_functions(result)), target.inexact);
  verify(result);
  return result;
}

}  // namespace isokern::ir
