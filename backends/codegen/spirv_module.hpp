// Builds a SPIR-V module as assembly: its sections, and the instructions for arithmetic, barriers and atomics. Types
// and constants are declared when they are first asked for.
#pragma once

#include <fmt/format.h>

#include <set>
#include <span>
#include <string>

#include "core/ir/kernel.hpp"

namespace isokern::codegen {

constexpr std::string_view storage_class(ir::Space space) {
  return space == ir::Space::device ? "CrossWorkgroup" : space == ir::Space::shared ? "Workgroup" : "Function";
}

/// Collects the assembly of a module that has one kernel. Its functions return the id of what they declare or emit.
class SpirvModule {
 public:
  using Id = std::string;

  /// Declares a scalar or vector type. Integer types have no sign in SPIR-V: the instructions carry it.
  Id type(ir::Type type, int vector_width = 1);
  Id pointer(std::string_view storage, const Id& pointee);
  Id array(const Id& element, int64_t size);
  Id constant(ir::Type type, uint64_t bits);
  /// Loads the first of a built-in variable's three coordinates, as a u64.
  Id built_in(std::string_view name);
  void require(const std::string& capability) { capabilities_.insert(capability); }

  void decorate(const Id& id, std::string_view decoration);
  Id parameter(const Id& id, const Id& type);
  /// Declares a variable that is private to the item.
  Id variable(const Id& id, const Id& type);

  Id shared_variable(const Id& type);

  Id fresh() { return fmt::format("%t{}", temporaries_++); }

  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    body_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  /// Adds an instruction that has a result, and returns the result's id.
  template <class... Operands>
  Id emit(std::string_view opcode, const Id& type, const Operands&... operands) {
    Id result = fresh();
    body_ += fmt::format("{} = {} {}", result, opcode, type);
    ((body_ += fmt::format(" {}", operands)), ...);
    body_ += '\n';
    return result;
  }

  /// Returns the assembly of the module, whose one function is the kernel `name`. `group_size` is 0 for a kernel
  /// without groups.
  [[nodiscard]] std::string finish(const std::string& name, int group_size) const;

 private:
  Id declare(const Id& id, const std::string& definition);

  std::set<std::string> capabilities_{"Addresses", "Kernel", "Int64"};
  std::set<Id> declared_;
  std::string interface_;
  std::string decorations_;
  std::string declarations_;
  std::string parameter_types_;
  std::string parameters_;
  std::string variables_;
  std::string body_;
  size_t temporaries_ = 0;
};

/// Emits an arithmetic instruction on the operands `x`, and returns its result.
SpirvModule::Id spirv_arithmetic(SpirvModule& module, const ir::Kernel& kernel, const ir::Instr& instr,
                                 std::span<const SpirvModule::Id> x);

/// Returns the bits of `value`, of type `from`, as a value of type `to`, which has the same size.
SpirvModule::Id spirv_bit_cast(SpirvModule& module, ir::Type to, ir::Type from, const SpirvModule::Id& value);

/// Converts `value` from type `from` to type `to`, as Op::cast does in a lowered kernel.
SpirvModule::Id spirv_cast(SpirvModule& module, ir::Type to, ir::Type from, const SpirvModule::Id& value);

/// Emits a work-group barrier. An internal barrier orders only shared memory, and any other orders device memory too.
void spirv_barrier(SpirvModule& module, const ir::Instr& barrier);

/// Emits an atomic operation on the element of `array` at `address`, and returns the old value.
SpirvModule::Id spirv_atomic(SpirvModule& module, const ir::Instr& instr, const ir::ArrayInfo& array,
                             SpirvModule::Id address, std::span<const SpirvModule::Id> operands);

}  // namespace isokern::codegen
