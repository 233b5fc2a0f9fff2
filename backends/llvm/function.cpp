#include "backends/llvm/function.hpp"

#include <algorithm>

namespace isokern::llvm {

std::string Operand::type() const {
  const std::string scalar = !is_float    ? fmt::format("i{}", bits)
                             : bits == 16 ? "half"
                             : bits == 32 ? "float"
                                          : "double";
  return lanes == 1 ? scalar : fmt::format("<{} x {}>", lanes, scalar);
}

std::string Operand::suffix() const {
  return fmt::format("{}{}{}", lanes == 1 ? "" : fmt::format("v{}", lanes), is_float ? 'f' : 'i', bits);
}

Operand type_of(ir::Type type, int lanes) {
  return {type == ir::Type::boolean ? 1 : ir::bits(type), ir::is_float(type), lanes};
}

Operand integer(int bits, int64_t value) { return {bits, false, 1, std::to_string(value)}; }

std::string Function::allocate(const std::string& type, std::string name) {
  // An array starts a cache line. A variable ends up in a register.
  const char* const alignment = name.empty() ? "" : ", align 64";
  if (name.empty()) name = new_name();
  allocations_ += fmt::format("  {} = alloca {}{}\n", name, type, alignment);
  return name;
}

Operand Function::binary(std::string_view op, const Operand& a, const Operand& b) {
  const bool compares = op.substr(1).starts_with("cmp");
  return add(compares ? a.integers(1) : a, "{} {}, {}", op, a.typed(), splat(b, a.lanes).name);
}

Operand Function::convert(std::string_view op, const Operand& x, const Operand& to) {
  return add(to, "{} {} to {}", op, x.typed(), to.type());
}

Operand Function::resize(const Operand& x, int bits) {
  return x.bits == bits ? x : convert(x.bits < bits ? "sext" : "trunc", x, x.integers(bits));
}

Operand Function::splat(const Operand& x, int lanes) {
  if (x.lanes == lanes) return x;
  const Operand type = x.with_lanes(lanes);
  const Operand first = add(type, "insertelement {} poison, {}, i32 0", type.type(), x.typed());
  return add(type, "shufflevector {}, {} poison, <{} x i32> zeroinitializer", first.typed(), type.type(), lanes);
}

std::string Function::call(const std::string& result, const std::string& name,
                           const std::vector<std::pair<std::string, std::string>>& arguments) {
  std::string types;
  std::string list;
  for (const auto& [type, value] : arguments) {
    types += (types.empty() ? "" : ", ") + type;
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", type, value);
  }
  declarations_.insert(fmt::format("declare {} @llvm.{}({})\n", result.empty() ? "void" : result, name, types));
  if (!result.empty()) return add({}, "call {} @llvm.{}({})", result, name, list).name;
  line("call void @llvm.{}({})", name, list);
  return {};
}

Operand Function::intrinsic(std::string_view name, const std::vector<Operand>& operands, std::string_view flag) {
  std::vector<std::pair<std::string, std::string>> arguments;
  arguments.reserve(operands.size() + 1);
  for (const Operand& operand : operands) arguments.emplace_back(operand.type(), operand.name);
  if (!flag.empty()) arguments.emplace_back("i1", flag);
  Operand result = operands[0];
  result.name = call(result.type(), fmt::format("{}.{}", name, result.suffix()), arguments);
  return result;
}

Operand Function::value(ir::Value v) const {
  const ir::Instr& instr = kernel[v];
  if (instr.op != ir::Op::constant) return values_.at(v);
  Operand constant = type_of(instr.type);
  const int spare = 64 - constant.bits;
  const int64_t number = static_cast<int64_t>(instr.imm << spare) >> spare;
  constant.name = constant.is_float    ? fmt::format("bitcast (i{} {} to {})", constant.bits, number, constant.type())
                  : constant.bits == 1 ? fmt::to_string(number != 0)
                                       : fmt::to_string(number);
  return constant;
}

Operand Function::predicate(ir::Value v, int lanes) {
  const Operand x = value(v);
  if (x.bits == 1) return splat(x, lanes);
  return add(x.integers(1), "icmp slt {}, zeroinitializer", x.typed());
}

int Function::mask_bits(int lanes) const {
  if (lanes == 1 || unit.has_mask_registers) return 1;
  return lanes * 8 <= unit.bytes ? 64 : std::clamp(16 * unit.bytes / lanes, 8, 32);
}

}  // namespace isokern::llvm
