// Tiled matrix multiplication. A group computes a tile of the result, and each item a few rows by a few columns of it,
// in registers. The operands pass through shared memory as panels, a few steps of k at a time.
#include "core/expr/formula.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/tiled.hpp"
#include "kernels/gradients/algorithms.hpp"

namespace isokern::detail {
namespace {

/// How a tile is divided among a group's items along one axis: the rows or the columns.
struct Side {
  int items;
  int each;      // the rows or columns that one item computes
  int together;  // how many of an item's rows or columns are adjacent

  [[nodiscard]] int extent() const { return items * each; }
  /// Returns the position in the tile of an item's k-th row or column.
  [[nodiscard]] Int position(const Int& item, int k) const {
    return item * constant(together) + constant(k / together * items * together + k % together);
  }
};

struct MatmulTiles {
  Side rows;
  Side columns;
  /// The steps of k in one panel.
  int depth;
  int vector_width;  // the adjacent elements that an item loads at once
  /// The group's shape is (blocks, rows, lanes), where blocks by lanes are the items along the columns. On a CPU the
  /// lanes are one vector, so the loop around it goes down the rows, and keeps the right operand in the nearest cache.
  int lanes = columns.items;
  /// Whether this is the general tiling, whose kernel depends on no extent or stride.
  bool is_general = false;
  /// The number of shared buffers for each operand. With two, the next panels are loaded while the current ones are
  /// multiplied.
  int buffers = 1;
  /// The elements of padding after each line of a transposed panel, which avoid bank conflicts on a GPU.
  int padding = 0;
};

constexpr MatmulTiles general_tiles{
    .rows = {16, 2, 1}, .columns = {16, 2, 1}, .depth = 8, .vector_width = 1, .is_general = true};

MatmulTiles choose_tiles(int64_t batches, int64_t rows, int64_t columns, int item_size, const Device& device) {
  const Limits info = tiling_limits(device);
  if (rows < 48 || columns < 48 || info.max_group_size < 256) {
    const int across = power_for(columns, 4, 16);
    return {{power_for(rows, 4, std::clamp(info.max_group_size / across, 1, 64 / across)), 1, 1}, {across, 1, 1}, 8, 1};
  }
  if (!info.is_gpu) {
    // The sums stay in registers only for one panel, so panels are deep. An item has few rows, since gcc broadcasts all
    // of the left operand's numbers before the first step, and spills them.
    const int side = info.max_group_size >= 1024 && std::min(rows, columns) >= 256 ? 32 : 16;
    return {{side, 2, 1},
            {side, side / 8, 1},
            side == 32 && item_size <= 8 ? 32 : 8,
            1,
            std::clamp(info.vector_bytes / item_size, 4, side)};
  }
  const int vector_width = std::max(1, 16 / item_size);
  const bool fills_device = batches * divide_up(rows, 128) * divide_up(columns, 128) >= info.compute_units;
  const int each = item_size <= 4 && fills_device ? 8 : 4;
  const Side side{16, each, std::min(vector_width, 4)};
  MatmulTiles tiles{side, side, item_size <= 4 ? 16 : 8, std::min(vector_width, 4)};
  if (int64_t{4} * tiles.depth * (side.extent() + tiles.vector_width) * item_size <= info.max_shared_bytes) {
    tiles.buffers = 2;
    tiles.padding = tiles.vector_width;
  }
  return tiles;
}

template <class T>
Val<T> multiply_add(const Val<T>& a, const Val<T>& b, const Val<T>& sum) {
  if constexpr (Complex<T>) {
    return make_complex(fma(-imag(a), imag(b), fma(real(a), real(b), real(sum))),
                        fma(imag(a), real(b), fma(real(a), imag(b), imag(sum))));
  } else if constexpr (Real<T>) {
    return fma(a, b, sum);
  } else {
    return a * b + sum;
  }
}

/// The part of one operand, (batch, outer, k), that a group needs for some steps of k.
template <class T>
class Panel {
 public:
  Panel(const Group& g, const Expr<T>& source, const Side& side, const Int& tile, const MatmulTiles& tiles,
        bool is_broadcast, Location where)
      : g_(g),
        source_(source),
        where_(where),
        first_(tile * constant(side.extent())),
        extent_(side.extent()),
        depth_(tiles.depth),
        checks_edges_(tiles.is_general || source.shape()[1] % extent_ != 0 || source.shape()[2] % depth_ != 0),
        along_k_(!tiles.is_general && runs_along_k(source)),
        keeps_k_last_(along_k_ && is_broadcast),
        vector_width_(source.shape()[along_k_ ? 2 : 1] % tiles.vector_width == 0 ? tiles.vector_width : 1),
        buffer_(g.shared<T>(keeps_k_last_ ? Shape{tiles.buffers, extent_, depth_}
                                          : Shape{tiles.buffers, depth_, extent_ + (along_k_ ? tiles.padding : 0)})) {}

