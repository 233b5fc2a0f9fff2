// The input is seen as (outer, length, inner), and reduced along the middle. A pass combines aligned runs whose length
// is a power of two, so every choice of tiles gives a part of the same tree.
//
// An operation that commutes is folded first: in each block of 256 values, those that lie 16 apart are combined. That
// takes no shuffle on a CPU, and coalesces on a GPU.
#include "kernels/algorithms/reduce.hpp"

#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/algorithms.hpp"

namespace isokern::detail {
namespace {

/// A group has `outer` by `along` by `inner` items. Each gives one folded value, or else combines `run` values, in
/// each of `columns` neighbouring columns.
struct ReduceTiles {
  int outer;
  int along;
  int inner;
  int run;
  int columns;
  /// The number of partitions of `along` whose reads a CPU interleaves, since its prefetchers get further with several
  /// sequences of addresses than with one.
  int partitions;
};

/// The most items whose partial results of `bytes` fit `room` bytes of shared memory, at all levels of the tree.
int items_that_fit(int64_t bytes, int64_t room) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(room * 3 / 4 / bytes, 4, 1024))));
}

ReduceTiles general_reduce_tiles(int fold, int64_t bytes) {
  const int along = std::clamp(items_that_fit(bytes, 16 << 10) / 4, 2, 64);
  return {.outer = 1, .along = along, .inner = 4, .run = fold > 1 ? 1 : 4, .columns = 1, .partitions = 1};
}

constexpr int radix = 4;  // the values that an item combines at each level in shared memory
constexpr int64_t small_input = 1 << 16;

constexpr int max_step = 16;
constexpr int max_fold = 16;

/// The distance between the values that are folded into one.
int fold_step(const Reducer& reducer, int64_t length) {
  if (!reducer.start || (reducer.has_order_of_sum && length > max_fold)) return max_step;
  return power_for(divide_up(length, max_fold), 2, max_step);
}

/// The number of values that folding leaves.
int64_t folded_length(int64_t length, int fold, int step) {
  if (fold == 1) return length;
  return length / (fold * step) * step + std::min<int64_t>(length % (fold * step), step);
}

/// What a pass reads: the members of its values are those of all the formulas, which are (outer, length, inner).
using Sources = std::vector<FormulaPtr>;

/// The result of a pass. A formula of its arrays goes stale when a pass that was held back is submitted, so make
/// one only to trace it at once.
struct Partials {
  MemberArrays arrays;
  bool is_finished = false;
};

/// One launch of a reduction. It takes (outer, length, inner), and leaves one partial result for each group along the
/// middle axis.
class ReducePass {
 public:
  ReducePass(Sources input, const Reducer& reducer, bool is_first, Tiling tiling, Location where)
      : input_(std::move(input)),
        reducer_(reducer),
        combiner_(reducer.combiner),
        starts_(is_first && reducer.start),
        where_(where),
        device_(device_of(*input_[0])),
        shape_(input_[0]->shape),
        is_general_(tiling == Tiling::general),
        is_small_(is_general_ || shape_.size() < small_input),
        step_(fold_step(reducer, shape_[1])),
        fold_(!is_first || !combiner_.is_built_in ? 1
              : is_general_                       ? max_fold
                                                  : power_for(divide_up(shape_[1], step_), starts_ ? 2 : 4, max_fold)),
        length_(folded_length(shape_[1], fold_, step_)),
        unrolls_(!is_small_ && input_.size() == 1 && input_[0]->cost <= 16),
        tiles_(is_general_ ? general_reduce_tiles(fold_, bytes_of(combiner_.types)) : fitted_tiles()),
        span_(tiles_.along * tiles_.run),
        grid_(divide_up(shape_[0], tiles_.outer), divide_up(length_, span_),
              divide_up(shape_[2], tiles_.inner * tiles_.columns)),
        finishes_(reducer.finish && grid_[1] == 1 && !is_general_),
        output_(MemberArrays::on_device(finishes_ ? std::span(&reducer.result_type, 1) : combiner_.types,
                                        {shape_[0], grid_[1], shape_[2]}, device_, where)) {}

  Partials add_to(LaunchList& launches, const LaunchOptions& options) {
    const TraceKey key = trace_key();
    // The items along the axis are split into blocks by partitions by lanes, so that a CPU's compiler sees the stride
    // of each address.
    launches.launch_groups(
        grid_, {tiles_.outer, blocks(), tiles_.partitions, lanes(), tiles_.inner}, [&](const Group& g) { body(g); },
        options, where_, &key);
    return {output_, finishes_};
  }

