#include <algorithm>

#include "conformance/faults/edits.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {
namespace {

using detail::Capture;
using ir::Op;
using ir::Value;

/// None of those that go has a user among those that stay.
ir::Kernel without(const ir::Kernel& kernel, const std::vector<bool>& goes) {
  ir::Builder b(kernel, kernel.stage);
  ir::rewrite(kernel, [&](ir::Instr instr, Value old) { return goes[old] ? 0 : b.append(std::move(instr)); });
  return b.finish();
}

/// Combiners with no collective after them, and the declarations of local arrays that are not used.
ir::Kernel without_orphans(const ir::Kernel& kernel) {
  const std::vector<Value> match = ir::match_regions(kernel);
  std::vector<bool> goes(kernel.size());
  std::vector<bool> is_used(kernel.arrays.size());
  bool needs_combiner = false;
  for (Value v = kernel.size(); v-- > 0;) {
    const ir::Instr& instr = kernel[v];
    if (instr.op == Op::reduce || instr.op == Op::scan) needs_combiner = true;
    if (instr.op == Op::function && !std::exchange(needs_combiner, false))
      std::fill(goes.begin() + v, goes.begin() + match[v] + 1, true);
    if (ir::is_access(instr.op)) is_used[instr.imm] = true;
    if (instr.op == Op::local) goes[v] = !is_used[instr.imm];
  }
  return without(kernel, goes);
}

void drop_unused_arrays(Capture& launch) {
  ir::Kernel& kernel = launch.kernel;
  const auto names_array = [](const ir::Instr& instr) { return ir::is_access(instr.op) || instr.op == Op::local; };
  for (size_t k = kernel.arrays.size(); k-- > 0;) {
    bool is_used = false;
    kernel.arrays[k].written = false;
    for (const ir::Instr& instr : kernel.code) {
      if (!names_array(instr) || instr.imm != k) continue;
      is_used = true;
      kernel.arrays[k].written |= ir::is_element_store(instr.op) || ir::is_atomic(instr.op);
    }
    if (is_used) continue;
    for (ir::Instr& instr : kernel.code) instr.imm -= names_array(instr) && instr.imm > k ? 1U : 0U;
    kernel.arrays.erase(kernel.arrays.begin() + static_cast<ptrdiff_t>(k));
    if (k < launch.arrays.size()) launch.arrays.erase(launch.arrays.begin() + static_cast<ptrdiff_t>(k));
  }
  settle_buffers(launch);
}

Capture with_kernel(Capture launch, const ir::Kernel& kernel) {
  launch.kernel = ir::remove_dead_code(without_orphans(ir::remove_dead_code(kernel)));
  drop_unused_arrays(launch);
  return launch;
}

}  // namespace

std::vector<Value> statements_of(const ir::Kernel& kernel) {
  std::vector<bool> is_used(kernel.size());
  for (const ir::Instr& instr : kernel.code) {
    for (const Value arg : instr.args) is_used[arg] = true;
  }
  std::vector<Value> statements;
  std::vector<Op> open;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Op op = kernel[v].op;
    const bool is_structure =
        op == Op::else_ || op == Op::end || op == Op::function || op == Op::yield || op == Op::local;
    const bool ends_loop = op == Op::break_if && open.back() == Op::loop;  // which would never end without it
    if (ir::has_effect(kernel[v]) && !is_structure && !ends_loop && !(ir::is_atomic(op) && is_used[v]))
      statements.push_back(v);
    if (ir::opens_region(op)) open.push_back(op);
    if (op == Op::end) open.pop_back();
  }
  return statements;
}

Capture without_statements(Capture launch, std::span<const Value> statements) {
  const std::vector<Value> match = ir::match_regions(launch.kernel);
  std::vector<bool> goes(launch.kernel.size());
  for (const Value v : statements)
    std::fill(goes.begin() + v, goes.begin() + ir::end_of(launch.kernel, match, v) + 1, true);
  const ir::Kernel kernel = without(launch.kernel, goes);
  return with_kernel(std::move(launch), kernel);
}

Capture without_branch(Capture launch, Value branch) {
  const std::vector<Value> match = ir::match_regions(launch.kernel);
  std::vector<bool> goes(launch.kernel.size());
  goes[branch] = true;
  std::fill(goes.begin() + match[branch], goes.begin() + ir::end_of(launch.kernel, match, branch) + 1, true);
  const ir::Kernel kernel = without(launch.kernel, goes);
  return with_kernel(std::move(launch), kernel);
}

Capture bypassing(Capture launch, Value value, Value operand) {
  ir::Kernel kernel = launch.kernel;
  for (ir::Instr& instr : kernel.code) std::ranges::replace(instr.args, value, operand);
  return with_kernel(std::move(launch), kernel);
}

}  // namespace isokern::conformance
