// The input is seen as (outer, length, inner), and reduced along the middle. A pass combines aligned runs whose length
// is a power of two, so every choice of tiles gives a part of the same tree.
//
// An operation that commutes is folded first: in each block of 256 values, those that lie 16 apart are combined. That
// takes no shuffle on a CPU, and coalesces on a GPU.
#include "kernels/algorithms/reduce_pass.hpp"

#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/mailbox.hpp"
#include "kernels/algorithms/reduce_plan.hpp"

namespace isokern::detail {

/// Takes (outer, length, inner), and leaves one partial result for each group along the middle axis. If those are few,
/// and the device allows, the groups *hand over*: the last of each line waits for the others' results, and combines
/// them as a further pass would.
class ReducePass : ReducePlan {
 public:
  ReducePass(Sources input, const Reducer& reducer, bool is_first, Tiling tiling, Location where)
      : ReducePlan(std::move(input), reducer, is_first, tiling),
        where_(where),
        output_(MemberArrays::on_device(finishes_ ? std::span(&reducer.result_type, 1) : combiner_.types,
                                        {shape_[0], hands_over_ ? 1 : grid_[1], shape_[2]}, device_, where)) {}

  Partials add_to(LaunchList& launches, const LaunchOptions& options) {
    if (hands_over_)
      mailbox_.emplace(zero_words(launches, mailbox_words(), device_, where_), 0, combiner_.types, where_);
    // The items along the axis are split into blocks by partitions by lanes, so that a CPU's compiler sees the stride
    // of each address.
    launches.launch_groups(
        grid_,
        {tiles_.outer, blocks(), tiles_.partitions, tiles_.stagers > tiles_.along ? tiles_.stagers : lanes(),
         tiles_.inner},
        [&](const Group& g) { body(g); }, options, where_);
    return {output_, finishes_};
  }

 private:
  /// A tree that a group combines in shared memory. Its leaves are the `span` values along the axis from `first` on, of
  /// which those before `length` exist. `take` gets each result, with its place in the group.
  struct Tree {
    Int first;
    int span;
    int64_t length;
    bool is_ragged;
    Callback<void(const Int& outer, const Int& inner, const Members& values)> take;
  };

  /// The step that items are laid out for. The general tiling has idle items where the real one is smaller.
  [[nodiscard]] int block_step() const { return is_general_ ? max_step : step_; }
  [[nodiscard]] int lanes() const { return fold_ > 1 ? std::min(tiles_.along, block_step()) : tiles_.along; }
  /// The number of blocks in one partition.
  [[nodiscard]] int blocks() const { return tiles_.along / lanes() / tiles_.partitions; }
  [[nodiscard]] Int block_of(const Group& g) const { return g.local()[2] * constant(blocks()) + g.local()[1]; }

  /// The item's row-major index in (outer, along, inner).
  [[nodiscard]] Int slot_of(const Group& g) const {
    if (tiles_.partitions == 1) return g.local();
    const Int along = block_of(g) * constant(lanes()) + g.local()[3];
    return (g.local()[0] * constant(tiles_.along) + along) * constant(tiles_.inner) + g.local()[4];
  }

  [[nodiscard]] Val<bool> is_inside(const Int& outer, const Int& column) const {
    return (outer < param(shape_[0])) & (column < param(shape_[2]));
  }

  /// Narrows `exists` to the inside of the input, for a user's combiner. Results outside are never stored, so a
  /// built-in combiner need not know.
  [[nodiscard]] Val<bool> also_inside(const Val<bool>& exists, const Int& outer, const Int& column) const {
    return combiner_.is_built_in ? exists : exists & is_inside(outer, column);
  }

  [[nodiscard]] Int outer_of(const Group& g, const Int& in_group) const {
    return g.index()[0] * constant(tiles_.outer) + in_group;
  }
  [[nodiscard]] Int column_of(const Group& g, const Int& in_group) const {
    if (shape_[2] == 1 && !is_general_) return constant(0);
    return (g.index()[2] * constant(tiles_.inner) + in_group) * constant(tiles_.columns);
  }

  // An item's values are the members of its first column, then those of the next, and so on.

  [[nodiscard]] MemberSpan in_column(const Members& values, int column) const {
    const size_t count = values.size() / static_cast<size_t>(tiles_.columns);
    return MemberSpan(values).subspan(static_cast<size_t>(column) * count, count);
  }

