#pragma once

#include <isokern/io.hpp>

namespace isokern::io {

/// Calls `visit(piece, count)` for pieces of `count <= limit` elements that cover `shape` in row-major order.
template <class Visit>
void for_each_piece(const Shape& shape, int64_t limit, Visit visit) {
  if (shape.size() == 0) return;
  if (shape.rank() == 0) return visit(detail::Piece{}, int64_t{1});

  size_t axis = 0;
  int64_t inner = shape.size() / shape[0];
  while (inner > limit) inner /= shape[++axis];

  detail::Piece piece{std::vector<int64_t>(axis)};
  for (int64_t row = 0; row < shape.size() / inner / shape[axis]; ++row) {
    int64_t rest = row;
    for (size_t outer = axis; outer-- > 0; rest /= shape[outer]) piece.leading[outer] = rest % shape[outer];
    for (piece.start = 0; piece.start < shape[axis]; piece.start = piece.stop) {
      piece.stop = piece.start + std::min(limit / inner, shape[axis] - piece.start);
      visit(piece, (piece.stop - piece.start) * inner);
    }
  }
}

}  // namespace isokern::io
