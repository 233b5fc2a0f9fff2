#include "core/ir/builder.hpp"

#include <algorithm>
#include <bit>

#include "core/support/integers.hpp"

namespace isokern::ir {
namespace {

auto identity(const Argument& argument) {
  return std::tuple(argument.source, argument.index, argument.transform, argument.type);
}

}  // namespace

Builder::Builder(const KernelHeader& model, Stage stage) : kernel_{model, {}} {
  kernel_.stage = stage;
  for (size_t k = 0; k < kernel_.arguments.size(); ++k) arguments_.emplace(identity(kernel_.arguments[k]), k);
}

size_t Builder::Hash::operator()(const Instr& instr) const {
  uint64_t hash = detail::mix(static_cast<uint64_t>(instr.op) << 8 | static_cast<uint64_t>(instr.type), 0);
  hash = detail::mix(hash, instr.imm << 1 | instr.part);
  for (const Value arg : instr.args) hash = detail::mix(hash, arg);
  return hash;
}

Value Builder::append(Instr instr) {
  if (instr.op == Op::else_ || instr.op == Op::end) {
    for (; merged_.size() > regions_.back(); merged_.pop_back()) visible_.erase(kernel_[merged_.back()]);
    regions_.pop_back();
  }
  if (opens_region(instr.op) || instr.op == Op::else_) regions_.push_back(merged_.size());
  infer_lanes(instr);
  kernel_.code.push_back(std::move(instr));
  return kernel_.size() - 1;
}

void Builder::infer_lanes(Instr& instr) const {
  if (kernel_.stage != Stage::vectorized || instr.op == Op::any || instr.op == Op::extract) return;
  for (const Value arg : instr.args) instr.lanes = std::max(instr.lanes, kernel_[arg].lanes);
}

bool Builder::mergeable(const Instr& instr) const {
  if (!is_load(instr) && instr.op != Op::load_wide && instr.op != Op::load_lanes && instr.op != Op::gather)
    return info(instr.op).pure;
  const ArrayInfo& array = kernel_.arrays[instr.imm];
  return !array.written && !array.aliased;
}

Value Builder::emit(Instr instr) {
  if (const std::optional<Value> folded = fold(*this, instr)) return *folded;
  if (!mergeable(instr)) return append(std::move(instr));
  infer_lanes(instr);
  const auto [entry, is_new] = visible_.try_emplace(instr, kernel_.size());
  if (is_new) merged_.push_back(append(std::move(instr)));
  return entry->second;
}

Value Builder::op(Op op, Value a, Value b) {
  return emit({op, info(op).form == OperandForm::compare ? Type::boolean : type(a), 0, {a, b}});
}

Value Builder::real(Type type, double value) {
  return bits(type,
              type == Type::f32 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value));
}

Value Builder::argument(const Argument& argument) {
  const auto [entry, is_new] = arguments_.try_emplace(identity(argument), kernel_.arguments.size());
  if (is_new) kernel_.arguments.push_back(argument);
  return emit({Op::argument, argument.type, entry->second});
}

uint64_t Builder::add_buffer(Space space, Type type, int64_t size) {
  const uint64_t array = add_array({.type = type,
                                    .space = space,
                                    .rank = 1,
                                    .extents = {size},
                                    .written = true,
                                    .aliased = false,
                                    .internal = true});
  if (space == Space::local) append({Op::local, Type::none, array});
  return array;
}

std::optional<uint64_t> Builder::known(Value value) const {
  const Instr& instr = kernel_[value];
  if (instr.op != Op::constant || is_float(instr.type)) return std::nullopt;
  return instr.imm;
}

}  // namespace isokern::ir
