#include "core/compiler/schedule/rare_branches.hpp"

#include <algorithm>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// Like `rewrite`, but `step` sees only the opener of a rare branch.
template <class Step>
void rewrite_common_path(const Kernel& kernel, Step&& step) {
  const std::vector<Value> match = match_regions(kernel);
  Value resume = 0;
  rewrite(kernel, [&](const Instr& instr, Value old) -> Value {
    if (old < resume) return 0;
    if (is_rare(instr)) resume = match[old] + 1;
    return step(instr);
  });
}

}  // namespace

bool uses_on_common_path(const Kernel& kernel, const std::function<bool(Op)>& test) {
  const std::vector<Value> match = match_regions(kernel);
  for (Value v = 0; v < kernel.size(); ++v) {
    if (is_rare(kernel[v])) {
      v = match[v];
    } else if (test(kernel[v].op)) {
      return true;
    }
  }
  return false;
}

Kernel without_rare_branches(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite_common_path(kernel, [&](const Instr& instr) { return is_rare(instr) ? 0 : b.append(instr); });
  return remove_dead_code(b.finish());
}

// A pre-scan skips stores and rare branches, so it computes with wrong values after either. Such a value must not steer
// a load, which could then be out of range, and no load may miss an earlier store.
bool can_prescan(const Kernel& kernel) {
  const std::vector<Value> match = match_regions(kernel);
  std::vector<bool> doubtful(kernel.size());
  bool stored = false;
  Value rare_until = 0;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (is_rare(instr)) rare_until = std::max(rare_until, match[v]);
    doubtful[v] = v < rare_until || std::ranges::any_of(instr.args, [&](Value arg) { return doubtful[arg]; });
    if (instr.op == Op::write && doubtful[v]) doubtful[instr.args[0]] = true;
    if (v < rare_until) continue;
    if (is_loop(instr.op) || instr.op == Op::return_if || is_atomic(instr.op)) return false;
    if (doubtful[v] && (is_load(instr) || instr.op == Op::if_)) return false;
    if (is_load(instr) && stored && (kernel.arrays[instr.imm].written || kernel.arrays[instr.imm].aliased))
      return false;
    stored = stored || instr.op == Op::store;
  }
  return rare_until > 0;
}

PreScan make_prescan(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  const Value no = b.integer(Type::i32, 0);
  const Value yes = b.integer(Type::i32, 1);
  const Value flag = b.variable(no);
  rewrite_common_path(kernel, [&](const Instr& instr) -> Value {
    if (!is_rare(instr)) return instr.op == Op::store ? 0 : b.append(instr);
    const Value taken = b.select(instr.args[0], yes, no);
    b.write(flag, b.op(Op::bit_or, b.read(flag), taken));
    return 0;
  });
  return PreScan{b.finish(), flag};
}

}  // namespace isokern::ir
