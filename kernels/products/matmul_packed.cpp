// Matrix multiplication on `cpu`. A group is one vector of items, which keeps a tile of sums in registers for a whole
// chain. It takes one number at a time of one operand, the *broadcast* one, and vectors of the other. An operand that
// is read many times, or that has no vectors in memory, is first packed into panels that are contiguous along k.
#include "kernels/algorithms/common.hpp"
#include "kernels/products/products.hpp"

namespace isokern::detail {
namespace {

/// Whether the vectors had better run along the rows. That saves transposing the right operand for the sake of a few
/// rows, or else fills the lanes where there are few columns.
bool suits_swapping(const MatrixProduct& product, int lanes) {
  if (product.rows() < product.columns()) return product.rows() <= lanes && runs_along_k(*product.right);
  return product.columns() < lanes && product.rows() >= lanes && main_strides(*product.left)[1] == 1;
}

class PackedProduct {
 public:
  PackedProduct(LaunchList& launches, const MatrixProduct& product)
      : launches_(launches),
        product_(product),
        // A processor multiplies words more quickly than bytes, and their low bits are the same.
        type_(ir::bytes(product.type()) < 4 ? Type::i32 : product.type()),
        where_(product.where),
        device_(device_of(*product.left)),
        is_swapped_(suits_swapping(product, VectorTile(device_, type_, 1, 1).lanes)),
        broadcast_(*(is_swapped_ ? product.right : product.left)),
        across_(*(is_swapped_ ? product.left : product.right)),
        tile_(device_, type_, broadcast_.shape[1], across_.shape[1]),
        row_tiles_(divide_up(broadcast_.shape[1], tile_.rows)),
        panels_(divide_up(across_.shape[1], tile_.width())) {
    // Two chains of a block stay in the second-level cache, but each part of a longer sum needs memory of its own.
    constexpr int64_t max_partial_sums = 1 << 25;
    const int64_t outputs = product.batches() * product.rows() * product.columns();
    chains_ = std::min<int64_t>(count_chains(product.depth()), 2);
    while (parts() > 1 && parts() > max_partial_sums / outputs) chains_ *= 2;
  }

  [[nodiscard]] PartialProducts add() {
    constexpr int64_t cached_bytes = 128 << 10;
    constexpr int64_t second_level_bytes = 1 << 20;
    const int64_t line_bytes = product_.depth() * ir::bytes(type_);
    const bool is_small = line_bytes * across_.shape[1] <= cached_bytes;
    const bool is_array = broadcast_.kind == Formula::Kind::array;
    const bool needs_rows = panels_ > (!is_array ? 1 : is_small && runs_along_k(broadcast_) ? 64 : 8);
    const bool needs_columns = (is_narrow() && (tile_.vectors > 1 || row_tiles_ > 3)) ||
                               main_strides(across_)[1] != 1 || row_tiles_ > (is_small ? 64 : 3);
    const bool has_cached_rows = line_bytes * broadcast_.shape[1] <= second_level_bytes;
    const bool packs_in_groups = needs_columns && product_.depth() <= chain_length &&
                                 line_bytes * tile_.width() <= own_panel_bytes && (has_cached_rows || !needs_rows);
    if (needs_rows && !(packs_in_groups && is_array)) packed_rows_ = pack_rows();
    if (needs_columns && !packs_in_groups) packed_columns_ = pack_columns();
    overlaps_ = !needs_columns && !is_narrow();

    const Epilogue epilogue = parts() == 1 ? product_.epilogue : Epilogue{product_.type()};
    const Shape shape{{product_.batches(), where_}, parts(), product_.rows(), product_.columns()};
    const MemberArrays sums = MemberArrays::on_device({&epilogue.type, 1}, shape, device_, where_).unchecked();
    const auto run = [&](const Group& g, const Tile& at) { store(g, at, multiply(g, at), sums, epilogue); };
    packs_in_groups ? add_packing_groups(run) : add_groups(run);
    return {sums.views()[0], parts() == 1};
  }

