#include "core/ir/kernel.hpp"

#include <algorithm>
#include <set>

namespace isokern::ir {

std::vector<Value> match_regions(const Kernel& kernel) {
  std::vector<Value> match(kernel.size());
  std::vector<Value> open;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Op op = kernel[v].op;
    if (opens_region(op)) {
      open.push_back(v);
      match[v] = v;
    } else if (op == Op::else_) {
      match[open.back()] = v;
    } else if (op == Op::end) {
      match[match[open.back()]] = v;  // the opener itself, unless it has an `else`
      match[v] = open.back();
      open.pop_back();
    }
  }
  return match;
}

Value end_of(const Kernel& kernel, const std::vector<Value>& match, Value first) {
  while (opens_region(kernel[first].op) || kernel[first].op == Op::else_) first = match[first];
  return first;
}

std::vector<Value> members_of_pack(const Kernel& kernel, Value value) {
  std::vector<Value> members;
  for (; kernel[value].op == Op::pack; value = kernel[value].args[1]) members.push_back(kernel[value].args[0]);
  members.push_back(value);
  return members;
}

bool uses(const Kernel& kernel, Op op) {
  return std::ranges::any_of(kernel.code, [op](const Instr& instr) { return instr.op == op; });
}

bool uses(const Kernel& kernel, Type type) {
  return std::ranges::any_of(kernel.code, [type](const Instr& instr) { return instr.type == type; }) ||
         std::ranges::any_of(kernel.arrays, [type](const ArrayInfo& array) { return array.type == type; });
}

Type parameter_type(const KernelHeader& kernel, const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::argument ? kernel.arguments[parameter.index].type : Type::u64;
}

int64_t declared_bytes(const Kernel& kernel, Space space) {
  int64_t total = 0;
  for (const ArrayInfo& array : kernel.arrays) {
    if (array.space == space) total += array.local_bytes();
  }
  return total;
}

int64_t carried_bytes(const Kernel& kernel) {
  const std::vector<Value> match = match_regions(kernel);
  int64_t most = 0;
  for (Value loop = 0; loop < kernel.size(); ++loop) {
    if (!is_loop(kernel[loop].op)) continue;
    std::set<Value> carried;
    int64_t total = 0;
    for (Value v = loop; v < match[loop]; ++v) {
      const bool carries = kernel[v].op == Op::write && kernel[v].args[0] < loop;
      if (carries && carried.insert(kernel[v].args[0]).second) total += bytes(kernel[kernel[v].args[0]].type);
    }
    most = std::max(most, total);
    loop = match[loop];
  }
  return most;
}

bool is_sparse_row_loop(const Kernel& kernel, Value loop) {
  constexpr Value max_body = 32;
  if (kernel[loop].op != Op::range || kernel.group_size > 0) return false;
  Value start = kernel[loop].args[0];
  while (kernel[start].op == Op::cast) start = kernel[start].args[0];
  if (kernel[start].op != Op::load) return false;

  std::set<Value> loaded;  // in the body, or computed from that
  bool gathers = false;
  for (Value v = loop + 1; kernel[v].op != Op::end; ++v) {
    const Instr& instr = kernel[v];
    if (v > loop + max_body || (has_effect(instr) && instr.op != Op::write)) return false;
    const bool follows = std::ranges::any_of(instr.args, [&](Value arg) { return loaded.contains(arg); });
    gathers = gathers || (follows && instr.op == Op::load);
    if (follows || instr.op == Op::load) loaded.insert(v);
  }
  return gathers;
}

}  // namespace isokern::ir
