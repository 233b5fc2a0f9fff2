// The grid is always one-dimensional, so no shape meets a limit along y or z.
#include "core/passes/divide.hpp"
#include "core/passes/item.hpp"
#include "core/passes/lanes.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

void emit_wide_access(Builder& b, const Kernel& kernel, Value old, std::vector<ItemCopy>& items) {
  const Instr& access = kernel[old];
  const auto parts = static_cast<size_t>(kernel.arrays[access.imm].parts);
  const Value offset = items[0][access.args[0]];
  if (access.op == Op::load) {
    const Value vector = b.emit({Op::load_wide, access.type, access.imm, {offset}});
    for (size_t lane = 0; lane < items.size(); ++lane) {
      items[lane][old] = b.emit({Op::lane, access.type, lane * parts + access.part, {vector}});
    }
  } else if (access.part + 1U == parts) {
    // The stores of a number's parts are neighbours, and the last stands for all.
    Instr store{Op::store_wide, Type::none, access.imm, {offset}};
    for (ItemCopy& item : items) {
      for (Value part = old - access.part; part <= old; ++part) store.args.push_back(item[kernel[part].args[1]]);
    }
    b.emit(std::move(store));
  }
}

/// Runs the lanes' items side by side, an instruction or a branch at a time. Each item keeps its own order, and items
/// are independent, so this is right however the arrays overlap.
void emit_lanes(Builder& b, const Kernel& kernel, const Lanes& lanes, const Row& row, Value x) {
  std::vector<ItemCopy> items;
  items.reserve(static_cast<size_t>(lanes.count));
  for (int lane = 0; lane < lanes.count; ++lane) items.emplace_back(b, kernel, row, b.op(Op::add, x, b.like(x, lane)));

  const std::vector<Value> match = match_regions(kernel);
  for (Value first = 0; first < kernel.size();) {
    const Value last = end_of(kernel, match, first);
    if (lanes.wide[first]) {
      emit_wide_access(b, kernel, first, items);
    } else {
      for (ItemCopy& item : items) item.emit(first, last + 1);
    }
    first = last + 1;
  }
}

}  // namespace

Kernel schedule_threads(const Kernel& kernel, const Layout& layout) {
  const Lanes lanes = choose_lanes(kernel, layout);
  Builder b(kernel, Stage::lowered);
  b.kernel().lanes = lanes.count;
  const Type type = layout.narrow ? Type::u32 : Type::u64;

  const Value first = b.argument({.type = type, .index = fact::first_thread, .name = "first_thread"});
  const Value thread = b.op(Op::add, first, b.emit({Op::thread, type}));
  b.control(Op::if_, {b.op(Op::lt, thread, b.argument({.type = type, .index = fact::threads, .name = "threads"}))});

  const Quotient place = layout.axes.size() == 1
                             ? Quotient{b.like(thread, 0), thread}
                             : divide(b, thread, {.type = type, .index = fact::row_threads, .name = "row_threads"});
  const Row row = locate_row(b, layout, place.quotient);
  const Value count = b.like(thread, lanes.count);
  const Value x = b.op(Op::mul, place.remainder, count);
  if (lanes.wide.empty()) {
    ItemCopy(b, kernel, row, x).emit_all();
  } else if (lanes.count == 1) {
    emit_lanes(b, kernel, lanes, row, x);
  } else {
    const Value length = b.argument(retyped(collapsed_extent(kernel, layout.axes.size() - 1), type));
    b.control(Op::if_, {b.op(Op::le, count, b.op(Op::sub, length, x))});
    emit_lanes(b, kernel, lanes, row, x);
    b.control(Op::else_);  // the row's last few items
    ItemCopy(b, kernel, row, b.range(x, length)).emit_all();
    b.control(Op::end);
    b.control(Op::end);
  }
  b.control(Op::end);
  return lanes.wide.empty() ? merge_accesses(b.finish()) : b.finish();
}

}  // namespace isokern::ir
