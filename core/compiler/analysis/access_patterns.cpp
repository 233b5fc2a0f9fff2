#include "core/compiler/analysis/access_patterns.hpp"
#include "core/compiler/analysis/analyses.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace isokern::ir {
namespace {

AccessPattern describe(const Kernel& kernel, const Instr& access) {
  const std::span<const Value> indices = subscripts(access);
  AccessPattern pattern{.array = static_cast<uint32_t>(access.imm), .linear = is_linear_access(access.op)};
  if (pattern.linear) {
    pattern.direct = kernel[indices[0]].op == Op::item;
  } else if (std::ranges::all_of(indices, [&](Value index) { return is_own_coordinate(kernel, kernel[index]); })) {
    pattern.direct = true;
    for (const Value index : indices) pattern.axes.push_back(static_cast<int>(kernel[index].imm));
  }
  return pattern;
}

bool ends_in_host_number(const Kernel& kernel, std::span<const Value> indices) {
  if (indices.size() < 2) return false;
  const Instr& last = kernel[indices.back()];
  const Op op = last.op == Op::cast ? kernel[last.args[0]].op : last.op;
  return op == Op::scalar || (op == Op::constant && kernel.group_size == 0);
}

void find_accumulators(const Kernel& kernel, AccessPatterns& patterns) {
  const auto count = static_cast<size_t>(std::ranges::count(kernel.arrays, Space::device, &ArrayInfo::space));
  patterns.has_atomics.resize(count);
  if (std::ranges::none_of(kernel.code, is_atomic, &Instr::op)) return patterns.is_accumulator.resize(count);
  const std::vector<bool> live = find_live(kernel);
  std::vector<bool> is_used(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    for (const Value arg : kernel[v].args) is_used[arg] = is_used[arg] || live[v];
  }
  std::vector<Atomic> kinds(count);
  patterns.is_accumulator.resize(count, true);
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (!is_element_access(instr.op) || instr.imm >= count || !live[v]) continue;
    const Atomic earlier = std::exchange(kinds[instr.imm], instr.atomic);
    if (is_atomic(instr.op)) patterns.has_atomics[instr.imm] = true;
    if (!operation_of(instr.atomic) || is_used[v] || (earlier != Atomic::none && earlier != instr.atomic))
      patterns.is_accumulator[instr.imm] = false;
  }
  for (size_t k = 0; k < count; ++k) {
    if (!patterns.has_atomics[k] || kernel.arrays[k].internal) patterns.is_accumulator[k] = false;
  }
}

}  // namespace

AccessPatterns find_access_patterns(const Kernel& kernel) {
  AccessPatterns patterns{
      .all = {}, .of_access = std::vector<uint32_t>(kernel.size()), .speculative = find_speculative_loads(kernel)};
  std::map<std::tuple<uint32_t, bool, bool, std::vector<int>>, uint32_t> known;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    size_t first_plain_use = 0;
    if (is_element_access(instr.op) && kernel.arrays[instr.imm].space == Space::device) {
      const AccessPattern pattern = describe(kernel, instr);
      const auto [entry, is_new] =
          known.try_emplace({pattern.array, pattern.linear, pattern.direct, pattern.axes}, patterns.all.size());
      if (is_new) patterns.all.push_back(pattern);
      patterns.of_access[v] = entry->second;
      if (patterns.speculative[v]) patterns.all[entry->second].speculative = true;
      if (!ends_in_host_number(kernel, subscripts(instr))) patterns.all[entry->second].picks_members = false;
      if (patterns.first_stored < 0 && is_element_store(instr.op) && !kernel.arrays[instr.imm].internal)
        patterns.first_stored = static_cast<int>(instr.imm);
      if (pattern.direct) first_plain_use = subscripts(instr).size();
    }
    for (const Value arg : std::span(instr.args).subspan(first_plain_use)) {
      if (is_own_coordinate(kernel, kernel[arg])) patterns.needed_axes |= uint64_t{1} << kernel[arg].imm;
      if (kernel[arg].op == Op::item && instr.op != Op::coordinate) patterns.needs_item = true;
    }
  }
  patterns.has_loops = std::ranges::any_of(kernel.code, is_loop, &Instr::op);
  find_accumulators(kernel, patterns);
  return patterns;
}

}  // namespace isokern::ir