 private:
  /// The panels of vectors that all of the broadcast operand passes before the next are taken.
  static constexpr int block_panels = 2;
  static constexpr int packed_steps = 16;  // of k at a time: as many lines as a prefetcher follows
  static constexpr int64_t own_panel_bytes = 192 << 10;

  /// The place of a tile of sums. If `own_panel` is set, it holds the panel.
  struct Tile {
    Int batch;
    Int part;
    Int rows;  // the number of the tile along them
    Int panel;
    const MemberArrays* own_panel = nullptr;
  };
  using RunTile = Callback<void(const Group&, const Tile&)>;

  /// A group for each tile.
  void add_groups(RunTile run) const {
    // Among a few panels, a block that is half empty would leave its threads idle.
    const int block = panels_ % block_panels == 0 || panels_ > 16 ? block_panels : 1;
    const auto body = [&](const Group& g) {
      const Int panel = g.index()[2] * constant(block) + g.index()[4];
      return_if(panel >= param(panels_));
      run(g, {g.index()[0], g.index()[1], g.index()[3], panel});
    };
    launches_.launch_groups({product_.batches(), parts(), divide_up(panels_, block), row_tiles_, block}, tile_.lanes,
                            body, {.name = "matmul"}, where_);
  }

  /// Groups that each pack a panel for themselves, and take it through some rows. A panel that one core writes and all
  /// read would take longer to move between their caches than a product of this size takes.
  void add_packing_groups(RunTile run) const {
    constexpr int64_t min_tiles = 2;
    constexpr int64_t max_tiles = 64;
    const int64_t threads = tiling_limits(device_).compute_units;
    const int64_t all_panels = product_.batches() * panels_;
    const auto time_with = [&](int64_t tiles) {
      return divide_up(all_panels * divide_up(row_tiles_, tiles), threads) * (tiles + 2);  // packing takes about 2
    };
    int64_t each = std::min(row_tiles_, max_tiles);
    for (int64_t tiles = each; tiles >= min_tiles; --tiles) each = time_with(tiles) < time_with(each) ? tiles : each;
    const auto body = [&](const Group& g) {
      const int64_t room = std::min(int64_t{power_for(product_.depth(), 4, chain_length)} * tile_.width(),
                                    own_panel_bytes / ir::bytes(type_));
      const MemberArrays own = MemberArrays::declared(Op::shared, {&type_, 1}, room, where_).unchecked();
      for (const Int j : range(constant(tile_.vectors))) {
        const Int lane = j * constant(tile_.lanes) + g.local();
        const Int first = g.index()[2] * constant(tile_.width()) + j * constant(tile_.lanes);
        copy_column(g.index()[0], first, tile_.lanes, g.local(), constant(0), param(product_.depth()),
                    [&](const Int& k, MemberSpan value) { own.store({k * constant(tile_.width()) + lane}, value); });
      }
      const Int first = g.index()[1] * param(each);
      for (const Int rows : range(first, min(first + param(each), param(row_tiles_))))
        run(g, {g.index()[0], constant(0), rows, g.index()[2], &own});
    };
    launches_.launch_groups({product_.batches(), divide_up(row_tiles_, each), panels_}, tile_.lanes, body,
                            {.name = "matmul"}, where_);
  }

  void store(const Group& g, const Tile& at, const Members& own, const MemberArrays& sums,
             const Epilogue& epilogue) const {
    for (int j = 0; j < std::ssize(own); ++j) {
      const Int row = at.rows * constant(tile_.rows) + constant(j / tile_.vectors);
      const Int column = first_column(at.panel) + constant(j % tile_.vectors * tile_.lanes) + g.local();
      const Val<bool> is_own =
          overlaps_ ? column >= at.panel * constant(tile_.width()) : column < param(across_.shape[1]);
      if_((row < param(broadcast_.shape[1])) & is_own, [&] {
        const Int& y = is_swapped_ ? column : row;
        const Int& x = is_swapped_ ? row : column;
        sums.at({at.batch, at.part, y, x})[0].write(epilogue(own[size_t(j)], at.batch, y, x));
      });
    }
  }

  [[nodiscard]] int64_t parts() const { return divide_up(count_chains(product_.depth()), chains_); }

