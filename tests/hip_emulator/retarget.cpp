#include "tests/hip_emulator/retarget.hpp"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "tests/hip_emulator/emulator.hpp"

namespace hip_emulator {
namespace {

using Value = LLVMValueRef;

// AMD's address spaces. The host's code generator treats them all alike.
constexpr unsigned flat_space = 0;
constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

constexpr size_t max_shared_bytes = 64 << 10;
constexpr auto whole_function = static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex);

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::vector<Value> list(Value first, Value (*next)(Value)) {
  std::vector<Value> values;
  for (Value value = first; value != nullptr; value = next(value)) values.push_back(value);
  return values;
}

std::string name_of(Value value) {
  size_t length = 0;
  const char* const name = LLVMGetValueName2(value, &length);
  return {name, length};
}

/// Removes a function's attribute, and returns its text.
std::string take_attribute(Value function, const std::string& key) {
  const auto key_length = static_cast<unsigned>(key.size());
  LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(function, whole_function, key.data(), key_length);
  if (attribute == nullptr) return "";
  unsigned length = 0;
  const char* const text = LLVMGetStringAttributeValue(attribute, &length);
  LLVMRemoveStringAttributeAtIndex(function, whole_function, key.data(), key_length);
  return {text, length};
}

LLVMTargetMachineRef host_machine() {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  const char* const triple = LLVMGetDefaultTargetTriple();
  LLVMTargetRef target = nullptr;
  char* error = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &error) != 0) stop("{}", error);
  return LLVMCreateTargetMachine(target, triple, LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(), LLVMCodeGenLevelNone,
                                 LLVMRelocPIC, LLVMCodeModelSmall);
}

class Retargeter {
 public:
  explicit Retargeter(const std::string& bitcode) {
    const Owned<LLVMOpaqueMemoryBuffer> buffer(
        LLVMCreateMemoryBufferWithMemoryRange(bitcode.data(), bitcode.size(), "kernel", 0), LLVMDisposeMemoryBuffer);
    if (LLVMParseBitcodeInContext2(context_, buffer.get(), &module_) != 0) stop("hipRTC gave no bitcode");
  }

  std::string run(LLVMTargetMachineRef machine) {
    const std::vector<Value> kernels = keep_only_kernels(machine);
    const Owned<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData);
    LLVMSetModuleDataLayout(module_, layout.get());
    const Owned<char> triple(LLVMGetTargetMachineTriple(machine), LLVMDisposeMessage);
    LLVMSetTarget(module_, triple.get());

    const std::vector<Value> functions = list(LLVMGetFirstFunction(module_), LLVMGetNextFunction);
    std::vector<Description> descriptions;
    for (Value function : functions) {
      const Description description = describe(function);
      if (std::ranges::count(kernels, function) > 0) descriptions.push_back(description);
    }
    architecture_ = descriptions.empty() ? "" : descriptions[0].architecture;
    for (Value function : functions) {
      for (auto* block = LLVMGetFirstBasicBlock(function); block != nullptr; block = LLVMGetNextBasicBlock(block)) {
        for (Value instruction : list(LLVMGetFirstInstruction(block), LLVMGetNextInstruction)) rewrite(instruction);
      }
    }
    for (size_t k = 0; k < kernels.size(); ++k) export_kernel(kernels[k], descriptions[k]);
    export_poison_shared();

