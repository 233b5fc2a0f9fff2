// Tiled matrix multiplication. A group computes a tile of the result, and each item a few rows by a few columns of it,
// in registers. The operands pass through shared memory as panels, a few steps of k at a time.
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/products.hpp"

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
  /// The chains that one group sums: a power of two. Where there are more, several groups share a tile.
  int64_t chains = 1;
};

constexpr MatmulTiles general_tiles{.rows = {16, 2, 1},
                                    .columns = {16, 2, 1},
                                    .depth = 8,
                                    .vector_width = 1,
                                    .is_general = true,
                                    .chains = int64_t{1} << 32};

/// A group's stack of partial sums grows with the logarithm of its chains, and a GPU reserves it for every thread.
constexpr int64_t max_group_chains = 16;

/// `batches` counts each chain of each matrix.
MatmulTiles choose_sides(int64_t batches, int64_t rows, int64_t columns, int item_size, const Limits& info) {
  if (rows < 48 || columns < 48 || info.max_group_size < 256) {
    const int across = power_for(columns, 4, 16);
    return {{power_for(rows, 4, std::clamp(info.max_group_size / across, 1, 64 / across)), 1, 1}, {across, 1, 1}, 8, 1};
  }
  if (!info.is_gpu) {
    // The sums stay in registers only for one panel, so panels are deep. An item has few rows, since a compiler
    // may broadcast all of the left operand's numbers before the first step, and spill them.
    const int side = info.max_group_size >= 1024 && std::min(rows, columns) >= 256 ? 32 : 16;
    return {{side, 2, 1},
            {side, side / 8, 1},
            side == 32 && item_size <= 8 ? 32 : 8,
            1,
            std::clamp(info.vector_bytes / item_size, 4, side)};
  }
  const int vector_width = std::max(1, 16 / item_size);
  const bool fills_device = batches * divide_up(rows, 128) * divide_up(columns, 128) >= info.compute_units;
  const int each = item_size <= 4 && fills_device && std::min(rows, columns) > 64 ? 8 : 4;
  const Side side{16, each, std::min(vector_width, 4)};
  MatmulTiles tiles{side, side, item_size <= 4 ? 16 : 8, std::min(vector_width, 4)};
  if (int64_t{4} * tiles.depth * (side.extent() + tiles.vector_width) * item_size <= info.max_shared_bytes) {
    tiles.buffers = 2;
    tiles.padding = tiles.vector_width;
  }
  return tiles;
}

MatmulTiles choose_tiles(const MatrixProduct& product) {
  const Limits info = tiling_limits(device_of(*product.left));
  const int64_t chains = count_chains(product.depth());
  MatmulTiles tiles =
      choose_sides(product.batches() * chains, product.rows(), product.columns(), ir::bytes(product.type()), info);
  const int64_t count = product.batches() * divide_up(product.rows(), tiles.rows.extent()) *
                        divide_up(product.columns(), tiles.columns.extent());
  const bool is_tiny = tiles.rows.each == 1;
  const int64_t enough = int64_t{info.compute_units} * (info.is_gpu && is_tiny ? 16 : tiles.rows.each == 8 ? 1 : 2);
  tiles.chains = chains == 1 ? 1 : chains <= 4 ? 4 : max_group_chains;
  while (tiles.chains > 1 && count * divide_up(chains, tiles.chains) < enough) tiles.chains /= 2;
  return tiles;
}

/// The steps of k that a group takes, in its matrix of the batch.
struct GroupSteps {
  Int batch;
  Int first;
  Int count;
  bool is_split;  // whether other groups take other steps
};

/// The part of one operand, (batch, outer, k), that a group needs for some steps of k.
class Panel {
 public:
  Panel(const Group& g, const GroupSteps& steps, const Formula& source, const Side& side, const Int& tile,
        const MatmulTiles& tiles, bool is_broadcast, Location where)
      : g_(g),
        steps_(steps),
        source_(source),
        where_(where),
        first_(tile * constant(side.extent())),
        extent_(side.extent()),
        depth_(tiles.depth),
        checks_edges_(tiles.is_general || source.shape[1] % extent_ != 0 || source.shape[2] % depth_ != 0),
        along_k_(!tiles.is_general && runs_along_k(source)),
        keeps_k_last_(along_k_ && is_broadcast),
        vector_width_(source.shape[along_k_ ? 2 : 1] % tiles.vector_width == 0 ? tiles.vector_width : 1),
        buffer_(MemberArrays::declared(Op::shared, {&source.type, 1},
                                       keeps_k_last_
                                           ? Shape{tiles.buffers, extent_, depth_}
                                           : Shape{tiles.buffers, depth_, extent_ + (along_k_ ? tiles.padding : 0)},
                                       where)) {}