  template <class Make>
  [[nodiscard]] Members by_columns(const Make& make) const {
    Members values = make(0);
    for (int column = 1; column < tiles_.columns; ++column) std::ranges::copy(make(column), std::back_inserter(values));
    return values;
  }

  /// Combines the `count` leaves from `from` on as a balanced tree. If `ragged`, only the leading ones exist.
  template <class Leaf, class Exists>
  Members tree(const Leaf& leaf, int from, int count, const Exists& exists, bool ragged) const {
    if (count == 1) return leaf(from);
    const int middle = from + count / 2;
    const Members left = tree(leaf, from, count / 2, exists, ragged);
    const Members right = tree(leaf, middle, count / 2, exists, ragged);
    return by_columns([&](int c) {
      return ragged ? combiner_.apply_if(exists(middle), in_column(left, c), in_column(right, c), in_column(left, c))
                    : combiner_.apply(in_column(left, c), in_column(right, c));
    });
  }

  /// Returns the position in the input of the first value that is folded into the one at `position`.
  [[nodiscard]] Int unfolded(const Int& position) const {
    return fold_ == 1
               ? position
               : position / constant(block_step()) * constant(fold_ * block_step()) + position % constant(block_step());
  }

  /// Computes the group's values into shared memory. Those past the end of the line are 0.
  [[nodiscard]] MemberArrays stage(const Group& g) const {
    const std::vector<Type> types = input_types();
    const int count = tiles_.along * max_fold;
    MemberArrays staged = MemberArrays::declared(Op::shared, types, count, where_).unchecked();
    const Int first = g.index()[1] * constant(count);
    const auto compute = [&] {
      Members value;
      for (const FormulaPtr& source : input_)
        read_element(*source, {g.index()[0], first + g.local(), constant(0)}, where_, value);
      staged.store({g.local()}, value);
    };
    if_(first + g.local() < param(shape_[1]), compute, [&] { staged.store({g.local()}, zero_members(types)); });
    g.barrier();
    return staged;
  }

  /// The item's partial result. It reads its values from `staged`, unless that is null.
  [[nodiscard]] Members own_run(const Group& g, bool ragged, const MemberArrays* staged = nullptr) const {
    const Int outer = outer_of(g, g.local()[0]);
    const Int column = column_of(g, g.local()[4]);
    const Int first = unfolded(g.index()[1] * constant(span_)) + block_of(g) * constant(fold_ * block_step()) +
                      g.local()[3] * constant(tiles_.run);
    const Int step = is_general_ && starts_ ? param(step_) : constant(fold_ > 1 ? step_ : 1);
    const auto position = [&](const Int& k) { return first + k * step; };
    const auto exists = [&](const Int& k) { return position(k) < param(shape_[1]); };
    const std::vector<Type> types = input_types();
    const auto read = [&](const Int& k) {
      Members values;
      for (int c = 0; c < tiles_.columns; ++c) {
        for (const FormulaPtr& source : input_)
          read_element(*source, {outer, position(k), column + constant(c)}, where_, values, true);
      }
      return values;
    };
    const auto load = [&](const Int& k) {
      if (staged != nullptr) return staged->load({block_of(g) * constant(fold_ * max_step) + g.local()[3] + k * step});
      if (!ragged) return read(k);
      Members values = by_columns([&](int /*c*/) { return zero_members(types); });
      if_(is_inside(outer, column) & exists(k), [&] { write_members(values, read(k)); });
      return values;
    };

    const int count = tiles_.run * fold_;
    const bool knows_end = ragged && has_known_end();
    const int end = static_cast<int>(shape_[1] % (fold_ * step_));  // of the values in a line's last block
    std::optional<MemberArrays> held;                               // so that the input is compiled only once
    if (count > 4 && staged == nullptr && !(unrolls_ && (!ragged || knows_end))) {
      held = MemberArrays::declared(Op::local, types, {count, tiles_.columns}, where_);
      for (const Int k : range(constant(count))) {
        const Members values = load(k);
        for (int c = 0; c < tiles_.columns; ++c) held->store({k, constant(c)}, in_column(values, c));
      }
    }
    const auto leaf = [&](int k) {
      if (knows_end && k * step_ >= end) return zero_members(types);
      if (knows_end && (k + 1) * step_ <= end) return read(constant(k));
      return held ? by_columns([&](int c) { return held->load({constant(k), constant(c)}); }) : load(constant(k));
    };
    const auto leaf_exists = [&](int k) {
      if (knows_end && (k * step_ >= end || (k + 1) * step_ <= end)) return Val<bool>(constant(k * step_ < end));
      return also_inside(exists(constant(k)), outer, column);
    };
    if (!starts_) return tree(leaf, 0, count, leaf_exists, ragged);

    const std::vector<Members> values = several(count, leaf);
    Leaves leaves{
        {}, several(ragged ? count : 0, [&](int k) { return Term(leaf_exists(k)); }), Term(first), Term(step)};
    return by_columns([&](int c) {
      leaves.values = several(count, [&](int k) { return values[size_t(k)][size_t(c)]; });
      return reducer_.start(leaves);
    });
  }

