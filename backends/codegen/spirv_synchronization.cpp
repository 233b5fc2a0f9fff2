#include "backends/codegen/spirv_synchronization.hpp"

namespace isokern::codegen {
namespace {

using Id = SpirvModule::Id;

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
  const Id scope = module.constant(ir::Type::u32, array.space == ir::Space::shared ? workgroup : device);
  const Id order = module.constant(ir::Type::u32, relaxed);
  if (instr.atomic == ir::Atomic::cas) {
    return module.emit("OpAtomicCompareExchange", type, address, scope, order, order, operands[1], operands[0]);
  }
  return module.emit(opcode(instr.atomic, ir::is_signed(instr.type)), type, address, scope, order,
                     operands.empty() ? module.constant(instr.type, 0) : operands[0]);
}

}  // namespace isokern::codegen