  /// Loads the item's share of the panel that starts at `first_k`. Elements outside the operand become 0, and reach no
  /// result.
  [[nodiscard]] Members fetch(const Int& first_k) const {
    Members values = zeros(count_loads() * vector_width_);
    for_each_load([&](int n, const Int& outer, const Int& k) {
      load(first_k, outer, k, &values[size_t(n) * size_t(vector_width_)]);
    });
    return values;
  }

  void put(const Members& values, const Int& buffer) const {
    for_each_load([&](int n, const Int& outer, const Int& k) {
      store(buffer, outer, k, &values[size_t(n) * size_t(vector_width_)]);
    });
  }

  /// Does the same as `put(fetch())`, but stores each load before it makes the next.
  void transfer(const Int& first_k, const Int& buffer) const {
    for_each_load([&](int /*n*/, const Int& outer, const Int& k) {
      const Members values = zeros(vector_width_);
      load(first_k, outer, k, values.data());
      store(buffer, outer, k, values.data());
    });
  }

  Term operator()(const Int& buffer, const Int& k, const Int& outer) const {
    return (keeps_k_last_ ? buffer_.at({buffer, outer, k}) : buffer_.at({buffer, k, outer}))[0];
  }

 private:
  [[nodiscard]] Members zeros(int count) const { return zero_members(std::vector(size_t(count), source_.type)); }

  [[nodiscard]] auto step(int j, bool of_k) const { return constant(of_k == along_k_ ? j : 0); }

  void load(const Int& first_k, const Int& outer, const Int& k, const Term* values) const {
    const Int at = steps_.first + first_k + k;
    const auto read = [&] {
      Members loaded;
      for (int j = 0; j < vector_width_; ++j)
        read_element(source_, {steps_.batch, first_ + outer + step(j, false), at + step(j, true)}, where_, loaded,
                     steps_.is_split);
      write_members({values, loaded.size()}, loaded);
    };
    if (!checks_edges_) return read();
    if_((first_ + outer < param(source_.shape[1])) & (at < param(source_.shape[2])), read);
  }

  void store(const Int& buffer, const Int& outer, const Int& k, const Term* values) const {
    for (int j = 0; j < vector_width_; ++j) (*this)(buffer, k + step(j, true), outer + step(j, false)).write(values[j]);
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
  const GroupSteps& steps_;
  const Formula& source_;
  Location where_;
  Int first_;
  int extent_;
  int depth_;
  bool checks_edges_;
  bool along_k_;       // whether the operand's stride is smaller along k
  bool keeps_k_last_;  // a CPU reads the left operand one number at a time, so need not transpose it
  int vector_width_;
  MemberArrays buffer_;
};

/// One group's tile of the result, while its kernel is traced.
class TileProduct {
 public:
  TileProduct(const Group& g, const MatrixProduct& product, const MatmulTiles& tiles, int64_t parts)
      : g_(g),
        product_(product),
        tiles_(tiles),
        steps_(steps_of(g, parts)),
        panels_{Panel(g, steps_, *product.left, tiles.rows, g.index()[1], tiles, !is_gpu(device_of(*product.left)),
                      product.where),
                Panel(g, steps_, *product.right, tiles.columns, g.index()[2], tiles, false, product.where)},
        sums_(zero_members(std::vector(size_t(tiles.rows.each) * size_t(tiles.columns.each), product.type()))) {}

  void multiply() const {
    const ChainTree tree(sums_, tiles_.chains, product_.where);
    const Int whole =
        steps_.is_split ? steps_.count / constant(tiles_.depth) : Int(param(product_.depth() / tiles_.depth));
    if (tiles_.chains == 1) {
      take_panels(constant(0), whole);
    } else {
      // The tree stays out of the loop over the panels, which has no register to spare.
      const auto each = constant(chain_length / tiles_.depth);
      for (const Int first : range(constant(0), whole, each)) {
        const Int end = min(first + each, whole);
        take_panels(first, end);
        tree.after_terms(end * constant(tiles_.depth), steps_.count);
      }
    }
    // The remaining steps of k run in a counted loop, since padding with zeros could turn a sum of -0 into +0.
    if (product_.depth() % tiles_.depth != 0 || tiles_.is_general) {
      share(whole);
      const Int rest =
          steps_.is_split ? steps_.count % constant(tiles_.depth) : Int(param(product_.depth() % tiles_.depth));
      for (const Int k : range(rest)) step(constant(0), k);
    }
    tree.after_all_terms(steps_.count);
  }

