// The scan in which a group takes a tile of up to three levels: each item folds a run, and the levels above that are
// folded in shared memory.
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/scan.hpp"
#include "kernels/algorithms/scan_carries.hpp"

namespace isokern::detail {
namespace {

/// The tiling of a scan whose input is (outer, length, inner). A group has `outer` by `along` by `inner` items, each of
/// which scans one run.
struct ScanTiles {
  ScanTiles(const Shape& shape, const Combiner& combiner, const Device& device, bool prefers_look_back)
      : is_small(shape.size() < (1 << 16)) {
    const int64_t room = tiling_limits(device).max_shared_bytes;
    const int64_t bytes = bytes_of(combiner.types);
    const auto fitting = std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(room / (2 * bytes), 1, 256)));
    const int items = items_for(device, static_cast<int>(fitting));
    looks_back = prefers_look_back && items == 256 && shape[1] > scan_radix &&
                 LookBack::shared_bytes(combiner, divide_up(shape[1], 256), power_for(shape[2], 4, 16)) <= room / 3;
    inner = power_for(shape[2], 4, looks_back ? 16 : items);
    while (along * scan_radix < shape[1] && along * scan_radix * inner <= items) along *= scan_radix;
    looks_back = looks_back && along * scan_radix < shape[1];
    outer = looks_back ? 1 : power_for(shape[0], 16, items / inner / along);
    const int64_t needed =
        along * (scan_radix + 3) * bytes + (looks_back ? LookBack::shared_bytes(combiner, shape[1], 1) : 0);
    stages = is_gpu(device) && shape[2] == 1 && outer == 1 && needed <= room;
    grid = {divide_up(shape[0], outer), divide_up(shape[1], along * scan_radix), divide_up(shape[2], inner)};
    ragged = is_small || shape[0] % outer != 0 || shape[1] % (along * scan_radix) != 0 || shape[2] % inner != 0;
  }

  bool is_small;  // if true, every item checks the edge
  bool looks_back = false;
  bool stages = false;  // whether results go through shared memory, so that neighbouring items store neighbours
  int outer = 1;
  int along = 1;
  int inner = 1;
  Shape grid;
  bool ragged;
};

/// One group's part of a scan, while its kernel is traced.
class TileScan {
 public:
  /// `group` is the group's place in the grid.
  TileScan(const Group& g, const ScanPlace& group, const Formula& input, const Combiner& combiner,
           const ScanTiles& tiles, Location where)
      : g_(g),
        group_(group),
        input_(input),
        shape_(input.shape),
        combiner_(combiner),
        tiles_(tiles),
        where_(where),
        own_(place_of(g.local()[0], g.local()[2])),
        first_((group.tile * constant(tiles.along) + g.local()[1]) * constant(scan_radix)) {
    scan_run();
    for (int along = tiles.along; along > 1; along /= scan_radix) scan_level(along);
  }

  [[nodiscard]] const ScanPlace& own_place() const { return own_; }

  /// The tile's total. The group's first items get it, one for each line.
  [[nodiscard]] Members total() const {
    if (levels_.empty()) return run_.back();
    Members total = zero_members(combiner_.types);
    if_(g_.local() < constant(tiles_.outer * tiles_.inner), [&] {
      write_members(total, levels_.back().load({g_.local() / constant(tiles_.inner), constant(scan_radix - 1),
                                                g_.local() % constant(tiles_.inner)}));
    });
    return total;
  }

  /// Calls `use(place, total)` in one item for each line of the tile.
  void use_total(Callback<void(const ScanPlace&, MemberSpan)> use) const {
    const Members all = total();
    const ScanPlace at = place_of(g_.local() / constant(tiles_.inner), g_.local() % constant(tiles_.inner));
    if_((g_.local() < constant(tiles_.outer * tiles_.inner)) & is_inside(at), [&] { use(at, all); });
  }

  /// Combines the results with their carries: those within the tile, and then those that `for_each_above` visits.
  void add_carries(Callback<void(CarryVisitor)> for_each_above) const {
    const auto add = [&](const Members& carry) {
      for (int k = 0; k < scan_radix; ++k) {
        const Members& result = run_[size_t(k)];
        write_members(result, combined_at(first_ + constant(k), carry, result, result));
      }
    };
    if_inside([&] {
      Int block = g_.local()[0] * constant(tiles_.along) + g_.local()[1];
      for (const MemberArrays& level : levels_) {
        const Int sibling = block % constant(scan_radix);
        block /= constant(scan_radix);
        if_(sibling > constant(0), [&] { add(level.load({block, sibling - constant(1), g_.local()[2]})); });
      }
      for_each_above(add);
    });
  }

