#include "backends/codegen/spirv_module.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/support/fail.hpp"

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Type;
using Id = SpirvModule::Id;

/// An operation's opcode by the kind of its first operand. A name in lower case is a function of OpenCL.std.
struct Spelling {
  Op op;
  std::string_view on_signed;
  std::string_view on_unsigned;
  std::string_view on_float = {};
  std::string_view on_bool = {};
};

constexpr std::array spellings = std::to_array<Spelling>({
    {Op::add, "OpIAdd", "OpIAdd", "OpFAdd"},
    {Op::sub, "OpISub", "OpISub", "OpFSub"},
    {Op::mul, "OpIMul", "OpIMul", "OpFMul"},
    {Op::div, "OpSDiv", "OpUDiv", "OpFDiv"},
    {Op::rem, "OpSRem", "OpUMod"},
    {Op::neg, {}, {}, "OpFNegate"},
    {Op::bit_and, "OpBitwiseAnd", "OpBitwiseAnd", {}, "OpLogicalAnd"},
    {Op::bit_or, "OpBitwiseOr", "OpBitwiseOr", {}, "OpLogicalOr"},
    {Op::bit_xor, "OpBitwiseXor", "OpBitwiseXor", {}, "OpLogicalNotEqual"},
    {Op::bit_not, "OpNot", "OpNot", {}, "OpLogicalNot"},
    {Op::shl, "OpShiftLeftLogical", "OpShiftLeftLogical"},
    {Op::shr, "OpShiftRightArithmetic", "OpShiftRightLogical"},
    {Op::eq, "OpIEqual", "OpIEqual", "OpFOrdEqual"},
    {Op::ne, "OpINotEqual", "OpINotEqual", "OpFUnordNotEqual"},
    {Op::lt, "OpSLessThan", "OpULessThan", "OpFOrdLessThan"},
    {Op::le, "OpSLessThanEqual", "OpULessThanEqual", "OpFOrdLessThanEqual"},
    {Op::select, {}, {}, {}, "OpSelect"},
    {Op::sqrt, {}, {}, "sqrt"},
    {Op::fma, {}, {}, "fma"},
    {Op::floor, {}, {}, "floor"},
    {Op::ceil, {}, {}, "ceil"},
    {Op::trunc, {}, {}, "trunc"},
    {Op::rint, {}, {}, "rint"},
    {Op::popcount, {}, "popcount"},
    {Op::clz, {}, "clz"},
    {Op::mul_hi, {}, "u_mul_hi"},
    {Op::fast_exp2, {}, {}, "native_exp2"},
    {Op::fast_log2, {}, {}, "native_log2"},
    {Op::fast_sin, {}, {}, "native_sin"},
    {Op::fast_cos, {}, {}, "native_cos"},
    {Op::fast_rsqrt, {}, {}, "native_rsqrt"},
    {Op::fast_div, {}, {}, "native_divide"},
    {Op::fast_sqrt, {}, {}, "native_sqrt"},
});

std::string_view spelling(Op op, Type type) {
  const auto* const row = std::ranges::find(spellings, op, &Spelling::op);
  if (row == spellings.end()) return {};
  if (ir::is_float(type)) return row->on_float;
  return type == Type::boolean ? row->on_bool : ir::is_signed(type) ? row->on_signed : row->on_unsigned;
}

// SPIR-V's scopes.
constexpr uint32_t device = 1;
constexpr uint32_t workgroup = 2;
// SPIR-V's memory semantics.
constexpr uint32_t relaxed = 0;
constexpr uint32_t sequentially_consistent = 0x10;
constexpr uint32_t workgroup_memory = 0x100;
constexpr uint32_t device_memory = 0x200;

std::string_view opcode(ir::Atomic kind, bool is_signed) {
  switch (kind) {
    case ir::Atomic::add: return "OpAtomicIAdd";
    case ir::Atomic::min: return is_signed ? "OpAtomicSMin" : "OpAtomicUMin";
    case ir::Atomic::max: return is_signed ? "OpAtomicSMax" : "OpAtomicUMax";
    case ir::Atomic::bit_and: return "OpAtomicAnd";
    case ir::Atomic::bit_xor: return "OpAtomicXor";
    case ir::Atomic::exchange: return "OpAtomicExchange";
    default: return "OpAtomicOr";  // also for a load, which OpenCL 1.2 lacks
  }
}

}  // namespace

