// The compiler: one ordered list of named passes, which takes a traced kernel to the IR that a code generator prints.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/compiler/analysis/access_patterns.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/layout_key.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

/// The list is run in phases, since each needs more knowledge of the launch than the one before.
enum class Phase : uint8_t {
  prepare,    // once for each kernel; the prover works on the result
  expand,     // once for each set of bounds checks that the kernel's launches need; `reference` runs the result
  lower,      // once for each variant
  vectorize,  // on a CPU, once for each compilation: only now is the instruction set known
};

/// What passes are told beside the kernel. A phase reads only `target` and its own fields.
struct PassContext {
  Target target = {};

  // Phase::prepare
  std::span<const Location> sites = {};
  MatrixUnits::Types on_units = 0;  // the operands whose products may use the target's matrix units

  // Phase::expand
  Guards guards = {};
  size_t scalar_count = 0;  // the host numbers of the lambda
  bool fast_math = false;

  // Phase::lower
  AccessPatterns patterns = {};
  LayoutKey layout = {};
  std::vector<ScalarClass> scalars = {};

  // Phase::vectorize
  VectorUnit vectors = {};
};

struct Pass {
  Phase phase;
  std::string_view name;
  /// It may take the contents of `kernel`.
  Kernel (*run)(Kernel& kernel, const PassContext& context);
  /// Null if the pass always runs.
  bool (*applies)(const Kernel& kernel, const PassContext& context) = nullptr;
};

/// Every pass, in the order in which they run.
std::span<const Pass> all_passes();

/// A kernel on its way through the phases.
struct Compiled {
  Kernel kernel;
  /// While ISOKERN_DUMP is set: the IR after each pass so far, under a line with the pass's name and time.
  std::string history = {};
};

/// Runs the passes of one phase, and verifies the result. In a debug build, and while ISOKERN_DUMP is set, it verifies
/// after each pass. The history is dumped when the kernel is ready for its backend, or when a pass throws.
Compiled run_passes(Phase phase, Compiled input, const PassContext& context);

}  // namespace isokern::ir