  /// Loads the item's share of the panel that starts at `first_k`. Elements outside the operand become 0, and reach no
  /// result.
  [[nodiscard]] std::vector<Val<T>> fetch(const Int& first_k) const {
    std::vector<Val<T>> values(static_cast<size_t>(count_loads() * vector_width_));
    for_each_load([&](int n, const Int& outer, const Int& k) {
      load(first_k, outer, k, &values[size_t(n) * size_t(vector_width_)]);
    });
    return values;
  }

  void put(const std::vector<Val<T>>& values, const Int& buffer) const {
    for_each_load([&](int n, const Int& outer, const Int& k) {
      store(buffer, outer, k, &values[size_t(n) * size_t(vector_width_)]);
    });
  }

  /// Does the same as `put(fetch())`, but stores each load before it makes the next.
  void transfer(const Int& first_k, const Int& buffer) const {
    for_each_load([&](int /*n*/, const Int& outer, const Int& k) {
      std::vector<Val<T>> values(static_cast<size_t>(vector_width_));
      load(first_k, outer, k, values.data());
      store(buffer, outer, k, values.data());
    });
  }

  Val<T>& operator()(const Int& buffer, const Int& k, const Int& outer) const {
    return keeps_k_last_ ? buffer_(buffer, outer, k) : buffer_(buffer, k, outer);
  }

 private:
  static bool runs_along_k(const Expr<T>& source) {
    const std::vector<int64_t> strides = main_strides(*Access::formula(source));
    return std::abs(strides[2]) < std::abs(strides[1]);
  }

  [[nodiscard]] auto step(int j, bool of_k) const { return constant(of_k == along_k_ ? j : 0); }

  void load(const Int& first_k, const Int& outer, const Int& k, Val<T>* values) const {
    const Shape& shape = source_.shape();
    const auto read = [&] {
      for (int j = 0; j < vector_width_; ++j)
        values[j] = source_({g_.index()[0], where_}, first_ + outer + step(j, false), first_k + k + step(j, true));
    };
    if (!checks_edges_) return read();
    if_((first_ + outer < param(shape[1])) & (first_k + k < param(shape[2])), read);
  }

  void store(const Int& buffer, const Int& outer, const Int& k, const Val<T>* values) const {
    for (int j = 0; j < vector_width_; ++j) (*this)(buffer, k + step(j, true), outer + step(j, false)) = values[j];
  }

  [[nodiscard]] int count_loads() const {
    return static_cast<int>(divide_up(extent_ * depth_ / vector_width_, g_.size()));
  }

  /// Calls `visit(n, outer, k)` for each of the item's loads. Neighbouring items load neighbouring elements.
  template <class Visit>
  void for_each_load(const Visit& visit) const {
    const int across = (along_k_ ? depth_ : extent_) / vector_width_;
    const int down = along_k_ ? extent_ : depth_;
    // Where possible the lane is kept out of the division, so that a CPU's compiler vectorises the loads.
    const int64_t lanes = g_.shape()[2];
    const bool by_lanes = across % lanes == 0;
    const Int first =
        by_lanes ? (g_.local()[0] * constant(g_.shape()[1]) + g_.local()[1]) * constant(lanes) : Int(g_.local());
    const Int lane = by_lanes ? g_.local()[2] : Int(constant(0));
    for (int n = 0; n < count_loads(); ++n) {
      const bool whole_lines = g_.size() % across == 0;
      const Int number = whole_lines ? first : first + constant(n * g_.size());
      const Int fast = (number % constant(across) + lane) * constant(vector_width_);
      const Int slow = number / constant(across) + constant(whole_lines ? n * g_.size() / across : 0);
      const auto one = [&] { visit(n, along_k_ ? slow : fast, along_k_ ? fast : slow); };
      const int left = across * down - n * g_.size();
      left >= g_.size() ? one() : if_(g_.local() < constant(left), one);
    }
  }