Id SpirvModule::declare(const Id& id, const std::string& definition) {
  if (declared_.insert(id).second) declarations_ += fmt::format("{} = {}\n", id, definition);
  return id;
}

Id SpirvModule::type(ir::Type type, int vector_width) {
  if (vector_width > 1) {
    if (vector_width > 4) capabilities_.insert("Vector16");
    const Id lane = this->type(type);
    return declare(fmt::format("{}x{}", lane, vector_width), fmt::format("OpTypeVector {} {}", lane, vector_width));
  }
  if (type == ir::Type::boolean) return declare("%bool", "OpTypeBool");
  const int width = ir::bits(type);
  const bool real = ir::is_float(type);
  if (width != 32) capabilities_.insert(fmt::format("{}{}", real ? "Float" : "Int", width));
  return real ? declare(fmt::format("%f{}", width), fmt::format("OpTypeFloat {}", width))
              : declare(fmt::format("%i{}", width), fmt::format("OpTypeInt {} 0", width));
}

Id SpirvModule::pointer(std::string_view storage, const Id& pointee) {
  return declare(fmt::format("{}_in_{}", pointee, storage), fmt::format("OpTypePointer {} {}", storage, pointee));
}

Id SpirvModule::array(const Id& element, int64_t size) {
  const Id length = constant(ir::Type::u64, static_cast<uint64_t>(size));
  return declare(fmt::format("{}_times_{}", element, size), fmt::format("OpTypeArray {} {}", element, length));
}

// A constant is written as raw words, which are exact for every float and are read alike in every locale.
Id SpirvModule::constant(ir::Type type, uint64_t bits) {
  const Id of = this->type(type);
  if (type == ir::Type::boolean) {
    return declare(bits != 0 ? "%true" : "%false", bits != 0 ? "OpConstantTrue %bool" : "OpConstantFalse %bool");
  }
  bits = ir::canonical(ir::unsigned_of(type), bits);
  const std::string high = ir::bytes(type) == 8 ? fmt::format(" !{:#x}", bits >> 32) : "";
  return declare(fmt::format("{}_{:x}", of, bits), fmt::format("OpConstant {} !{:#x}{}", of, bits & UINT32_MAX, high));
}

Id SpirvModule::built_in(std::string_view name) {
  const Id id = fmt::format("%{}", name);
  const Id vector = type(ir::Type::u64, 3);
  if (!declared_.contains(id)) {
    interface_ += ' ' + id;
    require("Linkage");
    decorate(id, fmt::format("BuiltIn {}", name));
    decorate(id, "Constant");
    decorate(id, fmt::format("LinkageAttributes \"__spirv_BuiltIn{}\" Import", name));
    declare(id, fmt::format("OpVariable {} Input", pointer("Input", vector)));
  }
  return emit("OpCompositeExtract", type(ir::Type::u64), emit("OpLoad", vector, id), 0);
}

Id SpirvModule::shared_variable(const Id& type) {
  Id id = declare(fresh(), fmt::format("OpVariable {} Workgroup", pointer("Workgroup", type)));
  decorate(id, fmt::format("Alignment {}", ir::wide_bytes));
  return id;
}

void SpirvModule::decorate(const Id& id, std::string_view decoration) {
  decorations_ += fmt::format("OpDecorate {} {}\n", id, decoration);
}

Id SpirvModule::parameter(const Id& id, const Id& type) {
  parameter_types_ += ' ' + type;
  parameters_ += fmt::format("{} = OpFunctionParameter {}\n", id, type);
  return id;
}

Id SpirvModule::variable(const Id& id, const Id& type) {
  variables_ += fmt::format("{} = OpVariable {} Function\n", id, pointer("Function", type));
  return id;
}

