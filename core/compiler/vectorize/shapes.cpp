#include "core/compiler/vectorize/shapes.hpp"

#include <algorithm>
#include <bit>

#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

constexpr LaneShape varying_shape{LaneShape::Kind::varying, std::nullopt};

/// A shape with this step, which is taken as a signed number of the type's width.
LaneShape linear_shape(Type type, std::optional<uint64_t> step) {
  if (!step) return {LaneShape::Kind::linear, std::nullopt};
  const auto value = static_cast<int64_t>(canonical(detail::integer_type(true, bytes(type)), *step));
  return {value == 0 ? LaneShape::Kind::uniform : LaneShape::Kind::linear, value, value == 1};
}

std::optional<uint64_t> constant_of(const Instr& instr) {
  return instr.op == Op::constant ? std::optional(instr.imm) : std::nullopt;
}

/// How many low bits of an integer are 0, from `zeros` of its operands.
template <class Zeros>
int count_zeros(const Kernel& kernel, const Instr& instr, const Zeros& zeros) {
  if (!is_integer(instr.type)) return 0;
  const auto of = [&](size_t k) { return zeros(instr.args[k]); };
  switch (instr.op) {
    case Op::constant: return std::countr_zero(instr.imm);
    case Op::add:
    case Op::sub:
    case Op::rem:
    case Op::bit_or: return std::min(of(0), of(1));
    case Op::select: return std::min(of(1), of(2));
    case Op::bit_and: return std::max(of(0), of(1));
    case Op::mul: return std::min(of(0) + of(1), 64);
    case Op::shl: return std::min(of(0) + static_cast<int>(constant_of(kernel[instr.args[1]]).value_or(0) % 64), 64);
    case Op::neg:
    case Op::cast: return of(0);
    default: return 0;
  }
}

}  // namespace

KernelFacts::KernelFacts(const Kernel& source)
    : kernel(source),
      match(match_regions(source)),
      intervals(find_intervals(source, INT64_MAX)),
      zeros(source.size()),
      is_used(source.size()) {
  for (Value v = 0; v < kernel.size(); ++v) {
    zeros[v] = count_zeros(kernel, kernel[v], [&](Value arg) { return zeros[arg]; });
    for (const Value arg : kernel[v].args) is_used[arg] = true;
  }
}

// It starts from all variables and regions being uniform, and repeats until nothing more is found to differ.
LaneShapes::LaneShapes(const KernelFacts& facts, Value loop, int width, bool is_aligned)
    : facts_(facts),
      kernel_(facts.kernel),
      loop_(loop),
      log_width_(std::countr_zero(static_cast<unsigned>(width))),
      entries_(facts.match[loop] - loop),
      is_private_(kernel_.arrays.size()) {
  at(loop) = {linear_shape(Type::i64, 1), is_aligned ? log_width_ : 0};
  for (Value v = loop + 1; v < facts.match[loop]; v = is_rare(kernel_[v]) ? facts.match[v] : v + 1) {
    if (is_loop(kernel_[v].op) || is_atomic(kernel_[v].op)) ignores_failures_ = false;
  }
  do {
    has_changed_ = false;
    open_.assign(1, {loop, loop, false, std::nullopt});
    for (Value v = loop + 1; v < facts.match[loop]; ++v) visit(v);
  } while (has_changed_ && is_valid_);
}

void LaneShapes::raise(bool& flag) {
  has_changed_ = has_changed_ || !flag;
  flag = true;
}

void LaneShapes::visit(Value v) {
  const Instr& instr = kernel_[v];
  if (instr.op == Op::local) is_private_[instr.imm] = true;
  if (instr.op == Op::end) open_.pop_back();
  if (instr.op == Op::variable || instr.op == Op::write) {
    assign(instr.op == Op::write ? instr.args[0] : v, (*this)[instr.args.back()]);
  }
  if (instr.op != Op::variable) {
    at(v).shape = shape_of(v);
    const bool follows_operands = at(v).shape.kind != LaneShape::Kind::varying;
    at(v).zeros = follows_operands ? count_zeros(kernel_, instr, [&](Value arg) { return zeros(arg); }) : 0;
  }

  const Region& region = open_.back();
  if (region.serial && !at(v).shape.is_uniform()) raise(at(*region.serial).is_divergent);
  // An item that waits for another of its own vector would wait for ever.
  if (instr.op == Op::atomic && region.may_spin && !region.serial && facts_.is_used[v]) is_valid_ = false;
  if (instr.op == Op::local && region.serial) is_valid_ = false;
  if (opens_region(instr.op)) enter(v);
  if (is_exit(instr.op) && !is_ignored(v)) leave(v);
}