  /// Stores a result at the place `along` of the middle axis.
  void store(const Group& g, const Int& outer_in_group, const Int& along, const Int& inner_in_group,
             const Members& values) const {
    const Int outer = outer_of(g, outer_in_group);
    const Int column = column_of(g, inner_in_group);
    const auto write = [&] {
      for (int c = 0; c < tiles_.columns; ++c) {
        const Members elements = output_.at({outer, along, column + constant(c)});
        finishes_ ? elements[0].write(reducer_.finish(in_column(values, c)))
                  : write_members(elements, in_column(values, c));
      }
    };
    is_ragged() ? if_(is_inside(outer, column), write) : write();
  }

  [[nodiscard]] Members own_result(const Group& g) const {
    // Under a branch on the block, a loop over the item's values also stays within that block's memory.
    const bool needs_no_branch = !is_ragged() && (unrolls_ || !by_blocks_);
    if (needs_no_branch || (is_always_ragged() && !by_blocks_)) return own_run(g, is_ragged());
    Members own = by_columns([&](int /*c*/) { return zero_members(combiner_.types); });
    const auto end = [&](int axis, int size) { return (g.index()[axis] + constant(1)) * constant(size); };
    const Int block = unfolded(g.index()[1] * constant(span_)) + block_of(g) * constant(fold_ * block_step());
    const Int last = by_blocks_ ? block + constant(lanes() - 1) : unfolded(end(1, span_) - 1);
    const Int last_outer = by_blocks_ ? outer_of(g, g.local()[0]) : end(0, tiles_.outer) - 1;
    const Val<bool> whole = is_inside(last_outer, end(2, tiles_.inner * tiles_.columns) - 1) &
                            (last + constant((fold_ - 1) * block_step()) < param(shape_[1]));
    const auto ragged = [&] { write_members(own, own_run(g, true)); };
    const auto at_edge = [&] {
      by_blocks_ ? if_((block < param(shape_[1])) & (last_outer < param(shape_[0])), ragged) : ragged();
    };
    const auto inside = [&] { write_members(own, own_run(g, false)); };
    if (!has_known_end()) {
      if_(whole, inside, at_edge);
    } else if (shape_[1] % (fold_ * step_) == 0) {
      if_(whole, inside);
    } else {
      shape_[1] < fold_* step_ ? at_edge() : if_(whole, inside, at_edge);
    }
    return own;
  }

  [[nodiscard]] MemberArrays shared_slots(int count) const {
    return MemberArrays::declared(Op::shared, combiner_.types, {count, tiles_.columns}, where_);
  }

  void put(const MemberArrays& slots, const Int& slot, const Members& values) const {
    for (int c = 0; c < tiles_.columns; ++c) slots.store({slot, constant(c)}, in_column(values, c));
  }

  /// The mailbox's slot for the first column of a result.
  [[nodiscard]] Int slot_in_mailbox(const Group& g, const Int& outer_in_group, const Int& along,
                                    const Int& inner_in_group) const {
    const Int line = outer_of(g, outer_in_group) * param(grid_[1]) + along;
    return line * param(grid_[2] * tiles_.inner * tiles_.columns) + column_of(g, inner_in_group);
  }

