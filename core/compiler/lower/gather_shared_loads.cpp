// NVIDIA's compiler merges neighbouring loads from shared memory into a vector load, but not across inline assembly,
// which is how CUDA's dialect spells the approximations, min, max and conversions of half. This pass runs after
// split_offsets.
#include <map>
#include <tuple>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

bool is_inline_assembly(Op op) {
  return op == Op::min || op == Op::max || op == Op::from_half || op == Op::to_half ||
         (op >= Op::fast_exp2 && op <= Op::fast_sqrt);
}

/// The two terms of a load's offset: a value, and a constant.
std::pair<Value, uint64_t> offset_terms(const Kernel& kernel, const Instr& load) {
  const Instr& sum = kernel[load.args[0]];
  if (sum.op == Op::add && kernel[sum.args[1]].op == Op::constant) return {sum.args[0], kernel[sum.args[1]].imm};
  return {load.args[0], 0};
}

/// For each shared load, the later ones that should follow it: those of the same vector that are cut off from it.
std::vector<std::vector<Value>> find_followers(const Kernel& kernel) {
  std::vector<std::vector<Value>> followers(kernel.size());
  std::map<std::tuple<uint64_t, Value, uint64_t>, Value> leaders;  // by array, variable term and vector
  Value last_assembly = 0;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (has_effect(instr) && instr.op != Op::write) leaders.clear();
    if (is_inline_assembly(instr.op)) last_assembly = v;
    if (instr.op != Op::load || kernel.arrays[instr.imm].space != Space::shared) continue;
    const auto [base, constant] = offset_terms(kernel, instr);
    const uint64_t vector = constant / static_cast<uint64_t>(wide_bytes / bytes(instr.type));
    const Value leader = leaders.try_emplace({instr.imm, base, vector}, v).first->second;
    if (leader < last_assembly) followers[leader].push_back(v);
  }
  return followers;
}

}  // namespace

Kernel gather_shared_loads(const Kernel& kernel) {
  const std::vector<std::vector<Value>> followers = find_followers(kernel);
  std::vector<std::optional<Value>> moved(kernel.size());
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value old) {
    if (const std::optional<Value> early = moved[old]) return *early;
    const Value result = b.append(instr);
    for (const Value follower : followers[old]) {
      const Value base = offset_terms(b.kernel(), instr).first;
      const Value constant = b.bits(b.type(base), offset_terms(kernel, kernel[follower]).second);
      Instr load = kernel[follower];
      load.args[0] = b.append({Op::add, b.type(base), 0, {base, constant}});
      moved[follower] = b.append(std::move(load));
    }
    return result;
  });
  return b.finish();
}

}  // namespace isokern::ir
