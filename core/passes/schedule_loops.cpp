// The divisions that find an item's coordinates happen once a row, which leaves a plain innermost loop to vectorise.
#include "core/passes/divide.hpp"
#include "core/passes/item.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {

Kernel schedule_loops(const Kernel& kernel, const Layout& layout) {
  Builder b(kernel, Stage::lowered);
  const auto run_items = [&](Value row, Value start, Value stop) {
    const Row place = locate_row(b, layout, b.cast(Type::u64, row));
    ItemCopy(b, kernel, place, b.range(start, stop)).emit_all();
    b.control(Op::end);
  };

  const Value begin = b.emit({Op::chunk_begin, Type::i64});
  const Value end = b.emit({Op::chunk_end, Type::i64});
  const Value zero = b.like(begin, 0);
  if (layout.axes.size() == 1) {
    run_items(zero, begin, end);
    return b.finish();
  }

  const Argument length = collapsed_extent(kernel, layout.axes.size() - 1);
  const auto row_of = [&](Value item) {
    return b.cast(Type::i64, divide(b, b.cast(Type::u64, item), length).quotient);
  };
  const Value first_row = row_of(begin);
  const Value last_row = row_of(b.op(Op::sub, end, b.like(end, 1)));
  const Value row = b.range(first_row, b.op(Op::add, last_row, b.like(end, 1)));

  const Value whole = b.argument(length);
  const Value first_item = b.op(Op::mul, row, whole);
  const Value skipped = b.op(Op::sub, begin, first_item);
  const Value left = b.op(Op::sub, end, first_item);
  const Value start = b.select(b.op(Op::lt, zero, skipped), skipped, zero);
  run_items(row, start, b.select(b.op(Op::lt, left, whole), left, whole));
  b.control(Op::end);
  return b.finish();
}

}  // namespace isokern::ir
