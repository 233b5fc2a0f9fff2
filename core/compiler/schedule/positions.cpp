#include "core/compiler/schedule/positions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/compiler/emit/division.hpp"

namespace isokern::ir {

Argument collapsed_extent(const Kernel& kernel, size_t axis) {
  return {.index = shape_arg::collapsed(kernel.rank, axis), .name = fmt::format("extent{}", axis)};
}

Row locate_row(Builder& b, size_t last, Value row) {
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

ItemPosition locate(Builder& b, const LayoutKey& layout, Value number) {
  const size_t last = layout.last();
  const Quotient parts =
      last == 0 ? Quotient{b.like(number, 0), number} : divide(b, number, collapsed_extent(b.kernel(), last));
  return {locate_row(b, last, parts.quotient), parts.remainder};
}

Value own_group(Builder& b, const LayoutKey& layout) {
  const Type type = layout.number_type();
  const Value first = b.argument({.type = type, .index = shape_arg::first_thread, .name = "first_group"});
  return b.op(Op::add, first, b.cast(type, b.emit({Op::group, Type::u32})));
}

ItemPosition locate_block(Builder& b, const LayoutKey& layout) { return locate(b, layout, own_group(b, layout)); }

Value own_index(Builder& b, const Instr& instr, const Row& row, Value x) {
  if (instr.op == Op::item) return b.cast(Type::i64, b.op(Op::add, b.cast(b.type(x), row.first_item), x));
  return b.cast(Type::i64, instr.imm < row.coordinates.size() ? row.coordinates[instr.imm] : x);
}

Value local_position(Builder& b, Value local_item, size_t axis) {
  const std::vector<int64_t>& extents = b.kernel().group;
  int64_t block = 1;
  for (size_t d = axis + 1; d < extents.size(); ++d) block *= extents[d];
  const Value blocks = b.op(Op::div, local_item, b.like(local_item, block));
  return b.cast(Type::i64, axis == 0 ? blocks : b.op(Op::rem, blocks, b.like(blocks, extents[axis])));
}

Value as_signed(Builder& b, Value number) { return b.cast(bytes(b.type(number)) == 4 ? Type::i32 : Type::i64, number); }

Value begin_thread(Builder& b, const LayoutKey& layout) {
  const Type type = layout.number_type();
  const Value first = b.argument({.type = type, .index = shape_arg::first_thread, .name = "first_thread"});
  const Value thread = b.op(Op::add, first, b.emit({Op::thread, type}));
  b.control(Op::if_,
            {b.op(Op::lt, thread, b.argument({.type = type, .index = shape_arg::threads, .name = "threads"}))});
  return thread;
}

Value digit_of(Builder& b, Value number, int unit, int count) {
  const Value whole = b.op(Op::div, number, b.like(number, unit));
  return as_signed(b, b.op(Op::rem, whole, b.like(number, count)));
}

TileOrigin::TileOrigin(Builder& b, const LayoutKey& layout, Value number)
    : b_(&b), first_(layout.axes.size(), as_signed(b, b.like(number, 0))) {
  std::vector<size_t> order(first_.size());  // the axes, from the slowest to the fastest varying
  std::iota(order.begin(), order.end(), 0);
  if (const std::optional<size_t> axis = b.kernel().schedule.grid.second_axis) {
    const auto second = order.begin() + static_cast<ptrdiff_t>(*axis);
    std::rotate(second, second + 1, order.end() - 1);
  }
  for (const GridMapping::FusedAxes& fused : b.kernel().schedule.grid.fused) std::erase(order, fused.outer);
  for (size_t k = order.size(); k-- > 0;) {
    const size_t axis = order[k];
    const Argument count{.type = b.type(number),
                         .index = shape_arg::tiles_along(b.kernel().rank, first_.size(), axis),
                         .name = fmt::format("tiles{}", axis)};
    const Quotient parts = k == 0 ? Quotient{number, number} : divide(b, number, count);
    const Value tile = as_signed(b, parts.remainder);
    first_[axis] = b.op(Op::mul, tile, b.like(tile, b.kernel().schedule.grid.extent(axis)));
    number = parts.quotient;
  }
}

TileOrigin TileOrigin::moved(size_t axis, Value steps, int scale) const {
  TileOrigin result = *this;
  result.first_[axis] = b_->op(Op::add, first_[axis], b_->op(Op::mul, steps, b_->like(steps, scale)));
  return result;
}

TileOrigin TileOrigin::moved_back(Value items) const {
  TileOrigin result = *this;
  result.first_.back() = b_->op(Op::sub, first_.back(), items);
  return result;
}

Value TileOrigin::extent(size_t axis) const {
  return b_->argument(retyped(collapsed_extent(b_->kernel(), axis), b_->type(first_[axis])));
}

Value TileOrigin::fused_extent(size_t axis) const {
  const std::optional<size_t> outer = b_->kernel().schedule.grid.fused_with(axis);
  return outer ? b_->op(Op::mul, extent(axis), fused_extent(*outer)) : extent(axis);
}

TileOrigin TileOrigin::unfused() const {
  if (is_unfused_) return *this;
  Builder& b = *b_;
  TileOrigin result = *this;
  result.is_unfused_ = true;
  for (const auto [outer, inner] : std::vector(b.kernel().schedule.grid.fused)) {
    const Value number = b.cast(unsigned_of(b.type(first_[0])), result.first_[inner]);
    const Quotient parts = divide(b, number, collapsed_extent(b.kernel(), inner));
    result.first_[outer] = as_signed(b, parts.quotient);
    result.first_[inner] = as_signed(b, parts.remainder);
  }
  return result;
}

ItemPosition TileOrigin::position() const {
  Builder& b = *b_;
  const GridMapping grid = b.kernel().schedule.grid;
  const Type word = unsigned_of(b.type(first_[0]));  // unsigned, so a negative coordinate is past the extent too
  const std::vector<Value> coordinates = unfused().first_;
  ItemPosition result{{{coordinates.begin(), coordinates.end() - 1}, b.like(coordinates[0], 0)},
                      coordinates.back(),
                      b.bits(Type::boolean, 1)};
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    if (axis > 0) {
      const Value line = b.op(Op::add, result.row.first_item, coordinates[axis - 1]);
      result.row.first_item = b.op(Op::mul, line, extent(axis));
    }
    if (grid.extent(axis) == 1) continue;
    size_t bounded = axis;
    while (const std::optional<size_t> outer = grid.fused_with(bounded)) bounded = *outer;
    const Value coordinate = b.cast(word, coordinates[bounded]);
    const Value inside = b.op(Op::lt, coordinate, b.cast(word, extent(bounded)));
    result.exists = b.op(Op::bit_and, result.exists, inside);
  }
  return result;
}

}  // namespace isokern::ir
