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
    const bool is_small = product_.depth() * across_.shape[1] * ir::bytes(type_) <= cached_bytes;
    if (panels_ > (broadcast_.kind != Formula::Kind::array ? 1 : is_small && runs_along_k(broadcast_) ? 64 : 8))
      packed_rows_ = pack_rows();
    if (across_.shape[1] < tile_.width() || main_strides(across_)[1] != 1 || row_tiles_ > (is_small ? 64 : 3))
      packed_columns_ = pack_columns();

    const Epilogue epilogue = parts() == 1 ? product_.epilogue : Epilogue{product_.type()};
    const Shape shape{{product_.batches(), where_}, parts(), product_.rows(), product_.columns()};
    const MemberArrays sums = MemberArrays::on_device({&epilogue.type, 1}, shape, device_, where_).unchecked();
    const int block = panels_ > 1 ? block_panels : 1;
    const auto body = [&](const Group& g) {
      const Int panel = g.index()[2] * constant(block) + g.index()[4];
      return_if(panel >= param(panels_));
      const Members own = multiply(g, panel);
      for (int j = 0; j < std::ssize(own); ++j) {
        const Int row = g.index()[3] * constant(tile_.rows) + constant(j / tile_.vectors);
        const Int column = first_column(panel) + constant(j % tile_.vectors * tile_.lanes) + g.local();
        const Val<bool> is_own =
            packed_columns_ ? column < param(across_.shape[1]) : column >= panel * constant(tile_.width());
        if_((row < param(broadcast_.shape[1])) & is_own, [&] {
          const Int& y = is_swapped_ ? column : row;
          const Int& x = is_swapped_ ? row : column;
          sums.at({g.index()[0], g.index()[1], y, x})[0].write(epilogue(own[size_t(j)], g.index()[0], y, x));
        });
      }
    };
    launches_.launch_groups({shape[0], parts(), divide_up(panels_, block), row_tiles_, block}, tile_.lanes, body,
                            {.name = "matmul"}, where_);
    return {sums.views()[0], parts() == 1};
  }

 private:
  /// The panels of vectors that all of the broadcast operand passes before the next are taken.
  static constexpr int block_panels = 2;

  [[nodiscard]] int64_t parts() const { return divide_up(count_chains(product_.depth()), chains_); }

  /// Where the operand is read in place, the last panel overlaps the one before it.
  [[nodiscard]] Int first_column(const Int& panel) const {
    const Int first = panel * constant(tile_.width());
    return packed_columns_ ? first : min(first, param(across_.shape[1] - tile_.width()));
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

  /// A row or a column past the end repeats the last, and reaches no result.
  [[nodiscard]] Members clamped(const Formula& operand, const Int& batch, const Int& outer, const Int& k) const {
    return element(operand, batch, min(outer, param(operand.shape[1] - 1)), k);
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

  [[nodiscard]] MemberArrays pack_columns() const {
    constexpr int steps = 16;  // of k in one group: as many lines as a prefetcher follows
    MemberArrays packed = allocate(panels_, tile_.width());
    const auto body = [&](const Group& g) {
      const Int first = g.index()[1] * constant(steps);
      for (const Int k : range(first, min(first + constant(steps), param(product_.depth())))) {
        packed.store({g.index()[0], g.index()[2], k, g.local()},
                     clamped(across_, g.index()[0], g.index()[2] * constant(tile_.width()) + g.local(), k));
      }
    };
    launches_.launch_groups({product_.batches(), divide_up(product_.depth(), steps), panels_}, tile_.width(), body,
                            {.name = "matmul_pack"}, where_);
    return packed;
  }

  /// The item's sums over its group's part of k.
  [[nodiscard]] Members multiply(const Group& g, const Int& panel) const {
    Members sums = zero_members(std::vector(size_t(tile_.rows) * size_t(tile_.vectors), type_));
    const ChainTree tree(sums, chains_, where_);
    const Int batch = g.index()[0];
    const Int start = g.index()[1] * constant(chains_ * chain_length);
    const Int count = min(param(product_.depth()) - start, constant(chains_ * chain_length));
    // The panels are indexed by position, so that their strides are constants.
    const Int first_row = (batch * param(row_tiles_) + g.index()[3]) * param(product_.depth()) + start;
    const Int first_vector = (batch * param(panels_) + panel) * param(product_.depth()) + start;
    const auto number = [&](int row, const Int& k) {
      return packed_rows_
                 ? packed_rows_->load({(first_row + k) * constant(tile_.rows) + constant(row)})[0]
                 : clamped(broadcast_, batch, g.index()[3] * constant(tile_.rows) + constant(row), start + k)[0];
    };
    const auto vector = [&](int j, const Int& k) {
      const Int lane = g.local() + constant(j * tile_.lanes);
      return packed_columns_ ? packed_columns_->load({(first_vector + k) * constant(tile_.width()) + lane})[0]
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
  int64_t panels_;  // of vectors
  int64_t chains_;  // that one group sums: a power of two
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
