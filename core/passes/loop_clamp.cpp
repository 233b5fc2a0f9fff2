#include "core/passes/loop_clamp.hpp"

namespace isokern::ir {

bool is_counted(const Kernel& kernel, const std::vector<Value>& match, Value access, size_t subscript) {
  const Value loop = kernel[access].args[subscript];
  if (kernel[loop].op != Op::range) return false;
  int depth = 0;
  for (Value v = loop + 1; v < match[loop]; ++v) {
    const Op op = kernel[v].op;
    if (is_exit(op) || is_collective(op) || op == Op::check || op == Op::print || (v == access && depth > 0))
      return false;
    depth += opens_region(op) ? 1 : op == Op::end ? -1 : 0;
  }
  return true;
}

Value clamp_range(Builder& b, const Instr& range, Value extent, const std::function<void(Value, Value)>& cut) {
  const Value start = range.args[0];
  const Value stop = range.args[1];
  const Value step = range.args[2];
  const auto wide = [&](Value x) { return b.cast(Type::u64, x); };
  const Value starts_inside = b.op(Op::lt, wide(start), wide(extent));
  const Value clamped = b.select(starts_inside, b.op(Op::max, b.op(Op::min, stop, extent), b.like(stop, -1)), start);

  b.when(b.op(Op::ne, clamped, stop), [&] {
    const Value zero = b.like(step, 0);
    const Value goes_up = b.op(Op::lt, zero, step);
    // Distances along the range's direction, which are unsigned so that none overflows.
    const auto distance = [&](Value from, Value to) {
      return wide(b.select(goes_up, b.op(Op::sub, to, from), b.op(Op::sub, from, to)));
    };
    const Value iterates = b.select(goes_up, b.op(Op::lt, start, stop),
                                    b.op(Op::bit_and, b.op(Op::lt, step, zero), b.op(Op::lt, stop, start)));
    const Value stride = distance(zero, step);
    const Value to_last = distance(start, b.select(goes_up, b.op(Op::sub, extent, b.like(extent, 1)), zero));
    const Value inside =
        b.select(starts_inside, b.op(Op::add, b.op(Op::div, to_last, stride), b.like(stride, 1)), b.like(stride, 0));
    cut(b.op(Op::bit_and, iterates, b.op(Op::lt, b.op(Op::mul, inside, stride), distance(start, stop))),
        b.op(Op::add, start, b.op(Op::mul, b.cast(Type::i64, inside), step)));
  });
  return clamped;
}

}  // namespace isokern::ir
