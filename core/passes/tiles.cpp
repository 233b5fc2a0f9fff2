#include "core/passes/tiles.hpp"

#include "core/passes/divide.hpp"

namespace isokern::ir {
namespace {

Value extent(Builder& b, size_t axis, Type type) {
  return b.argument(retyped(collapsed_extent(b.kernel(), axis), type));
}

}  // namespace

Tile::Tile(Builder& b, const Layout& layout, Value number)
    : b_(&b), turned_(static_cast<size_t>(layout.turned_axis)), coordinates_(layout.axes.size() - 1) {
  const Type type = b.type(number);
  const Quotient across = divide(b, number, {.type = type, .index = fact::row_threads, .name = "tiles_across"});
  const Quotient down =
      coordinates_.size() == 1
          ? Quotient{across.quotient, across.quotient}
          : divide(b, across.quotient, {.type = type, .index = fact::tiles_down, .name = "tiles_down"});
  top = b.op(Op::mul, down.remainder, b.like(number, tile_side));
  left = b.op(Op::mul, across.remainder, b.like(number, tile_side));
  height = extent(b, turned_, type);
  width = extent(b, coordinates_.size(), type);

  const size_t outermost = turned_ == 0 ? 1 : 0;
  Value rest = down.quotient;
  for (size_t axis = coordinates_.size(); axis-- > 0;) {
    if (axis == turned_) continue;
    const Quotient parts =
        axis == outermost ? Quotient{rest, rest} : divide(b, rest, collapsed_extent(b.kernel(), axis));
    coordinates_[axis] = parts.remainder;
    rest = parts.quotient;
  }
}

Row Tile::row(Value y) const {
  Row result{coordinates_, b_->like(y, 0)};
  result.coordinates[turned_] = y;
  for (size_t axis = 0; axis < coordinates_.size(); ++axis) {
    const Value line = b_->op(Op::add, result.first_item, result.coordinates[axis]);
    result.first_item = b_->op(Op::mul, line, extent(*b_, axis + 1, b_->type(y)));
  }
  return result;
}

}  // namespace isokern::ir