  const Group& g_;
  const Expr<T>& source_;
  Location where_;
  Int first_;
  int extent_;
  int depth_;
  bool checks_edges_;
  bool along_k_;       // whether the operand's stride is smaller along k
  bool keeps_k_last_;  // a CPU reads the left operand one number at a time, so need not transpose it
  int vector_width_;
  Shared<T> buffer_;
};

/// Adds the launch that multiplies `left`, which is (batch, rows, k), by `right`, which is (batch, columns, k).
template <class T, class Out>
void multiply_batches(LaunchList& launches, const Expr<T>& left, const Expr<T>& right, const Array<Out>& result,
                      bool skips_zeros, Tiling tiling, Location where) {
  const Shape& shape = result.shape();
  const MatmulTiles tiles = tiling == Tiling::general
                                ? general_tiles
                                : choose_tiles(shape[0], shape[1], shape[2], sizeof(T), result.device());
  const int64_t depth = left.shape()[2];
  const auto whole = param(depth / tiles.depth);

  const auto body = [&](const Group& g) {
    const std::array panels{Panel<T>(g, left, tiles.rows, g.index()[1], tiles, !is_gpu(result.device()), where),
                            Panel<T>(g, right, tiles.columns, g.index()[2], tiles, false, where)};
    const auto row = [&](int k) { return tiles.rows.position(g.local()[1], k); };
    const auto column = [&](int k) {
      return tiles.columns.position(g.local()[0] * constant(tiles.lanes) + g.local()[2], k);
    };
    std::vector<Val<T>> sums(static_cast<size_t>(tiles.rows.each * tiles.columns.each));
    const auto step = [&](const Int& buffer, const Int& k) {
      const auto as = several(tiles.rows.each, [&](int j) { return Val<T>(panels[0](buffer, k, row(j))); });
      const auto bs = several(tiles.columns.each, [&](int j) { return Val<T>(panels[1](buffer, k, column(j))); });
      for (size_t j = 0; j < sums.size(); ++j) {
        const Val<T>& a = as[j / bs.size()];
        const Val<T> next = multiply_add(a, bs[j % bs.size()], sums[j]);
        if (skips_zeros) {
          sums[j] = select(a == constant(0), sums[j], next);
        } else {
          sums[j] = next;
        }
      }
    };
    const Int first = constant(0);
    const auto share = [&](const Int& iteration) {
      for (const Panel<T>& panel : panels) panel.transfer(iteration * constant(tiles.depth), first);
      g.barrier();
    };
    const auto all_steps = [&](const Int& buffer) {
      for (int k = 0; k < tiles.depth; ++k) step(buffer, constant(k));
    };

    if (tiles.buffers == 1 || depth < tiles.depth) {
      for (const Int iteration : range(whole)) {
        share(iteration);
        all_steps(first);
        g.barrier();
      }
    } else {
      share(first);
      for (const Int iteration : range(whole)) {
        // The last iteration fetches its own panels again, which costs less than a branch.
        const Int next = min(iteration + constant(1), whole - constant(1)) * constant(tiles.depth);
        const std::array values{panels[0].fetch(next), panels[1].fetch(next)};
        all_steps(iteration & constant(1));
        for (size_t k = 0; k < panels.size(); ++k) panels[k].put(values[k], (iteration + constant(1)) & constant(1));
        g.barrier();
      }
    }
    // The remaining steps of k run in a counted loop, since padding with zeros could turn a sum of -0 into +0.
    if (depth % tiles.depth != 0 || tiles.is_general) {
      share(whole);
      for (const Int k : range(param(depth % tiles.depth))) step(first, k);
    }

    const int together = shape[2] % tiles.columns.together == 0 ? tiles.columns.together : 1;
    for (int j = 0; j < std::ssize(sums); j += together) {
      const Int y = g.index()[1] * constant(tiles.rows.extent()) + row(j / tiles.columns.each);
      const Int x = g.index()[2] * constant(tiles.columns.extent()) + column(j % tiles.columns.each);
      if_((y < param(shape[1])) & (x < param(shape[2])), [&] {
        for (int k = 0; k < together; ++k)
          result(g.index()[0], y, x + constant(k)) = cast<Out>(sums[static_cast<size_t>(j) + static_cast<size_t>(k)]);
      });
    }
  };
  launches.launch_groups(
      {shape[0], divide_up(shape[1], tiles.rows.extent()), divide_up(shape[2], tiles.columns.extent())},
      {tiles.columns.items / tiles.lanes, tiles.rows.items, tiles.lanes}, body, {.name = "matmul"}, where);
}

/// The shapes of a matrix product, by NumPy's rules for vectors and for broadcasting batches.
struct Shapes {
  Shapes(const Shape& a, const Shape& b, Location where) {
    const auto refuse = [&](const char* reason) {
      fail<ShapeError>(where, "matmul: {} and {} do not multiply; {}", to_string(a), to_string(b), reason);
    };
    if (a.rank() == 0 || b.rank() == 0) refuse("each needs an axis, so use * for a scalar");
    depth = a[-1];
    if (depth != b[b.rank() > 1 ? -2 : 0]) refuse("the left one's last extent must equal the right one's rows");
    rows = a.rank() > 1 ? a[-2] : 1;
    columns = b.rank() > 1 ? b[-1] : 1;
    for (int back = std::max(a.rank(), b.rank()); back > 2; --back) {
      const int64_t x = back <= a.rank() ? a[-back] : 1;
      const int64_t y = back <= b.rank() ? b[-back] : 1;
      if (x != y && x != 1 && y != 1) refuse("their batch extents must be equal or 1");
      batch.push_back(x == 1 ? y : x);
    }
    result = batch;
    if (a.rank() > 1) result.push_back(rows);
    if (b.rank() > 1) result.push_back(columns);
  }