  /// `result` is (batch * parts, rows, columns).
  void store(const MemberArrays& result, Type type) const {
    const int together = product_.columns() % tiles_.columns.together == 0 ? tiles_.columns.together : 1;
    for (int j = 0; j < std::ssize(sums_); j += together) {
      const Int y = g_.index()[1] * constant(tiles_.rows.extent()) + rows_[size_t(j / tiles_.columns.each)];
      const Int x = g_.index()[2] * constant(tiles_.columns.extent()) + columns_[size_t(j % tiles_.columns.each)];
      if_((y < param(product_.rows())) & (x < param(product_.columns())), [&] {
        for (int k = 0; k < together; ++k)
          result.at({g_.index()[0], y, x + constant(k)})[0].write(sums_[size_t(j) + size_t(k)].as(type));
      });
    }
  }

 private:
  [[nodiscard]] GroupSteps steps_of(const Group& g, int64_t parts) const {
    if (parts == 1) return {g.index()[0], constant(0), param(product_.depth()), false};
    const Int batch = g.index()[0] / param(parts);
    const Int part = g.index()[0] - batch * param(parts);
    const Int first = part * constant(tiles_.chains * chain_length);
    return {batch, first, min(param(product_.depth()) - first, constant(tiles_.chains * chain_length)), true};
  }

  /// Loads a panel of each operand to the first buffer.
  void share(const Int& panel) const {
    for (const Panel& operand : panels_) operand.transfer(panel * constant(tiles_.depth), constant(0));
    g_.barrier();
  }

  /// Takes the steps of the panels from `first`, which is even, up to `end`.
  void take_panels(const Int& first, const Int& end) const {
    const auto all_steps = [&](const Int& buffer) {
      for (int k = 0; k < tiles_.depth; ++k) step(buffer, constant(k));
    };
    if (tiles_.buffers == 1 || product_.depth() < tiles_.depth) {
      for (const Int panel : range(first, end)) {
        share(panel);
        all_steps(constant(0));
        g_.barrier();
      }
      return;
    }
    share(first);
    for (const Int panel : range(first, end)) {
      // The last iteration fetches its own panels again, which costs less than a branch.
      const Int next = min(panel + constant(1), end - constant(1)) * constant(tiles_.depth);
      const std::array values{panels_[0].fetch(next), panels_[1].fetch(next)};
      all_steps(panel & constant(1));
      for (size_t k = 0; k < panels_.size(); ++k) panels_[k].put(values[k], (panel + constant(1)) & constant(1));
      g_.barrier();
    }
  }

  [[nodiscard]] std::vector<Int> own_rows() const {
    return several(tiles_.rows.each, [&](int k) { return tiles_.rows.position(g_.local()[1], k); });
  }
  [[nodiscard]] std::vector<Int> own_columns() const {
    const Int item = g_.local()[0] * constant(tiles_.lanes) + g_.local()[2];
    return several(tiles_.columns.each, [&](int k) { return tiles_.columns.position(item, k); });
  }

  void step(const Int& buffer, const Int& k) const {
    const Members as = several(tiles_.rows.each, [&](int j) { return panels_[0](buffer, k, rows_[size_t(j)]).read(); });
    const Members bs =
        several(tiles_.columns.each, [&](int j) { return panels_[1](buffer, k, columns_[size_t(j)]).read(); });
    for (size_t j = 0; j < sums_.size(); ++j)
      sums_[j].write(multiply_add(as[j / bs.size()], bs[j % bs.size()], sums_[j], product_.skips_zeros));
  }

  const Group& g_;
  const MatrixProduct& product_;
  const MatmulTiles& tiles_;
  GroupSteps steps_;
  std::array<Panel, 2> panels_;
  Members sums_;
  std::vector<Int> rows_ = own_rows();  // within the tile
  std::vector<Int> columns_ = own_columns();
};

}  // namespace

PartialProducts multiply_tiles(LaunchList& launches, const MatrixProduct& product, Type result, Tiling tiling) {
  const MatmulTiles tiles = tiling == Tiling::general ? general_tiles : choose_tiles(product);
  const int64_t parts = divide_up(count_chains(product.depth()), tiles.chains);
  const Type type = parts == 1 ? result : product.type();
  const Shape shape{{product.batches() * parts, product.where}, product.rows(), product.columns()};
  const MemberArrays sums = MemberArrays::on_device({&type, 1}, shape, device_of(*product.left), product.where);
  const auto body = [&](const Group& g) {
    const TileProduct tile(g, product, tiles, parts);
    tile.multiply();
    tile.store(sums, type);
  };
  launches.launch_groups(
      {shape[0], divide_up(shape[1], tiles.rows.extent()), divide_up(shape[2], tiles.columns.extent())},
      {tiles.columns.items / tiles.lanes, tiles.rows.items, tiles.lanes}, body, {.name = "matmul"}, product.where);
  return {reshape(sums.views()[0], {product.batches(), parts, shape[1] * shape[2]}, product.where), type};
}

}  // namespace isokern::detail