    char* error = nullptr;
    LLVMMemoryBufferRef object = nullptr;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module_, LLVMObjectFile, &error, &object) != 0) stop("{}", error);
    const Owned<LLVMOpaqueMemoryBuffer> owner(object, LLVMDisposeMemoryBuffer);
    return {LLVMGetBufferStart(object), LLVMGetBufferSize(object)};
  }

 private:
  /// Deletes the parts of the device libraries that no kernel uses, and returns the kernels.
  std::vector<Value> keep_only_kernels(LLVMTargetMachineRef machine) {
    if (Value used = LLVMGetNamedGlobal(module_, "llvm.compiler.used")) LLVMDeleteGlobal(used);
    std::vector<Value> kernels;
    std::vector<Value> all = list(LLVMGetFirstGlobal(module_), LLVMGetNextGlobal);
    std::ranges::copy(list(LLVMGetFirstFunction(module_), LLVMGetNextFunction), std::back_inserter(all));
    for (Value global : all) {
      if (LLVMIsDeclaration(global) != 0) continue;
      LLVMSetVisibility(global, LLVMDefaultVisibility);
      if (LLVMIsAFunction(global) != nullptr && LLVMGetFunctionCallConv(global) == LLVMAMDGPUKERNELCallConv) {
        kernels.push_back(global);
      } else {
        LLVMSetLinkage(global, LLVMInternalLinkage);
      }
    }
    const Owned<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    if (LLVMRunPasses(module_, "globaldce", machine, options.get()) != nullptr) stop("LLVM has no pass globaldce");
    return kernels;
  }

  /// Moves a function's attributes for the GPU into a description.
  static Description describe(Value function) {
    const std::string sizes = take_attribute(function, "amdgpu-flat-work-group-size");  // "1,256"
    const bool is_narrow = take_attribute(function, "target-features").find("+wavefrontsize32") != std::string::npos;
    return {.architecture = take_attribute(function, "target-cpu"),
            .wave_size = is_narrow ? 32U : 64U,
            .max_group_size = sizes.empty() ? 1024U : unsigned(std::stoi(sizes.substr(sizes.find(',') + 1))),
            .flushes_subnormals = take_attribute(function, "denormal-fp-math-f32").starts_with("preserve-sign"),
            .argument_sizes = {}};
  }

  void rewrite(Value instruction) {
    LLVMPositionBuilderBefore(b_, instruction);
    switch (LLVMGetInstructionOpcode(instruction)) {
      case LLVMAtomicRMW: check_bus_atomic(instruction); return redirect(instruction, 0);
      case LLVMLoad:
      case LLVMAtomicCmpXchg: return redirect(instruction, 0);
      case LLVMStore: return redirect(instruction, 1);
      case LLVMAlloca: return move_to_stack(instruction);
      case LLVMFAdd:
      case LLVMFSub: return contract(instruction);
      case LLVMCall: return rewrite_call(instruction);
      default: return;
    }
  }

  static void replace(Value instruction, Value replacement) {
    LLVMReplaceAllUsesWith(instruction, replacement);
    LLVMInstructionEraseFromParent(instruction);
  }

  Value word(uint64_t value) { return LLVMConstInt(i64_, value, 0); }

  Value call(const std::string& name, LLVMTypeRef result, std::vector<Value> arguments) {
    std::vector<LLVMTypeRef> types(arguments.size());
    std::ranges::transform(arguments, types.begin(), LLVMTypeOf);
    LLVMTypeRef type = LLVMFunctionType(result, types.data(), unsigned(types.size()), 0);
    Value function = LLVMGetNamedFunction(module_, name.c_str());
    if (function == nullptr) function = LLVMAddFunction(module_, name.c_str(), type);
    return LLVMBuildCall2(b_, type, function, arguments.data(), unsigned(arguments.size()), "");
  }

  /// Points an access to where the bytes of global memory are. A flat pointer may also be to shared or private memory.
  void redirect(Value instruction, unsigned operand) {
    Value pointer = LLVMGetOperand(instruction, operand);
    if (LLVMGetTypeKind(LLVMTypeOf(pointer)) != LLVMPointerTypeKind) return;
    const unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
    if (space != global_space && space != flat_space) return;
    Value address = LLVMBuildPtrToInt(b_, pointer, i64_, "");
    Value mirrored = LLVMBuildXor(b_, address, word(mirror_bit), "");
    if (space == flat_space) {
      Value region = LLVMBuildLShr(b_, address, word(window_bits), "");
      Value is_global = LLVMBuildICmp(b_, LLVMIntEQ, region, word(window >> window_bits), "");
      mirrored = LLVMBuildSelect(b_, is_global, mirrored, address, "");
    }
    LLVMSetOperand(instruction, operand, LLVMBuildIntToPtr(b_, mirrored, LLVMTypeOf(pointer), ""));
  }

  /// Before gfx942 and gfx12, an integer atomic that PCIe lacks does nothing to the host's memory.
  void check_bus_atomic(Value atomic) {
    const LLVMAtomicRMWBinOp op = LLVMGetAtomicRMWBinOp(atomic);
    if (architecture_ == "gfx942" || architecture_.starts_with("gfx12")) return;
    if (op == LLVMAtomicRMWBinOpAdd || op == LLVMAtomicRMWBinOpXchg) return;
    if (LLVMGetTypeKind(LLVMTypeOf(atomic)) != LLVMIntegerTypeKind) return;  // compiled to compare-and-swap
    call("emulated_check_bus_atomic", void_, {LLVMBuildPtrToInt(b_, LLVMGetOperand(atomic, 0), i64_, "")});
  }

  void move_to_stack(Value alloca) {
    Value slot = LLVMBuildArrayAlloca(b_, LLVMGetAllocatedType(alloca), LLVMGetOperand(alloca, 0), "");
    LLVMSetAlignment(slot, LLVMGetAlignment(alloca));
    replace(alloca, LLVMBuildAddrSpaceCast(b_, slot, LLVMTypeOf(alloca), ""));
  }

  /// Fuses a product into a sum wherever both allow it, as AMD's code generator does. That of x86 would leave a product
  /// with several uses alone.
  void contract(Value sum) {
    const auto may_fuse = [](Value value) { return (LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract) != 0; };
    for (const unsigned side : {0U, 1U}) {
      Value product = LLVMGetOperand(sum, side);
      if (LLVMGetInstructionOpcode(product) != LLVMFMul || !may_fuse(product) || !may_fuse(sum)) continue;
      std::array operands{LLVMGetOperand(product, 0), LLVMGetOperand(product, 1), LLVMGetOperand(sum, 1 - side)};
      Value& subtracted = operands[side == 0 ? 2 : 0];
      if (LLVMGetInstructionOpcode(sum) == LLVMFSub) subtracted = LLVMBuildFNeg(b_, subtracted, "");
      LLVMTypeRef type = LLVMTypeOf(sum);
      Value fma = LLVMGetIntrinsicDeclaration(module_, LLVMLookupIntrinsicID("llvm.fma", 8), &type, 1);
      return replace(sum, LLVMBuildCall2(b_, LLVMGlobalGetValueType(fma), fma, operands.data(), 3, ""));
    }
  }

  void rewrite_call(Value instruction) {
    constexpr std::string_view prefix = "llvm.amdgcn.";
    std::string name = name_of(LLVMGetCalledValue(instruction));
    if (name.starts_with("llvm.lifetime.") || name == "llvm.amdgcn.sched.barrier")
      return LLVMInstructionEraseFromParent(instruction);
    if (name.starts_with("llvm.mem")) {
      redirect(instruction, 0);
      redirect(instruction, 1);
    }
    if (!name.starts_with(prefix)) return;
    name.erase(0, prefix.size());

    std::vector<Value> arguments(LLVMGetNumArgOperands(instruction));
    for (unsigned k = 0; k < arguments.size(); ++k) arguments[k] = LLVMGetOperand(instruction, k);
    if (name.starts_with("mfma.")) return rewrite_product(instruction, name, arguments);
    // A comparison across the wave is the ballot of each lane's own.
    if (name.starts_with("icmp.") || name.starts_with("fcmp.")) {
      const uint64_t predicate = LLVMConstIntGetZExtValue(arguments[2]);
      arguments = {name[0] == 'i' ? LLVMBuildICmp(b_, LLVMIntPredicate(predicate), arguments[0], arguments[1], "")
                                  : LLVMBuildFCmp(b_, LLVMRealPredicate(predicate), arguments[0], arguments[1], "")};
      name = fmt::format("ballot.i{}", LLVMGetIntTypeWidth(LLVMTypeOf(instruction)));
    }
    synchronizes_ |=
        name == "s.barrier" || name == "wave.barrier" || name == "ds.bpermute" || name.starts_with("ballot.");
    for (Value& argument : arguments) {
      if (LLVMTypeOf(argument) == LLVMInt1TypeInContext(context_)) argument = LLVMBuildZExt(b_, argument, i64_, "");
    }
    arguments.push_back(word(++sites_));
    std::ranges::replace(name, '.', '_');
    replace(instruction, call("emulated_" + name, LLVMTypeOf(instruction), arguments));
  }

  /// A matrix unit's instruction becomes a call that shares its operands, and one for each of its four sums.
  void rewrite_product(Value instruction, const std::string& name, const std::vector<Value>& arguments) {
    const std::string type = name.substr(name.size() - 3);
    if (name != fmt::format("mfma.{0}.16x16x4{0}", type)) stop("the instruction {} is not emulated", name);
    synchronizes_ = true;
    call("emulated_mfma_operands_" + type, void_, {arguments[0], arguments[1], word(++sites_)});
    Value sums = arguments[2];
    for (uint64_t k = 0; k < 4; ++k) {
      Value before = LLVMBuildExtractElement(b_, sums, word(k), "");
      Value after = call("emulated_mfma_sum_" + type, LLVMTypeOf(before), {before, word(k)});
      sums = LLVMBuildInsertElement(b_, sums, after, word(k), "");
    }
    replace(instruction, sums);
  }

  /// Starts the body of a new exported function.
  Value define(const std::string& name, std::vector<LLVMTypeRef> parameters) {
    Value function = LLVMAddFunction(module_, name.c_str(),
                                     LLVMFunctionType(void_, parameters.data(), unsigned(parameters.size()), 0));
    LLVMPositionBuilderAtEnd(b_, LLVMAppendBasicBlockInContext(context_, function, ""));
    return function;
  }

  [[nodiscard]] size_t size_of(LLVMTypeRef type) const {
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(module_), type);
  }

  void export_kernel(Value kernel, Description description) {
    const std::string name = name_of(kernel);
    LLVMSetValueName2(kernel, "", 0);
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);

    Value buffer = LLVMGetParam(define(name, {LLVMPointerTypeInContext(context_, flat_space)}), 0);
    std::vector<Value> arguments;
    size_t end = 0;
    for (Value parameter : list(LLVMGetFirstParam(kernel), LLVMGetNextParam)) {
      const size_t size = description.argument_sizes.emplace_back(size_of(LLVMTypeOf(parameter)));
      const size_t start = (end + size - 1) / size * size;
      end = start + size;
      Value offset = word(start);
      Value address = LLVMBuildGEP2(b_, LLVMInt8TypeInContext(context_), buffer, &offset, 1, "");
      arguments.push_back(LLVMBuildLoad2(b_, LLVMTypeOf(parameter), address, ""));
    }
    LLVMBuildCall2(b_, LLVMGlobalGetValueType(kernel), kernel, arguments.data(), unsigned(arguments.size()), "");
    LLVMBuildRetVoid(b_);

    description.synchronizes = synchronizes_;
    const std::string json = nlohmann::json(description).dump();
    Value text = LLVMConstStringInContext2(context_, json.data(), json.size(), 0);
    LLVMSetInitializer(LLVMAddGlobal(module_, LLVMTypeOf(text), (name + description_suffix).c_str()), text);
  }

  void export_poison_shared() {
    define(poison_shared, {});
    size_t total = 0;
    for (Value global : list(LLVMGetFirstGlobal(module_), LLVMGetNextGlobal)) {
      if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) != shared_space) continue;
      const size_t size = size_of(LLVMGlobalGetValueType(global));
      LLVMBuildMemSet(b_, global, LLVMConstInt(LLVMInt8TypeInContext(context_), poison, 0), word(size), 1);
      total += size;
    }
    LLVMBuildRetVoid(b_);
    if (total > max_shared_bytes) stop("a kernel has {} bytes of shared memory, and a GPU {}", total, max_shared_bytes);
  }

  Owned<LLVMOpaqueContext> context_owner_{LLVMContextCreate(), LLVMContextDispose};  // it owns the module too
  LLVMContextRef context_ = context_owner_.get();
  Owned<LLVMOpaqueBuilder> builder_owner_{LLVMCreateBuilderInContext(context_), LLVMDisposeBuilder};
  LLVMBuilderRef b_ = builder_owner_.get();
  LLVMTypeRef i64_ = LLVMInt64TypeInContext(context_);
  LLVMTypeRef void_ = LLVMVoidTypeInContext(context_);
  LLVMModuleRef module_ = nullptr;
  std::string architecture_;
  bool synchronizes_ = false;
  uint64_t sites_ = 0;
};

}  // namespace

std::string retarget(const std::string& bitcode) {
  thread_local const Owned<LLVMOpaqueTargetMachine> machine(host_machine(), LLVMDisposeTargetMachine);
  return Retargeter(bitcode).run(machine.get());
}

}  // namespace hip_emulator