 private:
  [[nodiscard]] TraceKey trace_key() const {
    TraceKey key("reduce", device_, where_);
    if (combiner_.op == Op::function && reducer_.identity.empty()) key.invalidate();
    for (const int number : {static_cast<int>(combiner_.op), int{starts_}, int{is_general_}, int{finishes_}, fold_})
      key.add(number);
    for (const int64_t number : reducer_.identity) key.add(number);
    for (const FormulaPtr& source : input_) add_input(key, *source, where_);
    output_.add_to(key);
    return key;
  }

  /// The types of the members of an input value.
  [[nodiscard]] std::vector<Type> input_types() const {
    return starts_ ? std::vector{input_[0]->type} : combiner_.types;
  }

  [[nodiscard]] ReduceTiles fitted_tiles() const {
    const bool gpu = is_gpu(device_);
    const int64_t item_size = bytes_of(input_types());
    const int vector_width =
        gpu && unrolls_ && (item_size == 4 || item_size == 8) ? 16 / static_cast<int>(item_size) : 1;
    ReduceTiles tiles{};
    tiles.columns = shape_[2] % vector_width == 0 ? vector_width : 1;
    const int items =
        std::min(items_for(device_, gpu || !unrolls_ ? 256 : 1024),
                 items_that_fit(bytes_of(combiner_.types) * tiles.columns, tiling_limits(device_).max_shared_bytes));
    tiles.inner = power_for(shape_[2] / tiles.columns, 4, gpu ? std::min(16, items) : items);
    tiles.run = fold_ > 1 || starts_ ? 1 : power_for(length_, 4, unrolls_ && gpu ? 16 / tiles.columns : 4);
    tiles.along = power_for(divide_up(length_, tiles.run), items > 256 ? 2 : 4, items / tiles.inner);
    tiles.outer = power_for(shape_[0], 16, items / tiles.inner / tiles.along);
    const bool interleaves = fold_ > 1 && items > 256 && tiles.along >= 4 * max_step && count_inputs(*input_[0]) == 1;
    tiles.partitions = interleaves ? 4 : 1;
    return tiles;
  }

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

  [[nodiscard]] bool is_ragged() const {
    return is_small_ || shape_[0] % tiles_.outer != 0 || length_ % span_ != 0 ||
           (fold_ > 1 && shape_[1] % (fold_ * step_) != 0) || shape_[2] % (tiles_.inner * tiles_.columns) != 0;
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

  [[nodiscard]] Members own_run(const Group& g, bool ragged) const {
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
          read_element(*source, {outer, position(k), column + constant(c)}, where_, values);
      }
      return values;
    };
    const auto load = [&](const Int& k) {
      if (!ragged) return read(k);
      Members values = by_columns([&](int /*c*/) { return zero_members(types); });
      if_(is_inside(outer, column) & exists(k), [&] { write_members(values, read(k)); });
      return values;
    };

    const int count = tiles_.run * fold_;
    std::optional<MemberArrays> held;  // so that the input is compiled only once
    if (count > 4 && !(unrolls_ && !ragged)) {
      held = MemberArrays::declared(Op::local, types, {count, tiles_.columns}, where_);
      for (const Int k : range(constant(count))) {
        const Members values = load(k);
        for (int c = 0; c < tiles_.columns; ++c) held->store({k, constant(c)}, in_column(values, c));
      }
    }
    const auto leaf = [&](int k) {
      return held ? by_columns([&](int c) { return held->load({constant(k), constant(c)}); }) : load(constant(k));
    };
    const auto leaf_exists = [&](int k) { return also_inside(exists(constant(k)), outer, column); };
    if (!starts_) return tree(leaf, 0, count, leaf_exists, ragged);

