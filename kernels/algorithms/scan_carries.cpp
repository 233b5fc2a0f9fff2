#include "kernels/algorithms/scan_carries.hpp"

#include "kernels/algorithms/common.hpp"

namespace isokern::detail {
namespace {

constexpr int radix_bits = 4;
constexpr int max_siblings = scan_radix - 1;

/// The number of levels at which some of `tiles` tiles has a carry.
int count_levels(int64_t tiles) {
  return static_cast<int>(divide_up(static_cast<int>(std::bit_width(static_cast<uint64_t>(tiles - 1))), radix_bits));
}

/// The levels that a kernel has room for. Most lengths share one kernel.
int room_for_levels(int64_t tiles) { return std::max(count_levels(tiles), 4); }

Int block_at(const Int& tile, const Int& level) { return tile >> level * constant(radix_bits); }
/// How many blocks come before the tile's own at a level, within the next larger block.
Int siblings_at(const Int& tile, const Int& level) { return block_at(tile, level) & constant(max_siblings); }

// The blocks of all levels of a line lie in one row, of twice as many places as it has tiles.
int64_t row_length(int64_t tiles) { return 2 * tiles; }
Int first_of_level(int64_t tiles, const Int& level) {
  return param(row_length(tiles)) - (param(row_length(tiles)) >> level);
}

}  // namespace

StoredCarries::StoredCarries(const Combiner& combiner, const Shape& tiles, const Device& device, Location where)
    : combiner_(combiner),
      tiles_(tiles),
      where_(where),
      folds_(MemberArrays::on_device(combiner.types, {tiles[0], row_length(tiles[1]), tiles[2]}, device, where)
                 .unchecked()) {}

void StoredCarries::store_total(const ScanPlace& at, MemberSpan total) const {
  folds_.store({at.outer, at.tile, at.inner}, total);
}

void StoredCarries::add_folds(LaunchList& launches) const {
  for (int level = 0; (tiles_[1] - 1) >> (radix_bits * level) > 1 || (level == 0 && launches.is_for_bundle()); ++level)
    add_fold(launches, level);
}

/// An item folds the blocks of one larger block. Only complete blocks have a total, and the last tile counts as none.
void StoredCarries::add_fold(LaunchList& launches, int level) const {
  const int64_t blocks = (tiles_[1] - 1) >> (radix_bits * level);
  const auto body = [&](const Index& i) {
    const Int first = first_of_level(tiles_[1], param(level)) + i[1] * constant(scan_radix);
    const Int count = min(param(blocks) - i[1] * constant(scan_radix), constant(scan_radix));
    const auto place = [&](const Int& k) { return folds_.at({i[0], first + k, i[2]}); };
    // All loads come before the first store, so that a GPU has them under way together.
    const MemberArrays totals = MemberArrays::declared(Op::local, combiner_.types, scan_radix, where_).unchecked();
    for (const Int k : range(constant(scan_radix))) totals.store({k}, place(min(k, count - constant(1))));
    const Members fold = totals.load({constant(0)});
    for (const Int k : range(constant(1), count)) {
      write_members(fold, combiner_.apply(fold, totals.load({k})));
      write_members(place(k), fold);
    }
    if_(count == constant(scan_radix), [&] {
      folds_.store({i[0], first_of_level(tiles_[1], param(level + 1)) + i[1], i[2]}, fold);
    });
  };
  launches.launch({tiles_[0], std::max<int64_t>(divide_up(blocks, scan_radix), 1), tiles_[2]}, body,
                  {.name = "scan_folds", .specialize = Specialize::never}, where_);
}

void StoredCarries::for_each(const ScanPlace& at, CarryVisitor visit) const {
  for (const Int level : range(param(count_levels(tiles_[1])))) {
    if_(siblings_at(at.tile, level) > constant(0), [&] {
      const Int before = first_of_level(tiles_[1], level) + block_at(at.tile, level) - constant(1);
      visit(folds_.load({at.outer, before, at.inner}));
    });
  }
}

LookBack::LookBack(LaunchList& launches, const Combiner& combiner, const Shape& tiles, int lines, const Device& device,
                   Location where)
    : combiner_(combiner),
      tiles_(tiles),
      lines_(lines),
      where_(where),
      status_(allocate(1 + tiles[0] * row_length(tiles[1]) * tiles[2] * Mailbox::count_words(combiner.types),
                       sizeof(uint64_t), device, where)),
      totals_(status_, 1, combiner.types, where) {
  const Array<uint64_t> status(status_);
  launches.launch(
      status_->shape,
      [&](const Index& i) {
        status[{i, where}] = constant(0U);
      },
      {.name = "scan_status"}, where);
}

int64_t LookBack::shared_bytes(const Combiner& combiner, int64_t tiles, int lines) {
  return 8 + int64_t{4} * Mailbox::count_words(combiner.types) * room_for_levels(tiles) * scan_radix * lines;
}

Int LookBack::take_ticket(const Group& g, int64_t count) const {
  const Shared<uint64_t> ticket = g.shared<uint64_t>(1);
  if_(g.local() == constant(0), [&] {
    const Val<uint64_t> one = constant(1U);
    ticket[constant(0)] = Val<uint64_t>(
        atomic(Atomic::add, element(status_, Type::u64, {constant(0)}, where_).handle(), {&one.handle(), 1}, where_));
  });
  g.barrier();
  // The limits change nothing, but prove that the group's accesses are in range.
  return clamp(cast<int64_t>(ticket[constant(0)]), constant(0), param(count - 1));
}

Int LookBack::slot_of(const ScanPlace& at, const Int& line, const Int& level, const Int& block) const {
  const Int place = at.outer * param(row_length(tiles_[1])) + first_of_level(tiles_[1], level) + block;
  return place * param(tiles_[2]) + at.inner + line;
}

// An item that has failed a check leaves its loops early. So nothing is published in a loop, other than the one that
// the whole group runs together.
MemberArrays LookBack::gather(const Group& g, const ScanPlace& at, const Members& total) const {
  const int room = room_for_levels(tiles_[1]);
  const MemberArrays siblings =
      MemberArrays::declared(Op::shared, combiner_.types, {room, max_siblings, lines_}, where_).unchecked();
  MemberArrays carries = MemberArrays::declared(Op::shared, combiner_.types, {room, lines_}, where_).unchecked();
  const Int line = g.local() % constant(lines_);
  const Val<bool> is_inside = at.inner + line < param(tiles_[2]);
  const Val<bool> is_needed = at.tile < param(tiles_[1] - 1);
  if_(is_needed & is_inside & (g.local() < constant(lines_)),
      [&] { totals_.publish(slot_of(at, line, constant(0), at.tile), total); });

  // The tile ends a block at each of these levels, which are taken one at a time. The others are taken together.
  const Int ended = select(is_needed, ctz(~at.tile) / constant(radix_bits), constant(0));
  for (const Int lowest : range(ended + constant(1))) {
    const Int end = select(lowest < ended, lowest + constant(1), param(count_levels(tiles_[1])));
    const Int own = g.local() / constant(lines_);
    for (const Int slot :
         range(lowest * constant(scan_radix) + own, end * constant(scan_radix), constant(g.size() / lines_))) {
      const Int level = slot / constant(scan_radix);
      const Int sibling = slot % constant(scan_radix);
      if_(is_inside & (sibling < siblings_at(at.tile, level)), [&] {
        const Int block = (block_at(at.tile, level) & constant(~max_siblings)) + sibling;
        siblings.store({level, sibling, line},
                       totals_.await(std::array{Mailbox::Wanted{slot_of(at, line, level, block)}})[0]);
      });
    }
    g.barrier();
    const Int level = lowest + own;
    if_(is_inside & (level < end) & (siblings_at(at.tile, level) > constant(0)), [&] {
      const Members carry = siblings.load({level, constant(0), line});
      for (const Int k : range(constant(1), siblings_at(at.tile, level)))
        write_members(carry, combiner_.apply(carry, siblings.load({level, k, line})));
      carries.store({level, line}, carry);
      if_(level < ended, [&] {
        write_members(total, combiner_.apply(carry, total));
        totals_.publish(slot_of(at, line, level + constant(1), block_at(at.tile, level + constant(1))), total);
      });
    });
  }
  g.barrier();
  return carries;
}

void LookBack::for_each(const MemberArrays& carries, const Int& tile, const Int& line, CarryVisitor visit) const {
  for (const Int level : range(param(count_levels(tiles_[1]))))
    if_(siblings_at(tile, level) > constant(0), [&] { visit(carries.load({level, line})); });
}

}  // namespace isokern::detail
