#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {

Kernel mask_byte_selects(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    if (instr.op != Op::select || !is_integer(instr.type) || bytes(instr.type) != 1) return b.emit(instr);
    const Value all = b.integer(Type::i32, -1);
    const Value mask = b.cast(instr.type, b.select(instr.args[0], all, b.like(all, 0)));
    return b.op(Op::bit_xor, instr.args[2], b.op(Op::bit_and, mask, b.op(Op::bit_xor, instr.args[1], instr.args[2])));
  });
  return b.finish();
}

}  // namespace isokern::ir