    const std::vector<Members> values = several(count, leaf);
    Leaves leaves{
        {}, several(ragged ? count : 0, [&](int k) { return Term(leaf_exists(k)); }), Term(first), Term(step)};
    return by_columns([&](int c) {
      leaves.values = several(count, [&](int k) { return values[size_t(k)][size_t(c)]; });
      return reducer_.start(leaves);
    });
  }

  void store(const Group& g, const Int& outer_in_group, const Int& inner_in_group, const Members& values) const {
    const Int outer = outer_of(g, outer_in_group);
    const Int column = column_of(g, inner_in_group);
    const auto write = [&] {
      for (int c = 0; c < tiles_.columns; ++c) {
        const Members elements = output_.at({outer, g.index()[1], column + constant(c)});
        finishes_ ? elements[0].write(reducer_.finish(in_column(values, c)))
                  : write_members(elements, in_column(values, c));
      }
    };
    is_ragged() ? if_(is_inside(outer, column), write) : write();
  }

  [[nodiscard]] Members own_result(const Group& g) const {
    if (!is_ragged() || is_small_) return own_run(g, is_ragged());
    Members own = by_columns([&](int /*c*/) { return zero_members(combiner_.types); });
    const auto end = [&](int axis, int size) { return (g.index()[axis] + constant(1)) * constant(size); };
    const Val<bool> whole = is_inside(end(0, tiles_.outer) - 1, end(2, tiles_.inner * tiles_.columns) - 1) &
                            (unfolded(end(1, span_) - 1) + constant((fold_ - 1) * block_step()) < param(shape_[1]));
    if_(
        whole, [&] { write_members(own, own_run(g, false)); }, [&] { write_members(own, own_run(g, true)); });
    return own;
  }

  [[nodiscard]] MemberArrays shared_slots(int count) const {
    return MemberArrays::declared(Op::shared, combiner_.types, {count, tiles_.columns}, where_);
  }

  void put(const MemberArrays& slots, const Int& slot, const Members& values) const {
    for (int c = 0; c < tiles_.columns; ++c) slots.store({slot, constant(c)}, in_column(values, c));
  }

  void body(const Group& g) const {
    const Members own = own_result(g);
    if (tiles_.along == 1) return store(g, g.local()[0], g.local()[4], own);
    const MemberArrays partials = shared_slots(g.size());
    put(partials, slot_of(g), own);
    level(g, partials, tiles_.along);
  }

  /// Traces one level of the tree in shared memory, and then the levels above it. `partials` is (outer, along, inner).
  /// The first items each combine a few neighbours along the axis.
  void level(const Group& g, const MemberArrays& partials, int along) const {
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
      const Int first = g.index()[1] * constant(span_) + line % constant(left) * constant(span_ / left);
      const auto exists = [&](int k) {
        return also_inside(first + constant(k * (span_ / along)) < param(length_), outer_of(g, line / constant(left)),
                           column_of(g, inner));
      };
      const Members values = tree(leaf, 0, count, exists, is_ragged());
      left == 1 ? store(g, line, inner, values) : put(next, g.local(), values);
    });
    if (left > 1) level(g, next, left);
  }

  Sources input_;
  const Reducer& reducer_;
  const Combiner& combiner_;
  bool starts_;  // whether the input is values, from which the reducer starts
  Location where_;
  Device device_;
  Shape shape_;
  bool is_general_;
  bool is_small_;  // if true, every group checks the edges
  int step_;
  int fold_;
  int64_t length_;  // the length of the axis after folding
  bool unrolls_;    // a cheap expression on a large input is compiled once for each value that an item reads
  ReduceTiles tiles_;
  int span_;  // the folded values along the axis that one group combines
  Shape grid_;
  bool finishes_;
  MemberArrays output_;
};

Partials later_pass(LaunchList& launches, Sources partials, const Reducer& reducer, Tiling tiling, Location where) {
  return ReducePass(std::move(partials), reducer, false, tiling, where).add_to(launches, {.name = "reduce"});
}

/// Finishes in a launch of its own. The general tiling needs that, since its passes cannot depend on which is the last.
MemberArrays finish_apart(LaunchList& launches, const Sources& partials, const Reducer& reducer, Location where) {
  const Shape& shape = partials[0]->shape;
  MemberArrays result = MemberArrays::on_device({&reducer.result_type, 1}, shape, device_of(*partials[0]), where);
  const auto body = [&](const Index& i) {
    Members members;
    for (const FormulaPtr& source : partials) read_element(*source, {i}, where, members);
    result.at({i})[0].write(reducer.finish(members));
  };
  launches.launch(shape.size(), body, {.name = "reduce_finish"}, where);
  return result;
}

