#include "core/passes/failures.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

Kernel add_reports(const Kernel& kernel, const Target& target) {
  // An item that goes on after a failed check must not make the access that the check was to prevent.
  const std::optional<Value> first = kernel.reports->checks_bounds ? 0 : Failures(kernel).first_after_failure;
  return write_reports(first && target.model != Target::Model::interpreter ? check_bounds(kernel, *first) : kernel);
}

}  // namespace

Kernel expand(Kernel kernel, bool fast_math, const Target& target) {
  if (kernel.group_size > 0) kernel = expand_collectives(expand_indices(kernel), target);
  if (kernel.reports) kernel = add_reports(kernel, target);
  if (fast_math) kernel = relax(kernel, target);
  kernel = correct_rounding(split_complex(expand_functions(widen_halves(kernel))), target.inexact);
  verify(kernel);
  return kernel;
}

}  // namespace isokern::ir
