#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {

Kernel address_parts(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value) {
    if (is_access(instr.op) && kernel.arrays[instr.imm].parts > 1) {
      const Value offset = instr.args[0];
      const Value first = b.op(Op::mul, offset, b.like(offset, kernel.arrays[instr.imm].pitch));
      instr.args[0] = b.op(Op::add, first, b.like(offset, instr.part));
      instr.part = 0;
    }
    return b.append(std::move(instr));
  });
  return b.finish();
}

}  // namespace isokern::ir