  /// Stores the results. With `first`, that is stored first, and they each one place later.
  void store(const MemberArrays& output, const std::optional<Callback<Handles()>>& first) const {
    if (first) {
      if_(is_inside(own_) & (first_ == constant(0)), [&] {
        output.store({own_.outer, constant(0), own_.inner}, members_from((*first)()));
      });
    }
    const int shift = first ? 1 : 0;
    if (!tiles_.stages) {
      return if_inside([&] {
        for_each_value(shift, [&](size_t k, const Int& position) {
          output.store({own_.outer, position, own_.inner}, run_[k]);
        });
      });
    }
    const MemberArrays stage =
        MemberArrays::declared(Op::shared, combiner_.types, {tiles_.along, scan_radix + 1}, where_);
    for (int k = 0; k < scan_radix; ++k) stage.store({g_.local(), constant(k)}, run_[size_t(k)]);
    g_.barrier();
    for (int k = 0; k < scan_radix; ++k) {
      const Int in_tile = g_.local() + constant(k * tiles_.along);
      const Int position = group_.tile * constant(tiles_.along * scan_radix) + in_tile + constant(shift);
      const auto write = [&] {
        output.store({own_.outer, position, constant(0)},
                     stage.at({in_tile / constant(scan_radix), in_tile % constant(scan_radix)}));
      };
      tiles_.ragged || (shift > 0 && k + 1 == scan_radix) ? if_(position < param(shape_[1]), write) : write();
    }
  }

 private:
  [[nodiscard]] ScanPlace place_of(const Int& outer, const Int& inner) const {
    // Where `inner` is a constant, it proves that an item's values are aligned, so that they move 16 bytes at a time.
    return {group_.outer * constant(tiles_.outer) + outer, group_.tile,
            shape_[2] == 1 ? Int(constant(0)) : group_.inner * constant(tiles_.inner) + inner};
  }

  [[nodiscard]] Val<bool> is_inside(const ScanPlace& at) const {
    return (at.outer < param(shape_[0])) & (at.inner < param(shape_[2]));
  }

  /// Runs `body` in the items that have a value. A group that others wait for always branches here: then a failed check
  /// in a loop of the user's ends only that loop, and not the group.
  template <class Body>
  void if_inside(const Body& body) const {
    tiles_.ragged || tiles_.looks_back ? if_(is_inside(own_) & (first_ < param(shape_[1])), body) : body();
  }

  /// Whether padding must be kept from the combiner.
  [[nodiscard]] bool is_guarded() const { return tiles_.ragged && !combiner_.is_built_in; }

  /// Combines two values, of which the right one starts at `position`.
  [[nodiscard]] Members combined_at(const Int& position, MemberSpan left, MemberSpan right,
                                    MemberSpan otherwise) const {
    return is_guarded() ? combiner_.apply_if(position < param(shape_[1]), left, right, otherwise)
                        : combiner_.apply(left, right);
  }

  /// Calls `visit(k, position)` for each value of the item's run whose position, plus `shift`, is in its line.
  template <class Visit>
  void for_each_value(int shift, const Visit& visit) const {
    const auto all = [&](bool guarded) {
      for (int k = 0; k < scan_radix; ++k) {
        const Int position = first_ + constant(k + shift);
        const auto one = [&] { visit(static_cast<size_t>(k), position); };
        guarded ? if_(position < param(shape_[1]), one) : one();
      }
    };
    if (tiles_.is_small || (!tiles_.ragged && shift == 0)) return all(tiles_.is_small);
    if_(
        first_ + constant(scan_radix + shift) <= param(shape_[1]), [&] { all(false); }, [&] { all(true); });
  }

  /// Loads the item's run, and folds it. Values past the end are 0, and reach no result.
  void scan_run() {
    run_ = several(scan_radix, [&](int /*k*/) { return zero_members(combiner_.types); });
    if_inside([&] {
      for_each_value(0, [&](size_t k, const Int& position) {
        Members value;
        read_element(input_, {own_.outer, position, own_.inner}, where_, value, true);
        write_members(run_[k], value);
      });
      for (size_t k = 1; k < scan_radix; ++k)
        write_members(run_[k], combined_at(first_ + constant(int(k)), run_[k - 1], run_[k], run_[k]));
    });
  }