void LaneShapes::assign(Value variable, const LaneShape& value) {
  if (variable < loop_) {
    is_valid_ = false;
    return;
  }
  if (value.is_uniform() && open_.back().divergent < variable) return;
  LaneShape& held = at(variable).shape;
  const LaneShape joined{LaneShape::Kind::varying, std::nullopt, held.may_be_consecutive || value.may_be_consecutive};
  has_changed_ = has_changed_ || held != joined;
  held = joined;
}

void LaneShapes::enter(Value opener) {
  const Instr& instr = kernel_[opener];
  if (std::ranges::any_of(instr.args, [&](Value arg) { return !(*this)[arg].is_uniform(); }))
    raise(at(opener).is_divergent);
  Region region = open_.back();
  region.opener = opener;
  if (at(opener).is_divergent) region.divergent = opener;
  region.may_spin = region.may_spin || instr.op == Op::loop;
  if (!region.serial && is_serial(instr)) region.serial = opener;
  open_.push_back(region);
}

void LaneShapes::leave(Value exit) {
  const auto is_target = [&](const Region& region) {
    return kernel_[exit].op == Op::return_if ? kernel_[region.opener].op == Op::block
                                             : is_loop(kernel_[region.opener].op);
  };
  const auto target = std::find_if(open_.rbegin(), open_.rend(), is_target);
  if (target == open_.rend() || target->opener == loop_ || target->serial != open_.back().serial) {
    is_valid_ = false;
    return;
  }
  if (at(exit).shape.is_uniform() && open_.back().divergent < target->opener) return;
  raise(at(exit).is_divergent);
  raise(at(target->opener).is_divergent);
  for (auto region = open_.rbegin(); region != target; ++region) at(region->opener).is_left = true;
}

LaneShape LaneShapes::shape_of(Value v) const {
  const Instr& instr = kernel_[v];
  const auto operand = [&](size_t k) { return (*this)[instr.args[k]]; };
  if (instr.op == Op::atomic || (is_access(instr.op) && is_private_[instr.imm])) return varying_shape;
  if (instr.op == Op::read) return operand(0);
  // All lanes take a loop's iterations together, whenever each stops.
  if (instr.op == Op::range && operand(0).is_uniform()) return {};
  if (std::ranges::all_of(instr.args, [&](Value arg) { return (*this)[arg].is_uniform(); })) return {};
  if (const std::optional<LaneShape> shape = affine_shape(v)) return *shape;
  if (const std::optional<LaneShape> shape = shape_of_run(v)) return *shape;
  return is_integer(instr.type) ? guess_shape(v) : varying_shape;
}

LaneShape LaneShapes::guess_shape(Value v) const {
  const Instr& instr = kernel_[v];
  const auto is_equal = [&](Value arg) { return (*this)[arg].is_uniform() || (*this)[arg].may_be_equal; };
  const auto counts = [&](size_t k) { return (*this)[instr.args[k]].may_be_consecutive; };
  const auto passes = [&](size_t k) { return counts(k) && is_equal(instr.args[1 - k]); };
  LaneShape shape = varying_shape;
  shape.may_be_equal = info(instr.op).pure && std::ranges::all_of(instr.args, is_equal);
  switch (instr.op) {
    case Op::select: shape.may_be_consecutive = counts(1) || counts(2); break;
    case Op::cast:
    case Op::range: shape.may_be_consecutive = counts(0); break;
    case Op::add: shape.may_be_consecutive = passes(0) || passes(1); break;
    case Op::sub:
    case Op::rem:
    case Op::bit_and: shape.may_be_consecutive = passes(0); break;
    // A division by an extent is a high product, a sum that looks consecutive, and a shift.
    case Op::mul_hi:
    case Op::shr:
    case Op::div: shape.may_be_equal = shape.may_be_equal || passes(0); break;
    default: break;
  }
  const bool has_short_period = instr.args.size() == 2 && instr.op != Op::add && instr.op != Op::sub &&
                                instr.op != Op::range &&
                                constant_of(kernel_[instr.args[1]]).value_or(UINT64_MAX) <
                                    (instr.op == Op::shr ? uint64_t(log_width_) : (uint64_t{1} << log_width_) - 1);
  return has_short_period && counts(0) ? varying_shape : shape;
}

