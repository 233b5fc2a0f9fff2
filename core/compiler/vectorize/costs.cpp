// Costs are in simple instructions, of which a processor runs about three in a cycle.
#include "core/compiler/vectorize/costs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/compiler/vectorize/vectorize.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

constexpr double unknown_iterations = 32;
constexpr double loop_cost = 2;
constexpr double mispredicted_share = 4;  // what a branch on data costs on average
constexpr int64_t max_private_bytes = 64 << 10;

bool is_free(Op op) {
  constexpr std::array ops{Op::constant, Op::argument, Op::variable, Op::read,  Op::write, Op::bit_cast,
                           Op::local,    Op::else_,    Op::end,      Op::block, Op::range, Op::loop};
  return std::ranges::find(ops, op) != ops.end();
}

double scalar_cost(const Kernel& kernel, const Instr& instr) {
  if (is_free(instr.op) || is_rare(instr) || (instr.op == Op::select && instr.imm != 0)) return 0;
  switch (instr.op) {
    case Op::cast: return is_integer(instr.type) && is_integer(kernel[instr.args[0]].type) ? 0.25 : 1.5;
    case Op::div:
    case Op::rem: return is_integer(instr.type) && kernel[instr.args[1]].op == Op::constant ? 4 : 12;
    case Op::sqrt: return 14;
    case Op::load_if:
    case Op::from_half:
    case Op::to_half:
    case Op::store: return 2;
    case Op::atomic: return kernel.arrays[instr.imm].space == Space::shared ? 4 : 40;
    default: return 1;
  }
}

/// The cost of one vector of a loop's iterations.
class Estimate {
 public:
  /// With a `width` of 1, it is that of the scalar code.
  Estimate(const KernelFacts& facts, const LaneShapes& shapes, const VectorUnit& unit, Value loop, int width)
      : facts_(facts), kernel_(facts.kernel), shapes_(shapes), unit_(unit), loop_(loop), width_(width) {
    for (Value v = loop; v < facts.match[loop]; ++v) {
      if (kernel_[v].op == Op::store) ++stores_[kernel_[v].imm];
      if (is_access(kernel_[v].op)) ++neighbours_[neighbourhood(kernel_[v])];
    }
  }

  [[nodiscard]] double total(bool is_masked) const {
    struct Region {
      double weight;
      bool is_masked;
      bool is_serial;
    };
    std::vector<Region> open{{1, is_masked, width_ == 1}};
    double cost = loop_cost;
    for (Value v = loop_ + 1; v < facts_.match[loop_]; ++v) {
      const Instr& instr = kernel_[v];
      if (instr.op == Op::end) open.pop_back();
      Region& here = open.back();
      const bool diverges = (opens_region(instr.op) || is_exit(instr.op)) && shapes_.is_divergent(v);
      const bool is_scalar = here.is_serial || (shapes_[v].kind != LaneShape::Kind::varying && !diverges);
      // A processor has more units for scalars than for vectors.
      if (!is_index_arithmetic(v))
        cost += here.weight *
                (is_scalar ? scalar_cost(kernel_, instr) : 1.25 * vector_cost(v, here.is_masked, here.weight > 1));
      if (diverges && here.is_serial && instr.op == Op::if_ && !is_rare(instr))
        cost += here.weight * mispredicted_share;
      if (diverges && is_exit(instr.op)) here.is_masked = true;
      if (!opens_region(instr.op)) continue;

      Region inner{here.weight, here.is_masked || (diverges && instr.op != Op::block), here.is_serial};
      if (is_rare(instr)) {
        inner.weight = 0;
      } else if (is_retry_loop(instr)) {
        inner = {here.weight * (here.is_serial ? 1 : 1.2 * width_), false, true};
      } else if (is_loop(instr.op)) {
        // A vector iterates until its last lane is done.
        const double waiting = diverges && !here.is_serial ? 1 + 0.1 * std::log2(width_) : 1;
        const std::optional<int64_t> count = count_iterations(kernel_, v);
        inner.weight *= waiting * (count ? static_cast<double>(*count) : unknown_iterations);
        cost += inner.weight * (waiting > 1 ? 3 * loop_cost : loop_cost);
      } else if (instr.op == Op::if_ && (here.is_serial || !diverges)) {
        inner.weight /= 2;
      }
      inner.weight = std::min(inner.weight, 1e30);
      open.push_back(inner);
    }
    return cost;
  }

 private:
  /// What the accesses share whose offsets differ only by a constant.
  using Neighbourhood = std::tuple<Op, uint64_t, Value>;
  [[nodiscard]] Neighbourhood neighbourhood(const Instr& access) const {
    return {access.op, access.imm, split_constant(kernel_, access.args[0]).first};
  }

  /// Whether the instruction is of the kind that leaves a loop, or becomes part of an address.
  [[nodiscard]] bool is_index_arithmetic(Value v) const {
    return info(kernel_[v].op).pure && is_integer(kernel_[v].type) && shapes_[v].kind != LaneShape::Kind::varying;
  }

