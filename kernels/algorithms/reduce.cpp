// The input is seen as (outer, length, inner), and reduced along the middle. A pass combines aligned runs whose length
// is a power of two, so every choice of tiles gives a part of the same tree.
//
// An operation that commutes is folded first: in each block of 256 values, those that lie 16 apart are combined. That
// takes no shuffle on a CPU, and coalesces on a GPU.
#include "core/expr/formula.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/tiled.hpp"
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

constexpr ReduceTiles general_reduce_tiles(int fold) {
  return {.outer = 1, .along = 64, .inner = 4, .run = fold > 1 ? 1 : 4, .columns = 1, .partitions = 1};
}

constexpr int radix = 4;  // the values that an item combines at each level in shared memory
constexpr int64_t small_input = 1 << 16;

constexpr int fold_step = 16;
constexpr int max_fold = 16;

/// The number of values that folding leaves.
int64_t folded_length(int64_t length, int fold) {
  if (fold == 1) return length;
  return length / (fold * fold_step) * fold_step + std::min<int64_t>(length % (fold * fold_step), fold_step);
}

/// Chooses the tiles of one pass. `length` is the length after folding. `unrolls` holds for a cheap expression on a
/// large input, which is compiled once for each value that an item reads.
ReduceTiles choose_reduce_tiles(const Shape& shape, int64_t length, int fold, bool unrolls, int item_size,
                                int64_t inputs, const Device& device) {
  const bool gpu = is_gpu(device);
  const int items = items_for(device, gpu || !unrolls ? 256 : 1024);
  const int vector_width = gpu && unrolls && item_size >= 4 ? std::max(1, 16 / item_size) : 1;
  ReduceTiles tiles{};
  tiles.columns = shape[2] % vector_width == 0 ? vector_width : 1;
  tiles.inner = power_for(shape[2] / tiles.columns, 4, gpu ? std::min(16, items) : items);
  tiles.run = fold > 1 ? 1 : power_for(length, 4, unrolls && gpu ? 16 / tiles.columns : 4);
  tiles.along = power_for(divide_up(length, tiles.run), items > 256 ? 2 : 4, items / tiles.inner);
  tiles.outer = power_for(shape[0], 16, items / tiles.inner / tiles.along);
  tiles.partitions = fold > 1 && items > 256 && inputs == 1 && tiles.along >= 4 * fold_step ? 4 : 1;
  return tiles;
}

/// One launch of a reduction. It takes (outer, length, inner), and leaves one partial result for each group along the
/// middle axis.
template <class T>
class ReducePass {
 public:
  ReducePass(const Expr<T>& input, Combine combine, bool folds, Tiling tiling, Location where)
      : input_(input),
        combine_(combine),
        where_(where),
        shape_(input.shape()),
        is_general_(tiling == Tiling::general),
        is_small_(is_general_ || shape_.size() < small_input),
        fold_(!folds        ? 1
              : is_general_ ? max_fold
                            : power_for(divide_up(shape_[1], fold_step), 4, max_fold)),
        length_(folded_length(shape_[1], fold_)),
        unrolls_(!is_small_ && Access::formula(input)->cost <= 16),
        tiles_(is_general_ ? general_reduce_tiles(fold_)
                           : choose_reduce_tiles(shape_, length_, fold_, unrolls_, sizeof(T),
                                                 count_inputs(*Access::formula(input)), input.device())),
        span_(tiles_.along * tiles_.run),
        grid_(divide_up(shape_[0], tiles_.outer), divide_up(length_, span_),
              divide_up(shape_[2], tiles_.inner * tiles_.columns)),
        output_(empty<T>({shape_[0], grid_[1], shape_[2]}, {input.device(), where})) {}

  Array<T> add_to(LaunchList& launches, const LaunchOptions& options) {
    // The items along the axis are split into blocks by partitions by lanes, so that a CPU's compiler sees the stride
    // of each address.
    launches.launch_groups(
        grid_, {tiles_.outer, blocks(), tiles_.partitions, lanes(), tiles_.inner}, [&](const Group& g) { body(g); },
        options, where_);
    return output_;
  }

 private:
  using Values = std::vector<Val<T>>;  // by column

