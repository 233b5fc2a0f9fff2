#include "core/proof/witness.hpp"

#include "core/device/view.hpp"
#include "core/ir/builder.hpp"
#include "core/ir/diagnostics.hpp"

namespace isokern::proof {
namespace {

/// The maximum number of instructions that are evaluated for one value, and of conditions for one access.
constexpr int max_evaluated = 512;

}  // namespace

int64_t Launch::extent(const ir::Instr& access, size_t subscript) const {
  const ir::ArrayInfo& array = outline.kernel.arrays[access.imm];
  const bool linear = ir::is_linear_access(access.op);
  if (array.space != ir::Space::device) return linear ? array.local_size() : array.extents[subscript];
  const Shape& own = recording.arrays[access.imm].view->shape;
  return linear ? own.size() : own[subscript];
}

std::string Launch::describe(const ir::Instr& access, std::span<const int64_t> subscripts) const {
  const ir::ArrayInfo& array = outline.kernel.arrays[access.imm];
  const detail::View* const view = array.space == ir::Space::device ? recording.arrays[access.imm].view.get() : nullptr;
  return detail::describe_element(ir::is_linear_access(access.op), subscripts) + " of " +
         detail::describe_array(array, view != nullptr ? view->shape : Shape(array.extents),
                                view != nullptr ? view->origin : recording.sites[array.site]);
}

int64_t Witness::chosen(FreeSymbol::Kind kind, uint64_t of) const {
  const std::vector<FreeSymbol>& free = launch_.symbolic.free;
  for (size_t k = 0; k < free.size(); ++k) {
    if (free[k].kind == kind && free[k].of == of) return values_[k];
  }
  return 0;
}

int64_t Witness::item() const {
  int64_t position = 0;
  for (int axis = 0; axis < launch_.shape.rank(); ++axis)
    position = position * launch_.shape[axis] + chosen(FreeSymbol::Kind::coordinate, static_cast<uint64_t>(axis));
  return position;
}

int64_t Witness::local_item() const {
  const std::vector<int64_t>& group = launch_.outline.kernel.group;
  int64_t position = 0;
  for (size_t axis = 0; axis < group.size(); ++axis)
    position = position * group[axis] + chosen(FreeSymbol::Kind::local_position, axis);
  return position;
}

std::string Witness::describe() const {
  return detail::describe_item(launch_.outline.kernel, launch_.shape, item(), local_item());
}

bool Witness::iterates(Value range) const {
  std::array<Int128, 3> bounds{};
  for (size_t k = 0; k < bounds.size(); ++k) {
    const std::optional<uint64_t> bits = value(launch_.outline.kernel[range].args[k]);
    if (!bits) return false;
    bounds[k] = static_cast<int64_t>(*bits);
  }
  const auto [start, stop, step] = bounds;
  const Int128 counter = start + step * chosen(FreeSymbol::Kind::iteration, range);
  return step > 0 ? counter < stop : step < 0 && counter > stop;
}

bool Witness::reaches(uint32_t condition) const {
  using enum Condition::Kind;
  const std::vector<Condition>& all = launch_.outline.conditions;
  if (condition == Outline::never || all[condition].depth > max_evaluated) return false;
  for (; condition != Outline::root; condition = all[condition].parent) {
    const auto [kind, at, parent, depth] = all[condition];
    if (kind == unknown || (kind == iterates_once && chosen(FreeSymbol::Kind::iteration, at) > 0)) return false;
    if (kind == holds || kind == fails ? value(at) != uint64_t{kind == holds} : !this->iterates(at)) return false;
  }
  return true;
}

std::optional<uint64_t> Witness::value(Value v) const {
  int fuel = max_evaluated;
  return evaluate(v, fuel);
}

std::optional<std::vector<int64_t>> Witness::subscripts(const ir::Instr& access) const {
  std::vector<int64_t> all;
  for (const Value index : ir::subscripts(access)) {
    const std::optional<uint64_t> bits = value(index);
    if (!bits) return std::nullopt;
    all.push_back(static_cast<int64_t>(*bits));
  }
  return all;
}

std::optional<uint64_t> Witness::evaluate(Value v, int& fuel) const {
  const ir::Instr& instr = launch_.outline.kernel[v];
  const bool is_integral = instr.type == ir::Type::boolean || ir::is_integer(instr.type);
  if (--fuel < 0 || !is_integral || !(ir::info(instr.op).pure || instr.op == Op::range)) return std::nullopt;
  if (instr.op == Op::select) {
    const std::optional<uint64_t> condition = evaluate(instr.args[0], fuel);
    return condition ? evaluate(instr.args[*condition != 0 ? 1 : 2], fuel) : std::nullopt;
  }
  std::array<uint64_t, 3> operands{};
  for (size_t k = 0; k < instr.args.size(); ++k) {
    const std::optional<uint64_t> operand = evaluate(instr.args[k], fuel);
    if (!operand) return std::nullopt;
    operands[k] = *operand;
  }
  const std::optional<uint64_t> bits = apply(v, std::span(operands).first(instr.args.size()));
  return bits ? std::optional(ir::canonical(instr.type, *bits)) : std::nullopt;
}

std::optional<uint64_t> Witness::apply(Value v, std::span<const uint64_t> x) const {
  const ir::Kernel& kernel = launch_.outline.kernel;
  const ir::Instr& instr = kernel[v];
  switch (instr.op) {
    case Op::constant: return instr.imm;
    case Op::scalar: return launch_.recording.scalars[instr.imm];
    case Op::extent: return launch_.shape[instr.imm];
    case Op::item: return item();
    case Op::local_item: return local_item();
    case Op::local_position: return chosen(FreeSymbol::Kind::local_position, instr.imm);
    case Op::coordinate:
      if (!ir::is_own_coordinate(kernel, instr)) return std::nullopt;
      return chosen(FreeSymbol::Kind::coordinate, instr.imm);
    case Op::range: return x[0] + x[2] * static_cast<uint64_t>(chosen(FreeSymbol::Kind::iteration, v));
    case Op::cast: return instr.type == ir::Type::boolean ? uint64_t{x[0] != 0} : x[0];
    case Op::neg: return 0 - x[0];
    case Op::bit_not: return ~x[0];
    default: return x.size() == 2 ? ir::evaluate(instr.op, kernel[instr.args[0]].type, x[0], x[1]) : std::nullopt;
  }
}

}  // namespace isokern::proof