/// The permutation of a reduction's axes into (outer, reduced, inner). The kept axes that have a smaller stride than
/// any reduced one come last, so that reads run along them.
struct Arrangement {
  Arrangement(const Reduction& reduction, const std::vector<int64_t>& strides) {
    const auto distance = [&](int64_t axis) {
      const int64_t stride = std::abs(strides[static_cast<size_t>(axis)]);
      return stride == 0 || reduction.input[axis] == 1 ? INT64_MAX : stride;
    };
    int64_t closest = INT64_MAX;
    for (const int64_t axis : reduction.reduced) closest = std::min(closest, distance(axis));
    std::vector<int64_t> inner;
    for (int axis = 0; axis < reduction.input.rank(); ++axis) {
      if (std::ranges::binary_search(reduction.reduced, axis)) continue;
      const bool is_inner = distance(axis) < closest;
      (is_inner ? inner : order).push_back(axis);
      (is_inner ? inner_count : outer_count) *= reduction.input[axis];
    }
    order.insert(order.end(), reduction.reduced.begin(), reduction.reduced.end());
    order.insert(order.end(), inner.begin(), inner.end());
    back.resize(order.size());
    for (size_t k = 0; k < order.size(); ++k) {
      back[static_cast<size_t>(order[k])] = static_cast<int64_t>(k);
      kept.push_back(reduction.kept[order[k]]);
    }
  }

  std::vector<int64_t> order;
  std::vector<int64_t> back;  // the inverse of `order`
  std::vector<int64_t> kept;  // the result's extents, permuted by `order`
  int64_t outer_count = 1;
  int64_t inner_count = 1;
};

}  // namespace

ViewPtr add_pairwise(LaunchList& launches, const ViewPtr& parts, Type type, Tiling tiling, Location where) {
  ViewPtr sums = parts;
  while (sums->shape[1] > 1)
    sums =
        later_pass(launches, {formula_of(sums, type)}, {Combiner::of(type, Op::add)}, tiling, where).arrays.views()[0];
  return sums;
}

std::vector<ViewPtr> reduce_members(const FormulaPtr& input, const Reduction& reduction, const Reducer& reducer,
                                    std::optional<Tiling> tiling) {
  const Location where = reduction.where;
  const Device device = device_of(*input);
  if (reduction.result.size() == 0) {
    const std::span<const Type> types = reducer.finish ? std::span(&reducer.result_type, 1) : reducer.combiner.types;
    return MemberArrays::on_device(types, reduction.result, device, where).views();
  }
  const Arrangement axes(reduction, main_strides(*input));
  const bool is_permuted = !std::ranges::is_sorted(axes.order);
  const auto arranged = [&](const View& view) { return permute(view, axes.order, where); };
  const FormulaPtr lines = reshape(is_permuted ? rearrange(input, arranged) : input,
                                   {axes.outer_count, reduction.count, axes.inner_count}, where);
  const std::vector<ViewPtr> totals = LaunchList::run(device, tiling, [&](LaunchList& launches) {
    Partials latest = launches.with_best_tiling([&](LaunchList& list, Tiling chosen) {
      Partials first = ReducePass({lines}, reducer, true, chosen, where).add_to(list, reduction.options);
      if (list.is_for_bundle()) later_pass(list, first.arrays.formulas(), reducer, chosen, where);
      if (list.is_for_bundle() && reducer.finish) finish_apart(list, first.arrays.formulas(), reducer, where);
      return first;
    });
    const auto add_pass = [&](LaunchList& list, Tiling chosen) {
      return later_pass(list, latest.arrays.formulas(), reducer, chosen, where);
    };
    while (latest.arrays.views()[0]->shape[1] > 1) latest = launches.with_best_tiling(add_pass);
    return reducer.finish && !latest.is_finished
               ? finish_apart(launches, latest.arrays.formulas(), reducer, where).views()
               : latest.arrays.views();
  });

  return several(static_cast<int>(totals.size()), [&](int k) {
    ViewPtr result = totals[size_t(k)];
    if (is_permuted) result = permute(*reshape(result, axes.kept, where), axes.back, where);
    return reshape(result->contiguous() ? result : duplicate(result, where), reduction.result, where);
  });
}

std::vector<ViewPtr> reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine) {
  if (!combine.is_built_in) refuse_tracked(*input, "reduce with a function of your own", reduction.where);
  const TrackedCall step({input}, reduction.where);
  const FormulaPtr& plain = step.inputs()[0];
  std::vector<ViewPtr> results = reduce_members(plain, reduction, {Combiner::of(member_types(*plain), combine)});
  if (is_tracked(*input))
    results[0] = step.finish(results[0], input->type, reduction_rule(combine.op, plain, results[0], reduction));
  return results;
}

}  // namespace isokern::detail