  [[nodiscard]] int lanes() const { return fold_ > 1 ? std::min(tiles_.along, fold_step) : tiles_.along; }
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
           (fold_ > 1 && shape_[1] % (fold_ * fold_step) != 0) || shape_[2] % (tiles_.inner * tiles_.columns) != 0;
  }

  [[nodiscard]] Val<bool> is_inside(const Int& outer, const Int& column) const {
    return (outer < param(shape_[0])) & (column < param(shape_[2]));
  }

  /// Narrows `exists` to the inside of the input, for a user's combiner. Results outside are never stored, so a
  /// built-in combiner need not know.
  [[nodiscard]] Val<bool> also_inside(const Val<bool>& exists, const Int& outer, const Int& column) const {
    return combine_.is_built_in() ? exists : exists & is_inside(outer, column);
  }

  [[nodiscard]] Int outer_of(const Group& g, const Int& in_group) const {
    return g.index()[0] * constant(tiles_.outer) + in_group;
  }
  [[nodiscard]] Int column_of(const Group& g, const Int& in_group) const {
    if (shape_[2] == 1 && !is_general_) return constant(0);
    return (g.index()[2] * constant(tiles_.inner) + in_group) * constant(tiles_.columns);
  }

  /// Combines the `count` leaves from `from` on as a balanced tree. If `ragged`, only the leading ones exist.
  template <class Leaf, class Exists>
  Values tree(const Leaf& leaf, int from, int count, const Exists& exists, bool ragged) const {
    if (count == 1) return leaf(from);
    const int middle = from + count / 2;
    const Values left = tree(leaf, from, count / 2, exists, ragged);
    const Values right = tree(leaf, middle, count / 2, exists, ragged);
    return several(tiles_.columns, [&](int column) {
      const auto c = static_cast<size_t>(column);
      return ragged ? combined_if(exists(middle), combine_, left[c], right[c], left[c])
                    : combined(combine_, left[c], right[c]);
    });
  }

  /// Returns the position in the input of the first value that is folded into the one at `position`.
  [[nodiscard]] Int unfolded(const Int& position) const {
    return fold_ == 1 ? position
                      : position / constant(fold_step) * constant(fold_ * fold_step) + position % constant(fold_step);
  }

  Values own_run(const Group& g, bool ragged) const {
    const Int outer = outer_of(g, g.local()[0]);
    const Int column = column_of(g, g.local()[4]);
    const Int first = unfolded(g.index()[1] * constant(span_)) + block_of(g) * constant(fold_ * fold_step) +
                      g.local()[3] * constant(tiles_.run);
    const auto position = [&](const Int& k) { return first + k * constant(fold_ > 1 ? fold_step : 1); };
    const auto exists = [&](const Int& k) { return position(k) < param(shape_[1]); };
    const auto load = [&](const Int& k) {
      Values values(static_cast<size_t>(tiles_.columns));
      const auto read = [&] {
        for (size_t c = 0; c < values.size(); ++c)
          values[c] = input_({outer, where_}, position(k), column + constant(int(c)));
      };
      ragged ? if_(is_inside(outer, column) & exists(k), read) : read();
      return values;
    };
    const int count = tiles_.run * fold_;
    const auto leaf_exists = [&](int k) { return also_inside(exists(constant(k)), outer, column); };
    if (count <= 4 || (unrolls_ && !ragged))
      return tree([&](int k) { return load(constant(k)); }, 0, count, leaf_exists, ragged);

    const Local<T> held = local<T>({count, tiles_.columns});
    for (const Int k : range(constant(count))) {
      const Values values = load(k);
      for (size_t c = 0; c < values.size(); ++c) held(k, constant(c)) = values[c];
    }
    const auto leaf = [&](int k) {
      return several(tiles_.columns, [&](int c) { return held(constant(k), constant(c)); });
    };
    return tree(leaf, 0, count, leaf_exists, ragged);
  }

  void store(const Group& g, const Int& outer_in_group, const Int& inner_in_group, const Values& values) const {
    const Int outer = outer_of(g, outer_in_group);
    const Int column = column_of(g, inner_in_group);
    const auto write = [&] {
      for (size_t c = 0; c < values.size(); ++c) output_(outer, g.index()[1], column + constant(int(c))) = values[c];
    };
    is_ragged() ? if_(is_inside(outer, column), write) : write();
  }

  void body(const Group& g) const {
    Values own(static_cast<size_t>(tiles_.columns));
    const auto fetch = [&](bool ragged) { std::ranges::copy(own_run(g, ragged), own.begin()); };
    if (!is_ragged() || is_small_) {
      fetch(is_ragged());
    } else {
      const auto end = [&](int axis, int size) { return (g.index()[axis] + constant(1)) * constant(size); };
      const Val<bool> whole = is_inside(end(0, tiles_.outer) - 1, end(2, tiles_.inner * tiles_.columns) - 1) &
                              (unfolded(end(1, span_) - 1) + constant((fold_ - 1) * fold_step) < param(shape_[1]));
      if_(
          whole, [&] { fetch(false); }, [&] { fetch(true); });
    }
    if (tiles_.along == 1) return store(g, g.local()[0], g.local()[4], own);
    const Shared<T> partials = g.shared<T>({g.size(), tiles_.columns});
    for (size_t c = 0; c < own.size(); ++c) partials(slot_of(g), constant(c)) = own[c];
    level(g, partials, tiles_.along);
  }

  /// Traces one level of the tree in shared memory, and then the levels above it. `partials` is (outer, along, inner).
  /// The first items each combine a few neighbours along the axis.
  void level(const Group& g, const Shared<T>& partials, int along) const {
    const int count = std::min(radix, along);
    const int left = along / count;
    const int active = tiles_.outer * left * tiles_.inner;
    const Shared<T> next = left > 1 ? g.shared<T>({active, tiles_.columns}) : partials;
    g.barrier();
    if_(g.local() < constant(active), [&] {
      const Int inner = g.local() % constant(tiles_.inner);
      // The remainder changes nothing, but proves that each slot is in range, so that its read needs no guard.
      const Int line = g.local() % constant(active) / constant(tiles_.inner);
      const auto leaf = [&](int k) {
        const Int slot = (line * constant(count) + constant(k)) * constant(tiles_.inner) + inner;
        return several(tiles_.columns, [&](int c) { return partials(slot, constant(c)); });
      };
      const Int first = g.index()[1] * constant(span_) + line % constant(left) * constant(span_ / left);
      const auto exists = [&](int k) {
        return also_inside(first + constant(k * (span_ / along)) < param(length_), outer_of(g, line / constant(left)),
                           column_of(g, inner));
      };
      const Values values = tree(leaf, 0, count, exists, is_ragged());
      if (left == 1) return store(g, line, inner, values);
      for (size_t c = 0; c < values.size(); ++c) next(g.local(), constant(c)) = values[c];
    });
    if (left > 1) level(g, next, left);
  }

  Expr<T> input_;
  Combine combine_;
  Location where_;
  Shape shape_;
  bool is_general_;
  bool is_small_;  // if true, every group checks the edges
  int fold_;
  int64_t length_;  // the length of the axis after folding
  bool unrolls_;
  ReduceTiles tiles_;
  int span_;  // the folded values along the axis that one group combines
  Shape grid_;
  Array<T> output_;
};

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