  [[nodiscard]] double registers(Type type) const { return std::max(1, width_ * bytes(type) / unit_.bytes); }

  [[nodiscard]] double vector_cost(Value v, bool is_masked, bool is_in_loop) const {
    const Instr& instr = kernel_[v];
    // The loop over the lanes takes each operand out through the stack.
    if (instr.op == Op::atomic) return width_ * (scalar_cost(kernel_, instr) + 8);
    if (is_access(instr.op)) return access_cost(instr, is_masked || instr.op == Op::load_if, is_in_loop);
    if (instr.op == Op::write) return is_masked ? registers(kernel_[instr.args[0]].type) : 0;
    if (instr.op == Op::if_ || is_exit(instr.op)) return 3;
    if (is_free(instr.op)) return 0;

    const Type operand = kernel_[instr.args.back()].type;
    const double count = std::max(registers(instr.type), registers(operand));
    const bool is_long =
        (is_integer(instr.type) && bytes(instr.type) == 8) || (is_integer(operand) && bytes(operand) == 8);
    const bool lacks_long = is_long && !unit_.has_mask_registers;
    const double by_lanes = width_ * (scalar_cost(kernel_, instr) + 2);
    switch (instr.op) {
      case Op::div:
      case Op::rem:
        if (is_float(instr.type)) return 12 * count;
        return is_long || kernel_[instr.args[1]].op != Op::constant ? by_lanes : 7 * count;
      case Op::sqrt: return 14 * count;
      case Op::mul_hi: return is_long ? by_lanes : 5 * count;
      case Op::mul: return (lacks_long || bytes(instr.type) == 1 ? 3 : 1) * count;
      case Op::clz:
      case Op::popcount: return 10 * count;
      case Op::cast: return lacks_long && (is_float(instr.type) || is_float(operand)) ? by_lanes : count;
      default: return count;
    }
  }

  [[nodiscard]] double access_cost(const Instr& instr, bool is_masked, bool is_in_loop) const {
    const Type type = kernel_.arrays[instr.imm].type;
    const bool stores = instr.op == Op::store;
    const LaneShape offset = shapes_[instr.args[0]];
    const bool has_masks = unit_.has_mask_registers || (unit_.masks_words && bytes(type) >= 4);
    if (offset.is_uniform() && (shapes_.is_private(instr.imm) || !stores)) return 2 * registers(type);

    const int64_t step = shapes_.is_private(instr.imm) ? 0 : std::abs(offset.step.value_or(0));
    if (step == 1 || (offset.may_be_consecutive && !shapes_.is_private(instr.imm))) {
      const double plain = (stores ? 2 : 1) * registers(type) + (step == 1 ? 0 : 6);
      // A masked store cannot bypass the caches, as a scalar one can.
      if (is_masked && kernel_.arrays[instr.imm].nontemporal) return plain + 3.0 * width_;
      if (!is_masked || unit_.has_mask_registers) return plain;
      return has_masks ? plain * (stores ? 5 : 2) : 2.0 * width_;
    }
    if (step > 1 && step <= max_masked_step && is_masked && !stores && unit_.has_mask_registers)
      return 3 * static_cast<double>(step) * registers(type);
    if (step > 1 && step <= max_shuffled_step && !is_masked) {
      if (!stores) return 1.5 * static_cast<double>(step) * registers(type);
      // Narrow elements are quick to zip only within 16 bytes.
      const bool crosses = bytes(type) < 4 && width_ * bytes(type) > wide_bytes;
      if (stores_.at(instr.imm) >= step) return (crosses ? 16 : 4) * registers(type);
    }
    if (offset.is_linear() && !is_masked && (step == 0 || step > max_shuffled_step) && !shapes_.is_private(instr.imm)) {
      const ArrayInfo& array = kernel_.arrays[instr.imm];
      const int side = stores ? count_transposed(type, width_) : count_grouped(type);
      const bool may_merge = side <= width_ && (stores || (!array.written && !array.aliased));
      if (may_merge && neighbours_.at(neighbourhood(instr)) >= side)
        return std::log2(side) * registers(type) + 1.0 * width_ / side;
    }
    // In a loop, each item would walk through memory by itself. All lanes together defeat the caches and the
    // prefetchers.
    const double each = offset.is_linear() && is_in_loop ? 7 : 4;
    const int record = kernel_.arrays[instr.imm].record;
    if (!stores && record > 1 && bytes(type) >= 4 && !offset.is_linear()) return width_ * 4.5 / std::min(record, 3);
    if (stores) return width_ * (unit_.has_mask_registers || !is_masked ? each : each + 2);
    return width_ * (unit_.has_mask_registers ? 0.75 * each : has_masks || !is_masked ? each : each + 2);
  }

  const KernelFacts& facts_;
  const Kernel& kernel_;
  const LaneShapes& shapes_;
  const VectorUnit& unit_;
  Value loop_;
  int width_;
  std::map<uint64_t, int64_t> stores_;  // by array
  std::map<Neighbourhood, int> neighbours_;
};

