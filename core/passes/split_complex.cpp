#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {

// What is left of complex numbers only moves them, so it is done once for each part.
Kernel split_complex(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  for (ArrayInfo& array : b.kernel().arrays) {
    if (is_complex(array.type)) array.parts = 2;
    array.type = part_of(array.type);
  }

  std::vector<std::array<Value, 2>> parts(kernel.size());  // a value that is not complex is both
  for (Value old = 0; old < kernel.size(); ++old) {
    const Instr& instr = kernel[old];
    if (instr.op == Op::complex) {
      parts[old] = {parts[instr.args[0]][0], parts[instr.args[1]][0]};
    } else if (instr.op == Op::real || instr.op == Op::imag) {
      parts[old].fill(parts[instr.args[0]][instr.op == Op::imag ? 1 : 0]);
    } else {
      const auto emit = [&](uint8_t part) {
        Instr copy = instr;
        copy.type = part_of(instr.type);
        if (is_element_access(instr.op)) copy.part = part;
        for (Value& arg : copy.args) arg = parts[arg][part];
        return b.append(std::move(copy));
      };
      parts[old].fill(emit(0));
      if (is_complex(instr.type) || (!instr.args.empty() && is_complex(kernel[instr.args.back()].type)))
        parts[old][1] = emit(1);
    }
  }
  return b.finish();
}

}  // namespace isokern::ir