  /// Whether the columns do not fill one panel.
  [[nodiscard]] bool is_narrow() const { return across_.shape[1] < tile_.width(); }

  [[nodiscard]] Int first_column(const Int& panel) const {
    const Int first = panel * constant(tile_.width());
    return overlaps_ ? min(first, param(across_.shape[1] - tile_.width())) : first;
  }

  [[nodiscard]] MemberArrays allocate(int64_t panels, int across) const {
    const Shape shape{{product_.batches(), where_}, panels, product_.depth(), across};
    return MemberArrays::on_device({&type_, 1}, shape, device_, where_).unchecked();
  }

  [[nodiscard]] Members element(const Formula& operand, const Int& batch, const Int& outer, const Int& k) const {
    Members value;
    read_element(operand, {batch, outer, k}, where_, value, true);
    return {value[0].as(type_)};
  }

  /// A row past the end repeats the last, and reaches no result.
  [[nodiscard]] Members clamped(const Formula& operand, const Int& batch, const Int& outer, const Int& k) const {
    return element(operand, batch, min(outer, param(operand.shape[1] - 1)), k);
  }

  /// An element of the operand that gives the vectors, or 0 past its last column. It becomes a masked load.
  [[nodiscard]] Term padded(const Int& batch, const Int& column, const Int& k) const {
    Members value;
    read_element(across_, {batch, column, k}, where_, value);
    return choose(Term(column < param(across_.shape[1])), value[0].as(type_), 0);
  }

  [[nodiscard]] MemberArrays pack_rows() const {
    MemberArrays packed = allocate(row_tiles_, tile_.rows);
    const auto body = [&](const Index& i) {
      for (int row = 0; row < tile_.rows; ++row)
        packed.store({i[0], i[1], i[2], constant(row)},
                     clamped(broadcast_, i[0], i[1] * constant(tile_.rows) + constant(row), i[2]));
    };
    launches_.launch({product_.batches(), row_tiles_, product_.depth()}, body, {.name = "matmul_pack"}, where_);
    return packed;
  }

  /// Calls `put(k, value)` for the terms [start, stop) of the column `first + lane`, in a group of `lanes`.
  void copy_column(const Int& batch, const Int& first, int lanes, const Int& lane, const Int& start, const Int& stop,
                   Callback<void(const Int&, MemberSpan)> put) const {
    Int done = start;
    if (runs_along_k(across_) && product_.depth() >= packed_steps) {
      // Loads at constant distances become a transpose in registers.
      const auto transpose = [&](const Int& column) {
        for (const Int block : range((stop - start) / constant(packed_steps))) {
          for (int k = 0; k < packed_steps; ++k) {
            const Int own = start + block * constant(packed_steps) + constant(k);
            put(own, element(across_, batch, column, own));
          }
        }
      };
      const auto inside = [&] { transpose(first + lane); };
      across_.shape[1] % tile_.width() == 0 ? inside()
                                            : if_(first + constant(lanes) <= param(across_.shape[1]), inside,
                                                  [&] { transpose(min(first + lane, param(across_.shape[1] - 1))); });
      if (product_.depth() % packed_steps == 0) return;
      done = start + (stop - start) / constant(packed_steps) * constant(packed_steps);
    }
    for (const Int k : range(done, stop)) put(k, std::array{padded(batch, first + lane, k)});
  }

  [[nodiscard]] MemberArrays pack_columns() const {
    MemberArrays packed = allocate(panels_, tile_.width());
    const auto body = [&](const Group& g) {
      const Int first = g.index()[1] * constant(packed_steps);
      copy_column(g.index()[0], g.index()[2] * constant(tile_.width()), tile_.width(), g.local(), first,
                  min(first + constant(packed_steps), param(product_.depth())), [&](const Int& k, MemberSpan value) {
                    packed.store({g.index()[0], g.index()[2], k, g.local()}, value);
                  });
    };
    launches_.launch_groups({product_.batches(), divide_up(product_.depth(), packed_steps), panels_}, tile_.width(),
                            body, {.name = "matmul_pack"}, where_);
    return packed;
  }