class Planner {
 public:
  Planner(const KernelFacts& facts, const VectorUnit& unit) : facts_(facts), kernel_(facts.kernel), unit_(unit) {}

  std::map<Value, LoopPlan> run() {
    plan_within(0, kernel_.size());
    return std::move(plans_);
  }

 private:
  /// Plans the outermost loops over items in [first, end), and returns the least share of the scalar time that one of
  /// them then takes.
  double plan_within(Value first, Value end) {
    double best = 1;
    for (Value v = first; v < end; ++v) {
      if (!is_independent(kernel_[v])) continue;
      const double inner = plan_within(v + 1, facts_.match[v]);
      const auto [plan, share] = has_long_inner_loop(v) ? std::pair(LoopPlan(), 1.0) : best_plan(v);
      if (share < inner) {
        plans_.erase(plans_.upper_bound(v), plans_.end());
        plans_[v] = plan;
      }
      best = std::min({best, inner, share});
      v = facts_.match[v];
    }
    return best;
  }

  /// Whether a loop over items lies inside that is long enough to fill the vectors.
  [[nodiscard]] bool has_long_inner_loop(Value loop) const {
    for (Value v = loop + 1; v < facts_.match[loop]; ++v) {
      if (is_independent(kernel_[v]) && count_iterations(kernel_, v).value_or(INT64_MAX) >= 16) return true;
    }
    return false;
  }

  [[nodiscard]] std::pair<LoopPlan, double> best_plan(Value loop) const {
    constexpr Value max_copied = 256;
    constexpr Value max_copied_if_masks_cost = 4096;
    const Value size = facts_.match[loop] - loop;
    const std::optional<int64_t> count = count_iterations(kernel_, loop);
    // A loop that only some items of a group enter may be short.
    const double iterations = count ? static_cast<double>(*count) : kernel_.group_size > 0 ? kernel_.group_size : 1024;
    int64_t private_bytes = 0;
    int narrowest = 8;
    for (Value v = loop; v < facts_.match[loop]; ++v) {
      const Instr& instr = kernel_[v];
      if (instr.op == Op::local) private_bytes += kernel_.arrays[instr.imm].local_bytes();
      if (is_access(instr.op) && !is_atomic(instr.op))
        narrowest = std::min(narrowest, bytes(kernel_.arrays[instr.imm].type));
      if (instr.type == Type::f32) narrowest = std::min(narrowest, 4);
    }

    LoopPlan best;
    double best_share = 1;
    // The widest vector fills two registers of a short body, which hides latency, and one of a long body.
    const int widest = std::min(unit_.bytes / narrowest * (size <= 64 ? 2 : 1), 64);
    int width = 2;
    while (width < unit_.bytes / 8 && width < iterations) width *= 2;
    for (; width <= widest && iterations > 0; width *= 2) {
      const LaneShapes shapes(facts_, loop, width,
                              facts_.zeros[kernel_[loop].args[0]] >= std::countr_zero(unsigned(width)));
      if (!shapes.is_valid() || private_bytes * width > max_private_bytes) break;
      const double scalar = Estimate(facts_, shapes, unit_, loop, 1).total(false);
      const Estimate vector(facts_, shapes, unit_, loop, width);
      const double whole = vector.total(false);
      const double masked = vector.total(true);
      const double rest = count ? static_cast<double>(*count % width) : width / 2.0;
      const double rest_cost = rest == 0 ? 0 : std::min(masked, rest * scalar);
      const double share = (std::floor(iterations / width) * whole + rest_cost) / (iterations * scalar);
      // A wider vector has to pay for its registers and its longer code.
      if (share > 0.9 * best_share) continue;
      best_share = share;
      best = {.width = width,
              .has_whole_strips =
                  rest == 0 || size <= max_copied || (size <= max_copied_if_masks_cost && masked > 1.05 * whole),
              .has_scalar_rest = rest * scalar < masked};
    }
    return {best, best_share};
  }

  const KernelFacts& facts_;
  const Kernel& kernel_;
  const VectorUnit& unit_;
  std::map<Value, LoopPlan> plans_;
};

}  // namespace

std::optional<int64_t> count_iterations(const Kernel& kernel, Value loop) {
  if (kernel[loop].op != Op::range) return std::nullopt;
  const Instr& start = kernel[kernel[loop].args[0]];
  const Instr& stop = kernel[kernel[loop].args[1]];
  if (start.op != Op::constant || stop.op != Op::constant) return std::nullopt;
  if (evaluate(Op::lt, start.type, start.imm, stop.imm) == 0U) return 0;
  return static_cast<int64_t>(std::min<uint64_t>(stop.imm - start.imm, INT64_MAX));
}

std::map<Value, LoopPlan> plan_loops(const KernelFacts& facts, const VectorUnit& unit) {
  return Planner(facts, unit).run();
}

}  // namespace isokern::ir
