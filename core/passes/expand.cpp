#include <algorithm>

#include "core/passes/failures.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

/// Device arrays come first, so the others move up by one.
void add_log(Kernel& kernel, size_t scalar_count) {
  const auto log = static_cast<uint32_t>(std::ranges::count(kernel.arrays, Space::device, &ArrayInfo::space));
  kernel.arrays.insert(kernel.arrays.begin() + log, {.type = Type::u32, .rank = 1, .written = true, .internal = true});
  for (Instr& instr : kernel.code) {
    if ((is_access(instr.op) || instr.op == Op::local) && instr.imm >= log) ++instr.imm;
  }
  kernel.reports = {log, static_cast<uint32_t>(scalar_count)};
}

}  // namespace

Kernel expand(Kernel kernel, const Guards& guards, size_t scalar_count, bool fast_math, const Target& target) {
  if (!guards.empty() || uses(kernel, Op::print) || uses(kernel, Op::check)) {
    add_log(kernel, scalar_count);
    if (!guards.empty() || Failures(kernel).has_lasting_check) kernel = check_bounds(kernel, guards);
    kernel = write_reports(kernel);
  }
  if (fast_math) kernel = relax(kernel, target);
  kernel = correct_rounding(split_complex(expand_functions(widen_halves(kernel))), target.inexact);
  verify(kernel);
  return kernel;
}

}  // namespace isokern::ir