  /// The item's sums over a tile's part of k.
  [[nodiscard]] Members multiply(const Group& g, const Tile& at) const {
    Members sums = zero_members(std::vector(size_t(tile_.rows) * size_t(tile_.vectors), type_));
    const ChainTree tree(sums, chains_, where_);
    const Int& batch = at.batch;
    const Int& panel = at.panel;
    const Int start = at.part * constant(chains_ * chain_length);
    const Int count = min(param(product_.depth()) - start, constant(chains_ * chain_length));
    // The panels are indexed by position, so that their strides are constants.
    const Int first_row = (batch * param(row_tiles_) + at.rows) * param(product_.depth()) + start;
    const Int first_vector = (batch * param(panels_) + panel) * param(product_.depth()) + start;
    const auto number = [&](int row, const Int& k) {
      return packed_rows_ ? packed_rows_->load({(first_row + k) * constant(tile_.rows) + constant(row)})[0]
                          : clamped(broadcast_, batch, at.rows * constant(tile_.rows) + constant(row), start + k)[0];
    };
    const auto vector = [&](int j, const Int& k) {
      const Int lane = g.local() + constant(j * tile_.lanes);
      if (at.own_panel != nullptr) return at.own_panel->load({k * constant(tile_.width()) + lane})[0];
      if (packed_columns_) return packed_columns_->load({(first_vector + k) * constant(tile_.width()) + lane})[0];
      return is_narrow() ? padded(batch, lane, start + k)
                         : element(across_, batch, first_column(panel) + lane, start + k)[0].read();
    };
    for (const Int first : range(constant(0), count, constant(chain_length))) {
      const Int end = min(first + constant(chain_length), count);
      for (const Int k : range(first, end)) {
        const Members bs = several(tile_.vectors, [&](int j) { return vector(j, k); });
        for (int row = 0; row < tile_.rows; ++row) {
          const Term a = number(row, k).read();
          for (size_t j = 0; j < bs.size(); ++j) {
            const Term& sum = sums[size_t(row) * bs.size() + j];
            sum.write(multiply_add(is_swapped_ ? bs[j] : a, is_swapped_ ? a : bs[j], sum, product_.skips_zeros));
          }
        }
      }
      tree.after_terms(end, count);
    }
    tree.after_all_terms(count);
    return sums;
  }

  LaunchList& launches_;
  const MatrixProduct& product_;
  Type type_;
  Location where_;
  Device device_;
  bool is_swapped_;  // whether the right operand is the broadcast one
  const Formula& broadcast_;
  const Formula& across_;
  VectorTile tile_;
  int64_t row_tiles_;
  int64_t panels_;         // of vectors
  int64_t chains_;         // that one group sums: a power of two
  bool overlaps_ = false;  // the panels are read in place, so the last overlaps the one before it
  std::optional<MemberArrays> packed_rows_;
  std::optional<MemberArrays> packed_columns_;
};

}  // namespace

VectorTile::VectorTile(const Device& device, Type type, int64_t all_rows, int64_t all_columns)
    : lanes(tiling_limits(device).vector_bytes / std::max(ir::bytes(ir::part_of(type)), 4)) {
  // The sums take three quarters of the registers: of 32 with AVX-512, and else of 16.
  const bool has_32_registers = tiling_limits(device).vector_bytes == 64;
  const int sums = (has_32_registers ? 24 : 12) / (ir::is_complex(type) ? 3 : 1);
  const auto balanced = [](int64_t count, int most) { return int(divide_up(count, divide_up(count, most))); };
  rows = balanced(all_rows, ir::is_complex(type) ? 4 : has_32_registers ? 8 : 6);
  vectors = balanced(divide_up(all_columns, lanes), std::min(sums / rows, has_32_registers ? 6 : 3));
  // A few rows are not worth packing the other operand for, which a tile that is too wide would need.
  if (all_rows <= 3 * rows && all_columns > lanes && all_columns < width()) vectors = (vectors + 1) / 2;
}

PartialProducts multiply_packed(LaunchList& launches, const MatrixProduct& product) {
  return PackedProduct(launches, product).add();
}

}  // namespace isokern::detail
