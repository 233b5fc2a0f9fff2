#include <algorithm>

#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

using Kind = Parameter::Kind;

void drop_unused_arguments(Kernel& kernel) {
  constexpr uint64_t unused = UINT64_MAX;
  std::vector<uint64_t> renumbered(kernel.arguments.size(), unused);
  std::vector<Argument> used;
  for (Instr& instr : kernel.code) {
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

void assign_parameters(Kernel& kernel, const Target& target) {
  drop_unused_arguments(kernel);
  const auto arrays = static_cast<size_t>(std::ranges::count(kernel.arrays, Space::device, &ArrayInfo::space));
  // A buffer, unlike an address, cannot be stored in the table, which needs a parameter itself.
  kernel.staged = !target.has_addresses && arrays >= target.max_parameters;

  std::vector<Parameter>& all = kernel.parameters;
  const auto add = [&](Kind kind, size_t count) {
    for (uint32_t k = 0; k < count; ++k) all.push_back({kind, k});
  };
  if (!kernel.staged) add(Kind::pointer, arrays);
  if (!target.has_addresses) add(Kind::offset, arrays);
  add(Kind::argument, kernel.arguments.size());
  if (!kernel.staged && all.size() <= target.max_parameters) return;

  const size_t kept = std::min(all.size(), target.max_parameters - 1);
  kernel.spilled.assign(all.begin() + static_cast<ptrdiff_t>(kept), all.end());
  all.resize(kept);
  add(Kind::table, 1);
}

}  // namespace isokern::ir