  /// Folds the totals of the level below, of which a line has `along`, in shared memory. The level is (larger block,
  /// block, inner), with one slot of padding that avoids bank conflicts on a GPU.
  void scan_level(int along) {
    const int folds = along / scan_radix;
    const MemberArrays level = MemberArrays::declared(Op::shared, combiner_.types,
                                                      {tiles_.outer * folds, scan_radix + 1, tiles_.inner}, where_)
                                   .unchecked();
    const Int block = g_.local() / constant(tiles_.inner);
    const Int inner = g_.local() % constant(tiles_.inner);
    if (levels_.empty()) {
      level.store({block / constant(scan_radix), block % constant(scan_radix), inner}, run_.back());
    } else {
      if_(g_.local() < constant(tiles_.outer * along * tiles_.inner), [&] {
        level.store({block / constant(scan_radix), block % constant(scan_radix), inner},
                    levels_.back().at({block, constant(scan_radix - 1), inner}));
      });
    }
    g_.barrier();
    if_(g_.local() < constant(tiles_.outer * folds * tiles_.inner), [&] {
      const int step = tiles_.along * scan_radix / along;  // the values that one total stands for
      const Int first = (group_.tile * constant(folds) + block % constant(folds)) * constant(scan_radix * step);
      // The total of a block that the line's end cuts short is padding, and is no value's carry.
      const Int count =
          !is_guarded() ? Int(constant(scan_radix))
                        : select(is_inside(place_of(block / constant(folds), inner)),
                                 min((param(shape_[1]) - first) / constant(step), constant(scan_radix)), constant(0));
      const Members fold = level.load({block, constant(0), inner});
      for (const Int k : range(constant(1), count)) {
        write_members(fold, combiner_.apply(fold, level.load({block, k, inner})));
        level.store({block, k, inner}, fold);
      }
    });
    levels_.push_back(level);
  }

  const Group& g_;
  ScanPlace group_;
  const Formula& input_;
  const Shape& shape_;
  const Combiner& combiner_;
  const ScanTiles& tiles_;
  Location where_;
  ScanPlace own_;
  Int first_;                 // the position of the item's run
  std::vector<Members> run_;  // its results so far
  std::vector<MemberArrays> levels_;
};

}  // namespace

void scan_by_groups(LaunchList& launches, const Formula& lines, const Combiner& combiner, const ScanRequest& request,
                    const MemberArrays& output, bool prefers_look_back) {
  const Location where = request.where;
  const Device device = device_of(lines);
  const ScanTiles tiles(lines.shape, combiner, device, prefers_look_back);
  const Shape tile_counts{lines.shape[0], tiles.grid[1], lines.shape[2]};
  const Shape group{tiles.outer, tiles.along, tiles.inner};
  const auto in_grid = [](const Group& g) { return ScanPlace{g.index()[0], g.index()[1], g.index()[2]}; };

  if (tiles.looks_back) {
    const LookBack above(launches, combiner, tile_counts, tiles.inner, device, where);
    const auto body = [&](const Group& g) {
      const Int ticket = above.take_ticket(g, tiles.grid.size());
      const Int row = lines.shape[2] == 1 ? ticket : ticket / param(tiles.grid[2]);
      const Int outer = lines.shape[0] == 1 ? Int(constant(0)) : row / param(tiles.grid[1]);
      const ScanPlace at{outer, row - outer * param(tiles.grid[1]), ticket - row * param(tiles.grid[2])};
      const TileScan tile(g, at, lines, combiner, tiles, where);
      const MemberArrays carries = above.gather(g, {at.outer, at.tile, at.inner * constant(tiles.inner)}, tile.total());
      tile.add_carries([&](CarryVisitor visit) { above.for_each(carries, at.tile, g.local()[2], visit); });
      tile.store(output, request.first);
    };
    launches.launch_groups(tiles.grid.size(), group, body, {.name = "scan"}, where);
    return;
  }

  std::optional<StoredCarries> above;
  if (tiles.grid[1] > 1) {
    above.emplace(combiner, tile_counts, device, where);
    const auto totals = [&](const Group& g) {
      TileScan(g, in_grid(g), lines, combiner, tiles, where).use_total([&](const ScanPlace& at, MemberSpan total) {
        above->store_total(at, total);
      });
    };
    launches.launch_groups({tiles.grid[0], tiles.grid[1] - 1, tiles.grid[2]}, group, totals, {.name = "scan_totals"},
                           where);
    above->add_folds(launches);
  }
  const auto body = [&](const Group& g) {
    const TileScan tile(g, in_grid(g), lines, combiner, tiles, where);
    if (tiles.along > 1) g.barrier();
    tile.add_carries([&](CarryVisitor visit) {
      if (above) above->for_each(tile.own_place(), visit);
    });
    tile.store(output, request.first);
  };
  launches.launch_groups(tiles.grid, group, body, {.name = "scan"}, where);
}

}  // namespace isokern::detail
