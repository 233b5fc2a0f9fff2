// The input is seen as (outer, length, inner), and reduced along the middle. A pass combines aligned runs whose length
// is a power of two, so every choice of tiles gives a part of the same tree.
#include "kernels/algorithms/common.hpp"

namespace isokern::detail {
namespace {

/// A group has `outer` by `along` by `inner` items. Each combines `run` values in each of `columns` neighbouring
/// columns.
struct Tiles {
  int outer;
  int along;
  int inner;
  int run;
  int columns;
};

constexpr int radix = 4;  // of the levels in shared memory
constexpr int64_t small_input = 1 << 16;

Tiles choose_tiles(const Shape& shape, int item_size, int64_t cost, const Device& device) {
  const int items =
      static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(256, device.info().max_group_size))));
  const int wide = std::max(1, 16 / item_size);
  const bool gpu = is_gpu(device);
  // The expression is compiled once for each value that an item has.
  const int values = shape.size() < small_input || cost > 100 ? 4 : cost > 16 ? 8 : gpu ? 16 : 8;
  Tiles tiles{};
  tiles.columns = gpu && values > 8 && wide <= 4 && shape[2] % wide == 0 ? wide : 1;
  tiles.inner = power_for(shape[2] / tiles.columns, 4, gpu ? std::min(32, items) : items);
  // Where neighbouring items read one row, a long run costs no coalescing, and leaves less for the next pass.
  tiles.run = power_for(shape[1], 4, tiles.inner >= 32 ? values : values / tiles.columns);
  tiles.along = power_for(divide_up(shape[1], tiles.run), 4, items / tiles.inner);
  tiles.outer = power_for(shape[0], 16, items / tiles.inner / tiles.along);
  return tiles;
}

template <class T>
class Pass {
 public:
  Pass(const Expr<T>& input, Combine combine, Location where)
      : input_(input),
        combine_(combine),
        where_(where),
        shape_(input.shape()),
        tiles_(choose_tiles(shape_, sizeof(T), cost_of(*Access::formula(input)), input.device())),
        span_(tiles_.along * tiles_.run),
        grid_(divide_up(shape_[0], tiles_.outer), divide_up(shape_[1], span_),
              divide_up(shape_[2], tiles_.inner * tiles_.columns)),
        output_(empty<T>({shape_[0], grid_[1], shape_[2]}, {input.device(), where})) {}

  Array<T> run() {
    launch_groups(
        grid_, {tiles_.outer, tiles_.along, tiles_.inner}, [&](const Group& g) { body(g); }, {.name = "reduce"},
        where_);
    return output_;
  }

 private:
  using Values = std::vector<Val<T>>;  // by column

  [[nodiscard]] bool is_ragged() const {
    return shape_.size() < small_input || shape_[0] % tiles_.outer != 0 || shape_[1] % span_ != 0 ||
           shape_[2] % (tiles_.inner * tiles_.columns) != 0;
  }

  [[nodiscard]] Val<bool> is_inside(const Int& outer, const Int& column) const {
    return (outer < param(shape_[0])) & (column < param(shape_[2]));
  }

  /// `count` leaves, of which leaf k starts at `first + k * step` along the axis. Those past its end do not count.
  template <class Leaf>
  Values tree(const Leaf& leaf, int from, int count, const Int& first, int step, bool ragged) const {
    if (count == 1) return leaf(from);
    const int middle = from + count / 2;
    const Values left = tree(leaf, from, count / 2, first, step, ragged);
    const Values right = tree(leaf, middle, count / 2, first, step, ragged);
    return several(tiles_.columns, [&](size_t c) {
      const Val<T> both = combined(combine_, left[c], right[c]);
      return ragged ? select(first + constant(middle * step) < param(shape_[1]), both, left[c]) : both;
    });
  }

  Values own_run(const Group& g, bool ragged) const {
    const Int outer = g.global()[0];
    const Int first = g.global()[1] * constant(tiles_.run);
    const Int column = g.global()[2] * constant(tiles_.columns);
    const auto leaf = [&](int k) {
      Values values(static_cast<size_t>(tiles_.columns));
      const auto load = [&] {
        for (size_t c = 0; c < values.size(); ++c)
          values[c] = input_({outer, where_}, first + constant(k), column + constant(int(c)));
      };
      ragged ? if_(is_inside(outer, column) & (first + constant(k) < param(shape_[1])), load) : load();
      return values;
    };
    return tree(leaf, 0, tiles_.run, first, 1, ragged);
  }

