#include "core/ir/builder.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/uniformity.hpp"

namespace isokern::ir {

Kernel repeat_exits(const Kernel& kernel) {
  /// The kernel or a round of a loop. Most flags are never read, and so are dead code.
  struct Scope {
    Op exit;
    Value left;  // a variable: whether the item has left it
    bool divided = false;
  };

  const Uniformity uniformity = find_uniformity(kernel);
  const std::vector<Value> match = match_regions(kernel);
  Builder b(kernel, kernel.stage);
  const auto flag = [&] { return b.variable(b.bits(Type::boolean, 0)); };
  std::vector<Scope> open{{Op::return_if, flag()}};
  rewrite(kernel, [&](const Instr& instr, Value old) {
    if ((instr.op == Op::return_if || instr.op == Op::continue_if) && uniformity.varying[old]) {
      Scope& scope = instr.op == Op::return_if ? open.front() : open.back();
      b.write(scope.left, instr.args[0]);
      scope.divided = true;
    }
    const Value value = b.append(instr);
    if (is_loop(instr.op)) open.push_back({Op::continue_if, flag()});
    if (instr.op != Op::end) return value;
    if (is_loop(kernel[match[old]].op)) {
      open.pop_back();
    } else if (!uniformity.varying[match[old]] && open.back().divided &&
               uniformity.divider[std::min(old + 1, kernel.size() - 1)]) {
      b.control(open.back().exit, {b.read(open.back().left)});
    }
    return value;
  });
  return remove_dead_code(b.finish());
}

}  // namespace isokern::ir
