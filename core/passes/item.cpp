#include "core/passes/item.hpp"

#include <fmt/core.h>

#include "core/passes/divide.hpp"

namespace isokern::ir {

Argument collapsed_extent(const Kernel& kernel, size_t axis) {
  return {.index = fact::collapsed(kernel.rank, axis), .name = fmt::format("extent{}", axis)};
}

Row locate_row(Builder& b, const Layout& layout, Value row) {
  const size_t last = layout.axes.size() - 1;
  const Value length = b.argument(retyped(collapsed_extent(b.kernel(), last), b.type(row)));
  Row result{std::vector<Value>(last), b.op(Op::mul, row, length)};
  for (size_t axis = last; axis-- > 1;) {
    const Quotient parts = divide(b, row, collapsed_extent(b.kernel(), axis));
    result.coordinates[axis] = parts.remainder;
    row = parts.quotient;
  }
  if (last > 0) result.coordinates[0] = row;
  return result;
}

void ItemCopy::emit(Value first, Value end) {
  for (Value old = first; old < end; ++old) {
    const Instr& instr = (*source_)[old];
    if (instr.op == Op::item) {
      values_[old] = b_->cast(Type::i64, b_->op(Op::add, b_->cast(b_->type(x_), row_->first_item), x_));
    } else if (instr.op == Op::position) {
      values_[old] = b_->cast(Type::i64, instr.imm < row_->coordinates.size() ? row_->coordinates[instr.imm] : x_);
    } else {
      values_[old] = b_->emit(with_operands(instr, values_));
    }
  }
}

void ItemCopy::emit_all() {
  const bool ends_early = uses(*source_, Op::return_if);
  if (ends_early) b_->control(Op::block);
  emit(0, source_->size());
  if (ends_early) b_->control(Op::end);
}

}  // namespace isokern::ir