  void store(const Group& g, const Int& outer_in_group, const Int& inner_in_group, const Values& values) const {
    const Int outer = g.index()[0] * constant(tiles_.outer) + outer_in_group;
    const Int column = (g.index()[2] * constant(tiles_.inner) + inner_in_group) * constant(tiles_.columns);
    const auto write = [&] {
      for (size_t c = 0; c < values.size(); ++c) output_(outer, g.index()[1], column + constant(int(c))) = values[c];
    };
    is_ragged() ? if_(is_inside(outer, column), write) : write();
  }

  void body(const Group& g) const {
    Values own(static_cast<size_t>(tiles_.columns));
    const auto fetch = [&](bool ragged) { std::ranges::copy(own_run(g, ragged), own.begin()); };
    if (!is_ragged() || shape_.size() < small_input) {
      fetch(is_ragged());
    } else {
      const auto end = [&](int axis, int size) { return (g.index()[axis] + constant(1)) * constant(size); };
      const Val<bool> whole = is_inside(end(0, tiles_.outer) - 1, end(2, tiles_.inner * tiles_.columns) - 1) &
                              (end(1, span_) <= param(shape_[1]));
      if_(
          whole, [&] { fetch(false); }, [&] { fetch(true); });
    }
    if (tiles_.along == 1) return store(g, g.local()[0], g.local()[2], own);
    const Shared<T> cells = g.shared<T>({g.size(), tiles_.columns});
    for (size_t c = 0; c < own.size(); ++c) cells(g.local(), constant(c)) = own[c];
    level(g, cells, tiles_.along);
  }

  /// `cells` is (outer, along, inner). The first items each combine a few neighbours along the axis.
  void level(const Group& g, const Shared<T>& cells, int along) const {
    const int count = std::min(radix, along);
    const int left = along / count;
    const int active = tiles_.outer * left * tiles_.inner;
    const Shared<T> next = left > 1 ? g.shared<T>({active, tiles_.columns}) : cells;
    g.barrier();
    if_(g.local() < constant(active), [&] {
      const Int inner = g.local() % constant(tiles_.inner);
      const Int line = g.local() / constant(tiles_.inner);
      const auto leaf = [&](int k) {
        const Int cell = (line * constant(count) + constant(k)) * constant(tiles_.inner) + inner;
        return several(tiles_.columns, [&](int c) { return cells(cell, constant(c)); });
      };
      const Int first = g.index()[1] * constant(span_) + line % constant(left) * constant(span_ / left);
      const Values values = tree(leaf, 0, count, first, span_ / along, is_ragged());
      if (left == 1) return store(g, line, inner, values);
      for (size_t c = 0; c < values.size(); ++c) next(g.local(), constant(c)) = values[c];
    });
    if (left > 1) level(g, next, left);
  }

  Expr<T> input_;
  Combine combine_;
  Location where_;
  Shape shape_;
  Tiles tiles_;
  int span_;  // the values along the axis that one group combines
  Shape grid_;
  Array<T> output_;
};

/// The kept axes that are closer together in memory than any reduced one come last, so that reads run along them.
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
  std::vector<int64_t> back;  // its inverse
  std::vector<int64_t> kept;  // the result's extents, in that order
  int64_t outer_count = 1;
  int64_t inner_count = 1;
};

template <class T>
Array<T> reduce_typed(const Expr<T>& input, const Reduction& reduction, Combine combine) {
  const Location where = reduction.where;
  if (reduction.result.size() == 0) return empty<T>(reduction.result, {input.device(), where});
  const Arrangement axes(reduction, main_strides(*Access::formula(input)));
  Array<T> partial =
      Pass<T>(input.permute(axes.order).reshape({axes.outer_count, reduction.count, axes.inner_count}), combine, where)
          .run();
  while (partial.shape()[1] > 1) partial = Pass<T>(partial, combine, where).run();

  const Array<T> result = partial.reshape(axes.kept).permute(axes.back);
  const Array<T> flat = result.reshape(result.size(), where);
  return (flat.writable() ? flat : flat.copy(where)).reshape(reduction.result);
}

}  // namespace

ViewPtr reduce_axes(const FormulaPtr& input, Type type, const Reduction& reduction, Combine combine) {
  return for_type(type, [&]<class T>(T) { return view_of(reduce_typed(Expr<T>(input), reduction, combine)); });
}

}  // namespace isokern::detail