template <class T>
Array<T> reduce_typed(const Expr<T>& input, const Reduction& reduction, Combine combine,
                      std::optional<Tiling> required) {
  const Location where = reduction.where;
  if (reduction.result.size() == 0) return empty<T>(reduction.result, {input.device(), where});
  const Arrangement axes(reduction, main_strides(*Access::formula(input)));
  const auto later_pass = [&](LaunchList& list, const Array<T>& partial, Tiling tiling) {
    return ReducePass<T>(partial, combine, false, tiling, where).add_to(list, {.name = "reduce"});
  };
  const Expr<T> lines = input.permute(axes.order).reshape({axes.outer_count, reduction.count, axes.inner_count});
  const Array<T> totals = LaunchList::run(input.device(), required, [&](LaunchList& launches) {
    Array<T> partial = launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      Array<T> first =
          ReducePass<T>(lines, combine, combine.is_built_in(), tiling, where).add_to(list, reduction.options);
      if (list.is_for_bundle()) later_pass(list, first, tiling);
      return first;
    });
    while (partial.shape()[1] > 1)
      partial =
          launches.with_best_tiling([&](LaunchList& list, Tiling tiling) { return later_pass(list, partial, tiling); });
    return partial;
  });

  const Array<T> result = totals.reshape(axes.kept).permute(axes.back);
  const Array<T> flat = result.reshape(result.size(), where);
  return (flat.writable() ? flat : flat.copy(where)).reshape(reduction.result);
}

}  // namespace

ViewPtr reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine) {
  return reduce_axes(input, reduction, combine, std::nullopt);
}

ViewPtr reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine,
                    std::optional<Tiling> tiling) {
  if (!combine.is_built_in()) refuse_tracked(*input, "reduce with a function of your own", reduction.where);
  const TrackedCall step({input}, reduction.where);
  const FormulaPtr& plain = step.inputs()[0];
  const ViewPtr result = for_type(
      input->type, [&]<class T>(T) { return view_of(reduce_typed(Expr<T>(plain), reduction, combine, tiling)); });
  return step.finish(result, input->type, reduction_rule(combine.op, plain, result, reduction));
}

}  // namespace isokern::detail
