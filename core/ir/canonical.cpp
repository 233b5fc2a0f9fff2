#include "core/ir/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

bool is_fixed(const Instr& instr) { return has_effect(instr) || is_collective(instr.op); }
bool names_array(const Instr& instr) { return is_access(instr.op) || instr.op == Op::local; }

/// The post-order number of each instruction, in a depth-first search from each effect through its operands.
std::vector<Value> finishing_times(const Kernel& kernel) {
  constexpr Value unseen = UINT32_MAX;
  std::vector<Value> times(kernel.size(), unseen);
  Value clock = 0;
  std::vector<std::pair<Value, size_t>> path;  // each instruction on it, with its next operand
  for (Value root = 0; root < kernel.size(); ++root) {
    if (is_fixed(kernel[root])) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [v, next] = path.back();
      if (next == kernel[v].args.size()) {
        times[v] = clock++;
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (times[kernel[v].args[next]] == unseen) path.emplace_back(kernel[v].args[next], 0);
    }
  }
  return times;
}

std::vector<uint32_t> inverse(const std::vector<uint32_t>& order) {
  std::vector<uint32_t> positions(order.size());
  for (uint32_t k = 0; k < order.size(); ++k) positions[order[k]] = k;
  return positions;
}

char letter_of(Parameter::Kind kind) {
  switch (kind) {
    case Parameter::Kind::pointer: return 'a';
    case Parameter::Kind::offset: return 'o';
    case Parameter::Kind::argument: return 'p';
    default: return 't';
  }
}

}  // namespace

std::vector<Value> canonical_order(const Kernel& kernel) {
  const std::vector<Value> times = finishing_times(kernel);
  std::vector<Value> order(kernel.size());
  std::iota(order.begin(), order.end(), 0);
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](Value v) { return is_fixed(kernel[v]); });
    std::stable_sort(first, end, [&](Value a, Value b) { return times[a] < times[b]; });
    first = end == order.end() ? end : end + 1;
  }
  return order;
}

std::vector<uint32_t> arrays_by_first_use(const Kernel& kernel, const std::vector<Value>& order) {
  std::vector<size_t> first_uses(kernel.arrays.size(), SIZE_MAX);
  for (size_t k = order.size(); k-- > 0;) {
    if (names_array(kernel[order[k]])) first_uses[kernel[order[k]].imm] = k;
  }
  std::vector<uint32_t> arrays(kernel.arrays.size());
  std::iota(arrays.begin(), arrays.end(), 0);
  std::ranges::stable_sort(arrays, {}, [&](uint32_t k) { return std::pair(kernel.arrays[k].space, first_uses[k]); });
  return arrays;
}

std::string key(const Kernel& kernel) {
  const std::vector<Value> order = canonical_order(kernel);
  const std::vector<uint32_t> arrays = arrays_by_first_use(kernel, order);
  const std::vector<uint32_t> values = inverse(order);
  const std::vector<uint32_t> array_numbers = inverse(arrays);

  Kernel renamed{kernel, {}};
  renamed.lines = {};
  // A schedule has done its work on the code. Only the length of the vector accesses still comes from it.
  renamed.schedule = {.vector_width = kernel.schedule.vector_width};
  for (size_t k = 0; k < arrays.size(); ++k) renamed.arrays[k] = kernel.arrays[arrays[k]];
  for (size_t k = 0; k < renamed.arguments.size(); ++k) renamed.arguments[k].name = fmt::format("p{}", k);
  for (const Value v : order) {
    Instr& instr = renamed.code.emplace_back(with_operands(kernel[v], values));
    if (names_array(instr)) instr.imm = array_numbers[instr.imm];
  }

  std::string text = print(renamed) + (kernel.staged ? "  stages and takes" : "  takes");
  for (const std::vector<Parameter>* list : {&kernel.parameters, &kernel.spilled}) {
    for (const auto [kind, index] : *list) {
      const bool of_array = kind == Parameter::Kind::pointer || kind == Parameter::Kind::offset;
      text += fmt::format(" {}{}", letter_of(kind), of_array ? array_numbers[index] : index);
    }
  }
  if (!kernel.cites_lines) return text;
  for (const Location& line : kernel.lines) text += fmt::format("\n  line {}:{}", line.file, line.line);
  return text;
}

}  // namespace isokern::ir
