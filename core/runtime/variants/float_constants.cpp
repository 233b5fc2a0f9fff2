#include "core/runtime/variants/float_constants.hpp"

#include <algorithm>
#include <cmath>

namespace isokern::detail {
namespace {

/// An item with fewer operations waits for memory, whatever its numbers are.
constexpr double min_item_operations = 100;
/// The operations that launches must have done before their floats are compiled in.
constexpr double first_due_on_gpus = 0x1p28;
constexpr double first_due_on_cpus = 0x1p26;
/// Each compilation that is wasted, after the first, makes the next wait for this many times more work.
constexpr double back_off = 32;

/// A guess at the arithmetic operations of one item, given the host numbers that bound its loops.
double count_operations(const ir::Kernel& kernel, std::span<const uint64_t> scalars) {
  constexpr double unknown_iterations = 16;
  constexpr double function_operations = 16;
  const auto known = [&](ir::Value v) -> std::optional<double> {
    while (kernel[v].op == Op::cast) v = kernel[v].args[0];
    const ir::Instr& instr = kernel[v];
    if (!ir::is_integer(instr.type) || (instr.op != Op::constant && instr.op != Op::scalar)) return std::nullopt;
    return static_cast<double>(static_cast<int64_t>(instr.op == Op::scalar ? scalars[instr.imm] : instr.imm));
  };
  std::vector<double> weights{1};
  double operations = 0;
  for (const ir::Instr& instr : kernel.code) {
    const ir::Category category = ir::info(instr.op).category;
    if (category != ir::Category::other && !instr.args.empty())
      operations += weights.back() * (category == ir::Category::function ? function_operations : 1);
    if (instr.op == Op::end) weights.pop_back();
    if (!ir::opens_region(instr.op)) continue;
    double iterations = ir::is_loop(instr.op) ? unknown_iterations : 1;
    if (instr.op == Op::range) {
      const std::optional<double> start = known(instr.args[0]);
      const std::optional<double> stop = known(instr.args[1]);
      const std::optional<double> step = known(instr.args[2]);
      if (start && stop && step && *step != 0) iterations = std::max((*stop - *start) / *step, 1.0);
    }
    weights.push_back(std::min(weights.back() * iterations, 0x1p60));
  }
  return operations;
}

}  // namespace

FloatConstants::FloatConstants(const ir::Kernel& kernel, const Recording& recording, bool is_on_gpu)
    : item_operations_(count_operations(kernel, recording.scalars)),
      due_operations_(is_on_gpu ? first_due_on_gpus : first_due_on_cpus) {
  if (item_operations_ < min_item_operations) return;
  std::vector<bool> is_listed(recording.scalars.size());
  for (const Node& node : recording.nodes) {
    if (node.kind != Node::Kind::instr || node.op != Op::scalar || !ir::is_float(node.type)) continue;
    if (static_cast<Binding>(node.b) == Binding::argument || is_listed[node.a]) continue;
    is_listed[node.a] = true;
    steady_.push_back({node.a, recording.scalars[node.a]});
  }
}

void FloatConstants::observe(std::span<const uint64_t> scalars) {
  std::erase_if(steady_, [&](const Steady& each) { return scalars[each.scalar] != each.bits; });
}

void FloatConstants::note_waste() {
  if (std::exchange(has_wasted_, true)) due_operations_ *= back_off;
}

int64_t FloatConstants::launches_due(int64_t items) const {
  return static_cast<int64_t>(
      std::clamp(std::ceil(due_operations_ / (item_operations_ * static_cast<double>(items))), 1.0, 0x1p60));
}

std::vector<ir::ScalarClass> FloatConstants::added_to(std::vector<ir::ScalarClass> classes) const {
  for (const auto [scalar, bits] : steady_) classes[scalar] = {ir::ScalarClass::Kind::constant, bits};
  return classes;
}

}  // namespace isokern::detail