  void body(const Group& g) const {
    const auto take = [&](const Int& outer, const Int& inner, const Members& values) {
      if (!hands_over_) return store(g, outer, g.index()[1], inner, values);
      const Int slot = slot_in_mailbox(g, outer, g.index()[1], inner);
      for (int c = 0; c < tiles_.columns; ++c) mailbox_->publish(slot + constant(c), in_column(values, c));
    };
    if (tiles_.along == 1) return take(g.local()[0], g.local()[4], own_result(g));
    const MemberArrays partials = shared_slots(tiles_.outer * tiles_.along * tiles_.inner);
    if (tiles_.stagers > 0) {
      const MemberArrays staged = stage(g);
      const auto fold = [&] { put(partials, g.local(), own_run(g, true, &staged)); };
      tiles_.stagers > tiles_.along ? if_(g.local() < constant(tiles_.along), fold) : fold();
    } else {
      const Members own = own_result(g);
      put(partials, slot_of(g), own);
    }
    level(g, {g.index()[1] * constant(span_), span_, length_, is_ragged(), take}, partials, tiles_.along);
    if (hands_over_) if_(g.index()[1] == param(grid_[1] - 1), [&] { gather(g); });
  }

  /// Combines what the groups of a line have handed over, and leaves their slots clear.
  void gather(const Group& g) const {
    const int run = grid_[1] > gatherers() ? radix : 1;
    const Int inner = g.local() % constant(tiles_.inner);
    const Int outer = g.local() / constant(tiles_.inner * gatherers());
    const Int first = g.local() / constant(tiles_.inner) % constant(gatherers()) * constant(run);
    const auto is_sent = [&](int k) { return first + constant(k) < param(grid_[1]); };
    const std::vector<Mailbox::Wanted> wanted = several(run * tiles_.columns, [&](int k) {
      const int along = k / tiles_.columns;
      return Mailbox::Wanted{slot_in_mailbox(g, outer, first + constant(along), inner) + constant(k % tiles_.columns),
                             is_sent(along)};
    });
    g.barrier();  // an item that waits could hold up one of its own warp that has yet to publish
    const std::vector<Members> received = mailbox_->await(wanted);
    for (const Mailbox::Wanted& each : wanted) if_(*each.exists, [&] { mailbox_->clear(each.slot); });

    const auto leaf = [&](int k) {
      return by_columns([&](int c) { return received[size_t(k) * size_t(tiles_.columns) + size_t(c)]; });
    };
    const auto exists = [&](int k) { return also_inside(is_sent(k), outer_of(g, outer), column_of(g, inner)); };
    const MemberArrays partials = shared_slots(g.size());
    put(partials, g.local(), tree(leaf, 0, run, exists, true));
    const auto take = [&](const Int& line, const Int& column, const Members& values) {
      store(g, line, constant(0), column, values);
    };
    level(g, {constant(0), gatherers() * run, grid_[1], true, take}, partials, gatherers());
  }

  /// Traces one level of the tree in shared memory, and then the levels above it. `partials` is (outer, along, inner).
  /// The first items each combine a few neighbours along the axis.
  void level(const Group& g, const Tree& of, const MemberArrays& partials, int along) const {
    const int count = std::min(radix, along);
    const int left = along / count;
    const int active = tiles_.outer * left * tiles_.inner;
    const MemberArrays next = left > 1 ? shared_slots(active) : partials;
    g.barrier();
    if_(g.local() < constant(active), [&] {
      const Int inner = g.local() % constant(tiles_.inner);
      // The remainder changes nothing, but proves that each slot is in range, so that its read needs no guard.
      const Int line = g.local() % constant(active) / constant(tiles_.inner);
      const auto leaf = [&](int k) {
        const Int slot = (line * constant(count) + constant(k)) * constant(tiles_.inner) + inner;
        return by_columns([&](int c) { return partials.load({slot, constant(c)}); });
      };
      const Int first = of.first + line % constant(left) * constant(of.span / left);
      const auto exists = [&](int k) {
        return also_inside(first + constant(k * (of.span / along)) < param(of.length),
                           outer_of(g, line / constant(left)), column_of(g, inner));
      };
      const Members values = tree(leaf, 0, count, exists, of.is_ragged);
      left == 1 ? of.take(line, inner, values) : put(next, g.local(), values);
    });
    if (left > 1) level(g, of, next, left);
  }

  Location where_;
  MemberArrays output_;
  std::optional<Mailbox> mailbox_;  // (outer, groups along the axis, inner), with whole tiles
};

Partials add_reduce_pass(LaunchList& launches, Sources input, const Reducer& reducer, bool is_first, Tiling tiling,
                         const LaunchOptions& options, Location where) {
  return ReducePass(std::move(input), reducer, is_first, tiling, where).add_to(launches, options);
}

}  // namespace isokern::detail
