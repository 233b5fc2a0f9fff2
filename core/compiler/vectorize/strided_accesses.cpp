// What becomes of the accesses whose lanes are not consecutive: merging them where possible, and reporting the others.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::ir {
namespace {

/// An offset as a value and a constant that is added to it.
std::pair<Value, int64_t> split_constant(const Kernel& kernel, Value offset) {
  const Instr& instr = kernel[offset];
  if (instr.op == Op::constant) return {UINT32_MAX, static_cast<int64_t>(instr.imm)};
  if (instr.op != Op::add || kernel[instr.args[1]].op != Op::constant) return {offset, 0};
  return {instr.args[0], static_cast<int64_t>(kernel[instr.args[1]].imm)};
}

/// The step of a load_lanes or a store_lanes if it is small and constant, and all lanes take part; else 0.
int64_t shuffled_step(const Kernel& kernel, const Instr& access) {
  const Instr& step = kernel[access.args[2]];
  const auto value = static_cast<int64_t>(step.imm);
  const bool is_masked = kernel[access.args[1]].op != Op::constant || kernel[access.args[1]].imm == 0;
  return step.op == Op::constant && !is_masked && value >= -max_shuffled_step && value <= max_shuffled_step ? value : 0;
}

}  // namespace

// Each store of a run moves down to the last, so nothing else may touch the array in between.
Kernel interleave_stores(const Kernel& kernel) {
  struct Run {
    Value base;
    int64_t step;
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
    const int64_t step = instr.op == Op::store_lanes ? shuffled_step(kernel, instr) : 0;
    const auto [base, constant] = split_constant(kernel, instr.args[0]);
    std::erase_if(open, [&, base = base, constant = constant](const auto& entry) {
      const Run& run = entry.second;
      if (entry.first != instr.imm) return kernel.arrays[entry.first].aliased && kernel.arrays[instr.imm].aliased;
      return run.step != step || run.base != base || run.stores.contains(constant);
    });
    if (step < 2) continue;
    std::map<int64_t, Value>& stores = open.try_emplace(instr.imm, Run{base, step, {}}).first->second.stores;
    stores[constant] = v;
    if (std::ssize(stores) < step) continue;
    if (stores.rbegin()->first - stores.begin()->first == step - 1) {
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
  constexpr int64_t max_span = 4;
  using Key =
      std::tuple<uint64_t, Value, Value, Value>;  // the array, the base of the offsets, the mask and the stretch
  std::map<Key, std::set<int64_t>> constants;
  std::map<Value, Key> keys;
  Value stretch = 0;  // the first instruction of the straight code in which the gather lies
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (has_effect(instr) && !is_access(instr.op) && instr.op != Op::write) stretch = v;
    if (instr.op != Op::gather || instr.lanes < max_span || bytes(instr.type) < 4) continue;
    if (kernel.arrays[instr.imm].written || kernel.arrays[instr.imm].aliased) continue;
    const auto [base, constant] = split_constant(kernel, instr.args[0]);
    constants[keys[v] = {instr.imm, base, instr.args[1], stretch}].insert(constant);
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
    if (instr.op == Op::load_lanes || instr.op == Op::store_lanes) {
      const Instr& step = kernel[instr.args[2]];
      is_scattered = step.op != Op::constant || step.imm + max_shuffled_step > 2 * max_shuffled_step;
    }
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