std::string SpirvModule::finish(const std::string& name, int group_size) const {
  std::string text;
  for (const std::string& capability : capabilities_) text += fmt::format("OpCapability {}\n", capability);
  return text + fmt::format(R"(%opencl = OpExtInstImport "OpenCL.std"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "{}"{}
OpExecutionMode %kernel ContractionOff
{}OpSource OpenCL_C 102000
{}{}%void = OpTypeVoid
%signature = OpTypeFunction %void{}
%kernel = OpFunction %void None %signature
{}%entry = OpLabel
{}{}OpReturn
OpFunctionEnd
)",
                            name, interface_,
                            group_size > 0 ? fmt::format("OpExecutionMode %kernel LocalSize {} 1 1\n", group_size) : "",
                            decorations_, declarations_, parameter_types_, parameters_, variables_, body_);
}

Id spirv_bit_cast(SpirvModule& module, Type to, Type from, const Id& value) {
  return ir::is_float(to) == ir::is_float(from) ? value : module.emit("OpBitcast", module.type(to), value);
}

Id spirv_cast(SpirvModule& module, Type to, Type from, const Id& value) {
  const Id type = module.type(to);
  if (type == module.type(from)) return value;
  if (ir::is_float(from)) {
    return module.emit(ir::is_float(to)    ? "OpFConvert"
                       : ir::is_signed(to) ? "OpConvertFToS"
                                           : "OpConvertFToU",
                       type, value);
  }
  if (ir::is_float(to)) return module.emit(ir::is_signed(from) ? "OpConvertSToF" : "OpConvertUToF", type, value);
  return module.emit(ir::is_signed(from) ? "OpSConvert" : "OpUConvert", type, value);
}

Id spirv_arithmetic(SpirvModule& module, const ir::Kernel& kernel, const ir::Instr& instr, std::span<const Id> x) {
  const Type from = x.empty() ? instr.type : kernel[instr.args[0]].type;
  const Id type = module.type(instr.type);
  if (instr.op == Op::cast) return spirv_cast(module, instr.type, from, x[0]);
  if (instr.op == Op::bit_cast) return spirv_bit_cast(module, instr.type, from, x[0]);
  // Translators to LLVM take OpSNegate to mean that the negation does not overflow.
  if (instr.op == Op::neg && ir::is_integer(from)) return module.emit("OpISub", type, module.constant(from, 0), x[0]);

  const std::string_view name = spelling(instr.op, from);
  if (name.empty()) detail::bug("the SPIR-V writer does not know {} on {}", ir::info(instr.op).name, ir::name(from));
  const std::string operands = fmt::to_string(fmt::join(x, " "));
  return name.starts_with("Op") ? module.emit(name, type, operands)
                                : module.emit("OpExtInst", type, "%opencl", name, operands);
}

void spirv_barrier(SpirvModule& module, const ir::Instr& barrier) {
  const uint32_t semantics =
      sequentially_consistent | workgroup_memory | (ir::is_internal(barrier) ? 0 : device_memory);
  module.add("OpControlBarrier {0} {0} {1}", module.constant(ir::Type::u32, workgroup),
             module.constant(ir::Type::u32, semantics));
}

Id spirv_atomic(SpirvModule& module, const ir::Instr& instr, const ir::ArrayInfo& array, Id address,
                std::span<const Id> operands) {
  const Id type = module.type(instr.type);
  if (ir::bytes(instr.type) == 8) module.require("Int64Atomics");
  if (ir::is_float(array.type))
    address = module.emit("OpBitcast", module.pointer(storage_class(array.space), type), address);
  const Id scope = module.constant(ir::Type::u32, device);  // OpenCL 1.2 allows no other, even for shared memory
  const Id order = module.constant(ir::Type::u32, relaxed);
  if (instr.atomic == ir::Atomic::cas) {
    return module.emit("OpAtomicCompareExchange", type, address, scope, order, order, operands[1], operands[0]);
  }
  return module.emit(opcode(instr.atomic, ir::is_signed(instr.type)), type, address, scope, order,
                     operands.empty() ? module.constant(instr.type, 0) : operands[0]);
}

}  // namespace isokern::codegen
