// What becomes of the accesses whose lanes are not consecutive: merging them where possible, and reporting the others.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::ir {
namespace {

bool is_unmasked(const Kernel& kernel, const Instr& access) {
  return kernel[access.args[1]].op == Op::constant && kernel[access.args[1]].imm != 0;
}

/// Whether the lanes of a load lie so far apart that each may as well load its neighbours too.
bool may_be_grouped(const Kernel& kernel, const Instr& load) {
  if ((load.op != Op::gather && load.op != Op::load_lanes) || load.lanes < count_grouped(load.type)) return false;
  if (load.op == Op::gather) return bytes(load.type) >= 4;
  const Instr& step = kernel[load.args[2]];
  return is_unmasked(kernel, load) &&
         (!is_shuffled(step) || static_cast<int64_t>(step.imm) >= count_grouped(load.type));
}

/// How many stores to neighbouring elements are merged with this access, itself included.
int64_t count_merged(const Kernel& kernel, const Instr& access) {
  if (access.op != Op::store_lanes || !is_unmasked(kernel, access)) return 1;
  const Instr& step = kernel[access.args[2]];
  if (is_shuffled(step)) return std::max<int64_t>(static_cast<int64_t>(step.imm), 1);
  return count_transposed(kernel.arrays[access.imm].type, access.lanes);
}

}  // namespace

std::pair<Value, int64_t> split_constant(const Kernel& kernel, Value offset) {
  const Instr& instr = kernel[offset];
  if (instr.op == Op::constant) return {UINT32_MAX, static_cast<int64_t>(instr.imm)};
  if (instr.op != Op::add || kernel[instr.args[1]].op != Op::constant) return {offset, 0};
  return {instr.args[0], static_cast<int64_t>(kernel[instr.args[1]].imm)};
}

// Each store of a run moves down to the last, so nothing else may touch the array in between.
Kernel interleave_stores(const Kernel& kernel) {
  struct Run {
    Value base;
    Value step;
    std::map<int64_t, Value> stores;  // by the constant of the offset
  };
  std::map<uint64_t, Run> open;              // by array
  std::map<Value, std::vector<Value>> runs;  // by their last stores
  std::vector<bool> is_merged(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (!is_access(instr.op)) {
      if (has_effect(instr) && instr.op != Op::write) open.clear();
      continue;
    }
    const int64_t count = count_merged(kernel, instr);
    const auto [base, constant] = split_constant(kernel, instr.args[0]);
    std::erase_if(open, [&](const auto& entry) {
      const Run& run = entry.second;
      if (entry.first != instr.imm) return kernel.arrays[entry.first].aliased && kernel.arrays[instr.imm].aliased;
      return count < 2 || run.step != instr.args[2] || run.base != base || run.stores.contains(constant);
    });
    if (count < 2) continue;
    std::map<int64_t, Value>& stores = open.try_emplace(instr.imm, Run{base, instr.args[2], {}}).first->second.stores;
    stores[constant] = v;
    if (std::ssize(stores) < count) continue;
    if (stores.rbegin()->first - stores.begin()->first == count - 1) {
      for (const auto& [position, store] : stores) {
        is_merged[store] = true;
        runs[v].push_back(store);
      }
    }
    open.erase(instr.imm);
  }

  Builder b(kernel, kernel.stage);
  std::vector<Value> values(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    if (!is_merged[v]) values[v] = b.append(with_operands(kernel[v], values));
    const auto run = runs.find(v);
    if (run == runs.end()) continue;
    Instr merged = kernel[run->second.front()];
    for (const Value store : std::span(run->second).subspan(1)) merged.args.push_back(kernel[store].args[3]);
    b.append(with_operands(std::move(merged), values));
  }
  return b.finish();
}

Kernel group_gathers(const Kernel& kernel) {
  // The array, the base of the offsets, the mask, the step if there is one, and the stretch.
  using Key = std::tuple<uint64_t, Value, Value, Value, Value>;
  std::map<Key, std::set<int64_t>> constants;
  std::map<Value, Key> keys;
  Value stretch = 0;  // the first instruction of the straight code in which the gather lies
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (has_effect(instr) && !is_access(instr.op) && instr.op != Op::write) stretch = v;
    if (!may_be_grouped(kernel, instr)) continue;
    if (kernel.arrays[instr.imm].written || kernel.arrays[instr.imm].aliased) continue;
    const auto [base, constant] = split_constant(kernel, instr.args[0]);
    constants[keys[v] = {instr.imm, base, instr.args[1], instr.args.back(), stretch}].insert(constant);
  }

  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value old) {
    const auto key = keys.find(old);
    if (key == keys.end()) return b.append(std::move(instr));
    const std::set<int64_t>& all = constants.at(key->second);
    const int64_t own = split_constant(kernel, kernel[old].args[0]).second;
    const auto distance = [](int64_t from, int64_t to) {
      return static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
    };
    const auto max_span = static_cast<uint64_t>(count_grouped(instr.type));
    int64_t first = *all.begin();
    int64_t last = first;
    for (const int64_t constant : all) {
      if (distance(first, constant) >= max_span && constant > own) break;
      if (distance(first, constant) >= max_span) first = constant;
      last = constant;
    }
    if (first == last) return b.append(std::move(instr));
    instr.args[0] = b.op(Op::sub, instr.args[0], b.like(instr.args[0], own - first));
    instr.args.insert(instr.args.end(), {b.integer(Type::i32, last - first + 1), b.integer(Type::i32, own - first)});
    return b.append(std::move(instr));
  });
  return b.finish();
}

std::string describe_vectors(const Kernel& kernel) {
  int width = 1;
  std::set<std::string> gathers;
  std::set<std::string> scatters;
  for (const Instr& instr : kernel.code) {
    width = std::max<int>(width, instr.lanes);
    bool is_scattered = (instr.op == Op::gather || instr.op == Op::scatter) && !instr.may_stray;
    if (instr.op == Op::load_lanes || instr.op == Op::store_lanes)
      is_scattered = instr.args.size() <= 4 && !is_shuffled(kernel[instr.args[2]]);
    if (!is_scattered || kernel.lines.empty()) continue;
    const Location& where = instr.line.number > 0 ? kernel.lines[instr.line.number - 1] : kernel.lines.back();
    const std::string_view file = where.file;
    (instr.type == Type::none ? scatters : gathers)
        .insert(fmt::format("{}:{}", file.substr(file.rfind('/') + 1), where.line));
  }
  std::string text = width == 1 ? "scalar" : fmt::format("{} lanes", width);
  if (!gathers.empty()) text += fmt::format("; gathers at {}", fmt::join(gathers, ", "));
  if (!scatters.empty()) text += fmt::format("; scatters at {}", fmt::join(scatters, ", "));
  return text;
}

}  // namespace isokern::ir
