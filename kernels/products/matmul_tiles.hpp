// Tiled matrix multiplication. A group computes a tile of the result, and each item a few rows by a few columns of it,
// in registers. The operands pass through shared memory as panels, a few steps of k at a time.
#pragma once

#include <functional>

#include "kernels/products/products.hpp"

namespace isokern::detail {

/// An operand of a tiled product. Its *outer* axis is the rows of the left one, and the columns of the right one.
struct TiledOperand {
  /// Records an element, which is in range. Its step is the k-th of the panel that starts at `panel_start`.
  using Reader = std::function<Term(const Int& batch, const Int& outer, const Int& panel_start, const Int& k)>;

  /// `formula` is (batch, outer, k), and must outlive the result. Its values fit the type `stored`.
  static TiledOperand of(const Formula& formula, Type stored, Location where);

  int64_t outer;
  bool runs_along_k;  // whether neighbours in memory are neighbours along k, and not along the outer axis
  int vector_width;   // such neighbours that one aligned access can load
  /// Called once in each trace. Each host number is an argument of its own, so elements share their index arithmetic
  /// only if they share the numbers that this records.
  std::function<Reader()> open;
};

/// A MatrixProduct whose operands need not be formulas.
struct TiledProduct {
  static TiledProduct of(const MatrixProduct& product);

  const char* name;
  Device device;
  int64_t batches;
  int64_t depth;
  Type operand_type;
  std::array<TiledOperand, 2> operands;
  bool skips_zeros;
  Epilogue epilogue;
  Location where;
  int64_t panel_multiple = 0;  // a number that the depth of a panel must divide
};

/// How a tile is divided along one axis: the rows or the columns.
struct TileSide {
  int owners;        // the items along the axis; or with a matrix unit, the subgroups
  int each;          // the rows or columns of one owner
  int together = 1;  // how many of an item's rows or columns are adjacent
  /// Whether the panel is (outer, k) in shared memory, and not (k, outer).
  bool keeps_k_last = false;
  int padding = 0;  // the elements after each line of the panel, which avoid bank conflicts on a GPU

  [[nodiscard]] int extent() const { return owners * each; }
};

struct MatmulTiles {
  std::array<TileSide, 2> sides;
  int depth;  // the steps of k in one panel
  /// The width of the matrix unit's subgroup, or 0 if each item takes its own steps.
  int unit_width = 0;
  /// Without a unit, the group's shape is (blocks, rows, lanes), where blocks by lanes are the items along the columns.
  /// On a CPU the lanes are one vector, so the loop around it goes down the rows, and keeps the right operand in the
  /// nearest cache.
  int lanes = sides[1].owners;
  /// The shared buffers of each operand. With two, the next panels are loaded while the current ones are multiplied.
  int buffers = 1;
  /// The steps of k that one group takes. Where there are more, several groups share a tile.
  int64_t span = 0;
  /// Whether the sum is cut into chains, of which `span` is then a power of two. Else its order does not matter.
  bool has_chains = true;
  /// Whether this is the general tiling, whose kernel depends on no extent or stride.
  bool is_general = false;

  [[nodiscard]] int items() const { return sides[0].owners * sides[1].owners * std::max(unit_width, 1); }
};

/// The fitted tiling. It uses a matrix unit where that pays, and the thread's Math allows.
MatmulTiles choose_tiles(const TiledProduct& product);

/// Adds the launch of a product in tiles.
PartialProducts multiply_tiles(LaunchList& launches, const TiledProduct& product, Tiling tiling);

}  // namespace isokern::detail