std::optional<LaneShape> LaneShapes::affine_shape(Value v) const {
  const Instr& instr = kernel_[v];
  const auto is_affine = [&](Value arg) { return (*this)[arg].kind != LaneShape::Kind::varying; };
  if (!is_integer(instr.type) || !std::ranges::all_of(instr.args, is_affine)) return std::nullopt;
  const auto operand = [&](size_t k) { return (*this)[instr.args[k]]; };
  const auto step = [&](size_t k) -> std::optional<uint64_t> { return operand(k).step; };
  const auto with_steps = [&](std::optional<uint64_t> x, std::optional<uint64_t> y) {
    return linear_shape(instr.type, x && y ? evaluate(instr.op, instr.type, *x, *y) : std::nullopt);
  };
  switch (instr.op) {
    case Op::add:
    case Op::sub: return with_steps(step(0), step(1));
    case Op::mul:
      if (operand(0).is_uniform()) return with_steps(constant_of(kernel_[instr.args[0]]), step(1));
      [[fallthrough]];
    case Op::shl:
      if (!operand(1).is_uniform()) return std::nullopt;
      return with_steps(step(0), constant_of(kernel_[instr.args[1]]));
    case Op::neg: return linear_shape(instr.type, step(0) ? std::optional(0 - *step(0)) : std::nullopt);
    case Op::select:
      if (!operand(0).is_uniform() || !step(1) || step(1) != step(2)) return std::nullopt;
      return operand(1);
    case Op::cast: {
      const Value from = instr.args[0];
      if (bytes(instr.type) <= bytes(kernel_[from].type)) return linear_shape(instr.type, step(0));
      if (!step(0)) return std::nullopt;
      // Neighbouring lanes that had wrapped would lie nearly the type's whole range apart.
      const Interval all = Interval::of(kernel_[from].type);
      const Interval& some = facts_.intervals[from];
      const bool is_bounded = some.high - some.low + std::abs(*operand(0).step) <= all.high - all.low;
      if (!instr.in_range && !is_bounded && !is_aligned_run(from)) return std::nullopt;
      return linear_shape(instr.type, step(0));
    }
    default: return std::nullopt;
  }
}

bool LaneShapes::is_aligned_run(Value v) const { return (*this)[v].step == 1 && zeros(v) >= log_width_; }

/// The rules for consecutive lanes that start at a multiple of the width, and so differ only in their low bits.
std::optional<LaneShape> LaneShapes::shape_of_run(Value v) const {
  const Instr& instr = kernel_[v];
  if (instr.args.size() != 2 || !info(instr.op).pure) return std::nullopt;
  const Value run = instr.args[instr.op == Op::le ? 1 : 0];
  const Value other = instr.args[instr.op == Op::le ? 0 : 1];
  if (!is_aligned_run(run) || !(*this)[other].is_uniform()) return std::nullopt;
  const bool is_multiple = zeros(other) >= log_width_;
  const std::optional<uint64_t> constant = constant_of(kernel_[other]);
  const bool divides = is_multiple && facts_.intervals[run].low >= 0 && facts_.intervals[other].low > 0;
  const uint64_t low_bits = (uint64_t{1} << log_width_) - 1;
  const auto when = [](bool holds, LaneShape shape) { return holds ? std::optional(shape) : std::nullopt; };
  switch (instr.op) {
    case Op::lt:
    case Op::le: return when(is_multiple, {});
    case Op::div: return when(divides, {});
    case Op::rem: return when(divides, (*this)[run]);
    case Op::shr: return when(constant && *constant >= static_cast<uint64_t>(log_width_), {});
    case Op::bit_and:
      return is_multiple ? LaneShape() : when(constant && (*constant & low_bits) == low_bits, (*this)[run]);
    default: return std::nullopt;
  }
}

}  // namespace isokern::ir
