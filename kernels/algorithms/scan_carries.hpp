// The levels of a scan that lie above its tiles. A block of one level is 16 blocks of the level below, and those of
// level 0 are the tiles. At each level, a tile's carry is the left fold of the totals of the blocks that come before
// its own, within the next larger block. A tile whose block is the first there has no carry at that level.
#pragma once

#include "kernels/algorithms/mailbox.hpp"

namespace isokern::detail {

/// The values of a run, and the blocks that make a larger one.
inline constexpr int scan_radix = 16;

/// Where an item is in a scan of (outer, length, inner): its line, and its tile along that.
struct ScanPlace {
  Int outer;
  Int tile;
  Int inner;
};

using CarryVisitor = Callback<void(const Members& carry)>;

/// Carries that earlier launches compute, from the totals of all tiles.
class StoredCarries {
 public:
  /// `tiles` is (outer, tiles of a line, inner).
  StoredCarries(const Combiner& combiner, const Shape& tiles, const Device& device, Location where);

  /// In a kernel, stores the total of a tile that is not the last of its line.
  void store_total(const ScanPlace& at, MemberSpan total) const;
  /// Adds the launches that turn the tiles' totals into the carries of all levels.
  void add_folds(LaunchList& launches) const;
  /// In a kernel, visits the tile's carries from the lowest level up.
  void for_each(const ScanPlace& at, CarryVisitor visit) const;

 private:
  void add_fold(LaunchList& launches, int level) const;

  const Combiner& combiner_;
  Shape tiles_;
  Location where_;
  MemberArrays folds_;  // (outer, the blocks of all levels, inner): each total folded with those before it in its block
};

/// Carries that a group gathers while the scan runs. Each group publishes its tile's total, and that of each block that
/// its tile ends, before it waits for anything that those do not need. So no wait depends on a long chain of groups.
/// Tiles are handed out in the order in which groups start, so a group waits only for groups that are running.
class LookBack {
 public:
  /// `tiles` is (outer, tiles of a line, inner), and a group scans `lines` neighbours along `inner`. It adds the launch
  /// that clears the memory through which groups publish.
  LookBack(LaunchList& launches, const Combiner& combiner, const Shape& tiles, int lines, const Device& device,
           Location where);

  /// The shared memory that a group needs.
  static int64_t shared_bytes(const Combiner& combiner, int64_t tiles, int lines);

  /// In a kernel, gives the group its number among `count`, in the order in which groups start.
  [[nodiscard]] Int take_ticket(const Group& g, int64_t count) const;
  /// In a kernel, publishes `total`, which the group's first `lines` items hold, and waits for the carries. `at` is the
  /// place of the group's first line. All items must call it.
  [[nodiscard]] MemberArrays gather(const Group& g, const ScanPlace& at, const Members& total) const;
  /// In a kernel, visits the carries that `gather` has given for one of the group's lines, from the lowest level up.
  void for_each(const MemberArrays& carries, const Int& tile, const Int& line, CarryVisitor visit) const;

 private:
  [[nodiscard]] Int slot_of(const ScanPlace& at, const Int& line, const Int& level, const Int& block) const;

  const Combiner& combiner_;
  Shape tiles_;
  int lines_;
  Location where_;
  ViewPtr status_;  // the ticket counter, and then the slots of `totals_`
  Mailbox totals_;  // (outer, the blocks of all levels, inner)
};

}  // namespace isokern::detail
