// Parameters come in the canonical order, so that kernels with one key can share code.
#include <algorithm>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/kernel.hpp"

namespace isokern::ir {
namespace {

using Kind = Parameter::Kind;

void keep_used_arguments(Kernel& kernel, const std::vector<Value>& order) {
  constexpr uint64_t unused = UINT64_MAX;
  std::vector<uint64_t> renumbered(kernel.arguments.size(), unused);
  std::vector<Argument> used;
  for (const Value v : order) {
    Instr& instr = kernel.code[v];
    if (instr.op != Op::argument) continue;
    if (renumbered[instr.imm] == unused) {
      renumbered[instr.imm] = used.size();
      used.push_back(kernel.arguments[instr.imm]);
    }
    instr.imm = renumbered[instr.imm];
  }
  kernel.arguments = std::move(used);
}

}  // namespace

Kernel assign_parameters(Kernel kernel, const Target& target) {
  const std::vector<Value> order = canonical_order(kernel);
  keep_used_arguments(kernel, order);
  std::vector<uint32_t> arrays = arrays_by_first_use(kernel, order);
  std::erase_if(arrays, [&](uint32_t k) { return kernel.arrays[k].space != Space::device; });
  // A buffer, unlike an address, cannot be stored in the table, which needs a parameter itself.
  kernel.staged = !target.has_addresses && arrays.size() >= target.max_parameters;

  std::vector<Parameter>& all = kernel.parameters;
  const auto add_arrays = [&](Kind kind) {
    for (const uint32_t k : arrays) all.push_back({kind, k});
  };
  if (!kernel.staged) add_arrays(Kind::pointer);
  if (!target.has_addresses) add_arrays(Kind::offset);
  for (uint32_t k = 0; k < kernel.arguments.size(); ++k) all.push_back({Kind::argument, k});
  if (!kernel.staged && all.size() <= target.max_parameters) return kernel;

  const size_t kept = std::min(all.size(), target.max_parameters - 1);
  kernel.spilled.assign(all.begin() + static_cast<ptrdiff_t>(kept), all.end());
  all.resize(kept);
  all.push_back({Kind::table, 0});
  return kernel;
}

}  // namespace isokern::ir
