#include "core/math/matrix_fragments.hpp"

#include <numeric>

#include "core/support/fail.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

ir::MatrixLayout tile_layout(int rows, int depth, int columns) {
  constexpr int lines = fragment_items / ir::quarters;
  return {fragment_items, uint8_t(rows / lines), uint8_t(columns / lines), uint8_t(depth / ir::quarters)};
}

}  // namespace

std::vector<Int> dealt(const Int& owner, int owners, int count, int run) {
  const Int first = owner * constant(run);
  std::vector<Int> positions;
  positions.reserve(static_cast<size_t>(count));
  for (int k = 0; k < count; ++k) positions.push_back(first + constant(k / run * owners * run + k % run));
  return positions;
}

FragmentItem::FragmentItem(const Int& lane, ir::MatrixLayout layout)
    : layout_(layout),
      line_(lane / constant(layout.line_stride()) % constant(layout.lines())),
      quarter_(lane / constant(layout.quarter_stride()) % constant(ir::quarters)) {}

std::vector<Int> FragmentItem::outer(int count, int run) const { return dealt(line_, layout_.lines(), count, run); }

std::vector<Int> FragmentItem::inner(Type operand) const {
  return dealt(quarter_, ir::quarters, layout_.depth, ir::per_word(operand));
}

std::vector<Int> FragmentItem::sum_columns(Type sum, int run) const {
  const auto [by_quarter, by_line] = layout_.spread_steps(sum);
  std::vector<Int> positions;
  for (const Int& column : dealt(quarter_ * constant(by_quarter), layout_.lines(), layout_.columns, run)) {
    for (int n = 0; n < layout_.spread(); ++n) positions.push_back(column + constant(n * by_line * run));
  }
  return positions;
}

void FragmentItem::multiply_add(std::span<const Handle> sums, std::span<const Handle> left,
                                std::span<const Handle> right, Location where) const {
  std::vector<Handle> members(sums.begin(), sums.end());
  members.insert(members.end(), left.begin(), left.end());
  members.insert(members.end(), right.begin(), right.end());
  const Type type = Term(sums[0]).type();
  const Handle tuple = pack_tuple(members);
  const Handle result =
      collective(line_.handle(), Op::mma, type, {&tuple, 1}, static_cast<int>(layout_.immediate()), where);
  for (uint32_t k = 0; k < sums.size(); ++k) assign(sums[k], tuple_member(result, k, type));
}

Int fragment_lane(const Tile& tile, Location where) {
  if (tile.size() == fragment_items) return tile.local(where);
  fail<ShapeError>(where, "a matrix fragment needs a tile of {} items, got one of {}; use g.tile({})", fragment_items,
                   tile.size(), fragment_items);
}

// With runs of 4 columns, an item loads a row-major right operand, and stores the sum, in vectors.
std::array<std::vector<Int>, 2> fragment_positions(const Int& lane, FragmentRole role, Type type, int rows, int columns,
                                                   Location where) {
  visit("a matrix fragment", where);
  const ir::MatrixLayout layout = tile_layout(rows, role == FragmentRole::left ? columns : rows, columns);
  const FragmentItem item(lane, layout);
  const int run = std::gcd(int{layout.columns}, 4);
  if (role == FragmentRole::right) return {item.inner(type), item.outer(layout.columns, run)};
  return {item.outer(layout.rows, 1), role == FragmentRole::left ? item.inner(type) : item.sum_columns(type, run)};
}

void multiply_fragments(const Int& lane, std::span<const Handle> sums, std::span<const Handle> left,
                        std::span<const Handle> right, const std::array<int, 3>& extents, Location where) {
  visit("multiply_add", where);
  const ir::MatrixLayout layout = tile_layout(extents[0], extents[1], extents[2]);
  std::vector<Handle> by_columns(right.size());
  for (size_t k = 0; k < right.size(); ++k) by_columns[k] = right[k % layout.depth * layout.columns + k / layout.depth];
  FragmentItem(lane, layout).multiply_add(sums, left, by_columns, where);
}

}  // namespace isokern::detail
