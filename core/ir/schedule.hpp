// A schedule says which thread or loop iteration runs which items, and in what order. It never changes a result.
// core/compiler/schedule/choose_schedule.cpp chooses one for each variant, and the passes after that apply it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace isokern::ir {

/// How the collapsed launch shape is dealt out. The shape is cut into tiles, and `threads` threads together run `tiles`
/// of them. The chunks that a CPU thread is given count tiles. In a launch of groups, each group is a tile.
struct GridMapping {
  /// Two axes that are tiled as one long axis, so that a tile may reach from the end of one line into the next. The
  /// outer one may be the inner one of a later pair.
  struct FusedAxes {
    size_t outer;
    size_t inner;
  };

  std::vector<int> tile = {};  // a tile's extent along each collapsed axis; empty for tiles of one item
  int peel = 0;                // how far before a row's first item the row's first tile may start, to be aligned
  int threads = 1;
  int tiles = 1;
  std::vector<FusedAxes> fused = {};
  /// Tiles are numbered along the last axis first, then along this one if it is given, and then along the others.
  std::optional<size_t> second_axis = {};

  [[nodiscard]] int extent(size_t axis) const { return tile.empty() ? 1 : tile[axis]; }
  /// The outer axis of the pair whose inner one this is.
  [[nodiscard]] std::optional<size_t> fused_with(size_t axis) const {
    const auto pair = std::ranges::find(fused, axis, &FusedAxes::inner);
    return pair != fused.end() ? std::optional(pair->outer) : std::nullopt;
  }
  [[nodiscard]] bool is_fused_away(size_t axis) const { return std::ranges::count(fused, axis, &FusedAxes::outer) > 0; }
};

struct Schedule {
  enum class Kind : uint8_t {
    none,  // not chosen yet

    // On a GPU, without groups.
    one_item,            // each thread runs one item
    vectorized,          // each thread runs `vector_width` neighbours, whose accesses become vector accesses
    peeled,              // as `vectorized` on misaligned rows: the items before the aligned body are peeled off
    register_tiled,      // each thread runs items of neighbouring rows, which share their loads
    coarsened,           // each thread runs several items that lie a block of threads apart
    register_transpose,  // each thread loads a square with vector loads, and transposes it in registers
    shared_transpose,    // each block of threads transposes a tile in shared memory
    cached_transpose,    // each thread runs a few items of a tile, and the L1 cache merges the accesses of a warp
    privatized,          // each block of threads runs many items, whose atomics it gathers in shared memory

    // On a CPU, without groups.
    row_loops,   // loops over rows and their items
    tile_loops,  // loops over tiles, for a transposed access

    // With groups.
    thread_groups,  // each group is a block of threads
    loop_fission,   // one thread runs a whole group, in loops over its items that end at each barrier
  };

  /// A size along the two axes of a transpose.
  struct Size {
    int write = 1;
    int read = 1;
  };

  /// The two collapsed axes of a transpose: the output is contiguous along one, and an input along the other.
  struct Transpose {
    size_t write_axis = 0;
    size_t read_axis = 0;
    Size items = {};     // the items of one thread
    Size threads = {};   // the threads of one tile
    int warp_width = 1;  // the threads of a warp that are neighbours along the write axis
    int read_lanes = 0;  // on a CPU: the neighbours along the read axis that are staged together
    /// The loads that go through a buffer before the tile's items run.
    std::vector<uint32_t> staged_loads = {};
  };

  Kind kind = Kind::none;
  GridMapping grid = {};
  int vector_width = 1;                        // the neighbouring items that share a vector access
  std::vector<bool> vector_accesses = {};      // by instruction: the accesses that those items share
  std::optional<uint32_t> aligned_store = {};  // the store to whose address the tiles of a row are aligned
  /// The axes along which the item is copied: one or two for `register_tiled`, and perhaps a short last one on a CPU.
  std::vector<size_t> register_axes = {};
  std::optional<Transpose> transpose = {};
  int unrolled_row = 0;      // on a CPU: the extent of the last axis, if it is short and so is compiled in
  bool nontemporal = false;  // on a CPU: the main output is written with non-temporal stores
  /// If not 0, up to this many accesses of one thread to neighbouring elements are merged into a vector access.
  int merge_width = 0;
};

/// The schedule on one line, for the dump.
std::string to_string(const Schedule& schedule);

}  // namespace isokern::ir