  /// Broadcasts an operand to matrices of `height` by `width`, one for each matrix of the result.
  [[nodiscard]] FormulaPtr matrices(const FormulaPtr& operand, int64_t height, int64_t width, Location where) const {
    // Each element is loaded many times, so all but a cheap expression is computed first.
    const FormulaPtr cheap = operand->cost <= 4 ? operand : evaluated(operand, where);
    std::vector<int64_t> extents = batch;
    extents.insert(extents.end(), {height, width});
    return broadcast(cheap->shape.rank() > 1 ? cheap : reshape(cheap, {height, width}, where), extents, where);
  }

  std::vector<int64_t> batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  std::vector<int64_t> result;
};

template <class Out>
Array<Out> multiply_typed(const Expr<Out>& a, const Expr<Out>& b, const Shapes& shapes, bool skips_zeros,
                          std::optional<Tiling> required, Location where) {
  using T = std::conditional_t<Half<Out>, float, Out>;
  Array<Out> result = empty<Out>({shapes.result, where}, {a.device(), where});
  if (result.size() == 0 || shapes.depth == 0) {
    result.fill(Out{}, where);
    return result;
  }
  const int64_t batches = Shape(shapes.batch).size();
  const Expr<T> left = cast<T>(a, where).reshape({batches, shapes.rows, shapes.depth});
  const Expr<T> right = cast<T>(b, where).reshape({batches, shapes.depth, shapes.columns}).permute({0, 2, 1});
  LaunchList::run(result.device(), required, [&](LaunchList& launches) {
    launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      multiply_batches(list, left, right, result.reshape({batches, shapes.rows, shapes.columns}), skips_zeros, tiling,
                       where);
      return true;
    });
  });
  return result;
}

ViewPtr product(std::array<FormulaPtr, 2> operands, bool skips_zeros, std::optional<Tiling> tiling, Location where) {
  share_device("matmul", operands, where);
  const Type type = operands[0]->type;
  const Shapes shapes(operands[0]->shape, operands[1]->shape, where);
  const TrackedCall step({shapes.matrices(operands[0], shapes.rows, shapes.depth, where),
                          shapes.matrices(operands[1], shapes.depth, shapes.columns, where)},
                         where);
  const std::vector<FormulaPtr>& x = step.inputs();
  const ViewPtr result = for_type(type, [&]<class T>(T) -> ViewPtr {
    if constexpr (Boolean<T>) {
      return nullptr;  // the public template rejects bool at compile time
    } else {
      return view_of(multiply_typed(Expr<T>(x[0]), Expr<T>(x[1]), shapes, skips_zeros, tiling, where));
    }
  });
  return step.finish(result, type, product_rule(x[0], x[1], where));
}

}  // namespace

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where) {
  return multiply(left, right, where, std::nullopt);
}

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where, std::optional<Tiling> tiling) {
  return product({left, right}, false, tiling, where);
}

ViewPtr multiply_gradient(const FormulaPtr& gradient, const FormulaPtr& right, Location where) {
  return product({gradient, right}, true, std::nullopt, where);
}

}  // namespace isokern::detail
