// Matrix multiplication on `cpu`. Both operands are first packed into panels that are contiguous along k. A group is
// one vector of items, which keeps a tile of sums in registers for a whole chain.
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/products.hpp"

namespace isokern::detail {
namespace {

class PackedProduct {
 public:
  PackedProduct(LaunchList& launches, const MatrixProduct& product)
      : launches_(launches),
        product_(product),
        type_(product.type()),
        where_(product.where),
        device_(device_of(*product.left)),
        lanes_(tiling_limits(device_).vector_bytes / ir::bytes(type_)),
        // The sums take three quarters of the registers: of 32 with AVX-512, and else of 16.
        rows_(tiling_limits(device_).vector_bytes == 64 ? 8 : 6),
        vectors_(rows_ == 8 ? 3 : 2),
        row_tiles_(divide_up(product.rows(), rows_)),
        panels_(divide_up(product.columns(), width())) {
    // Two chains of a block stay in the second-level cache, but each part of a longer sum needs memory of its own.
    constexpr int64_t max_partial_sums = 1 << 25;
    const int64_t outputs = product.batches() * product.rows() * product.columns();
    chains_ = std::min<int64_t>(count_chains(product.depth()), 2);
    while (parts() > 1 && parts() > max_partial_sums / outputs) chains_ *= 2;
  }

  [[nodiscard]] PartialProducts add(Type result) const {
    const MemberArrays left = pack_left();
    const MemberArrays right = pack_right();
    const Type type = parts() == 1 ? result : type_;
    const Shape shape{{product_.batches(), where_}, parts(), product_.rows(), product_.columns()};
    const MemberArrays sums = MemberArrays::on_device({&type, 1}, shape, device_, where_).unchecked();
    const auto body = [&](const Group& g) {
      const Int panel = g.index()[2] * constant(block_panels) + g.index()[4];
      return_if(panel >= param(panels_));
      const Members own = multiply(g, left, right, panel);
      for (int j = 0; j < rows_ * vectors_; ++j) {
        const Int y = g.index()[3] * constant(rows_) + constant(j / vectors_);
        const Int x = panel * constant(width()) + constant(j % vectors_ * lanes_) + g.local();
        if_((y < param(product_.rows())) & (x < param(product_.columns())), [&] {
          sums.at({g.index()[0], g.index()[1], y, x})[0].write(own[size_t(j)].as(type));
        });
      }
    };
    launches_.launch_groups({shape[0], parts(), divide_up(panels_, block_panels), row_tiles_, block_panels}, lanes_,
                            body, {.name = "matmul"}, where_);
    return {reshape(sums.views()[0], {shape[0], parts(), shape[2] * shape[3]}, where_), type};
  }

 private:
  /// The panels of the right operand that all of the left one passes before the next are taken.
  static constexpr int block_panels = 2;

  [[nodiscard]] int width() const { return vectors_ * lanes_; }
  [[nodiscard]] int64_t parts() const { return divide_up(count_chains(product_.depth()), chains_); }

  [[nodiscard]] MemberArrays allocate(int64_t panels, int across) const {
    const Shape shape{{product_.batches(), where_}, panels, product_.depth(), across};
    return MemberArrays::on_device({&type_, 1}, shape, device_, where_).unchecked();
  }

  /// A row or a column past the end repeats the last, and reaches no result.
  [[nodiscard]] Members element(const Formula& operand, const Int& batch, const Int& outer, const Int& k) const {
    Members value;
    read_element(operand, {batch, min(outer, param(operand.shape[1] - 1)), k}, where_, value, true);
    return value;
  }

  [[nodiscard]] MemberArrays pack_left() const {
    MemberArrays packed = allocate(row_tiles_, rows_);
    const auto body = [&](const Index& i) {
      for (int row = 0; row < rows_; ++row)
        packed.store({i[0], i[1], i[2], constant(row)},
                     element(*product_.left, i[0], i[1] * constant(rows_) + constant(row), i[2]));
    };
    launches_.launch({product_.batches(), row_tiles_, product_.depth()}, body, {.name = "matmul_pack"}, where_);
    return packed;
  }

  [[nodiscard]] MemberArrays pack_right() const {
    constexpr int steps = 16;  // of k in one group: as many lines as a prefetcher follows
    MemberArrays packed = allocate(panels_, width());
    const auto body = [&](const Group& g) {
      const Int first = g.index()[1] * constant(steps);
      for (const Int k : range(first, min(first + constant(steps), param(product_.depth())))) {
        packed.store({g.index()[0], g.index()[2], k, g.local()},
                     element(*product_.right, g.index()[0], g.index()[2] * constant(width()) + g.local(), k));
      }
    };
    launches_.launch_groups({product_.batches(), divide_up(product_.depth(), steps), panels_}, width(), body,
                            {.name = "matmul_pack"}, where_);
    return packed;
  }

  /// The item's sums over its group's part of k.
  [[nodiscard]] Members multiply(const Group& g, const MemberArrays& left, const MemberArrays& right,
                                 const Int& panel) const {
    Members sums = zero_members(std::vector(size_t(rows_) * size_t(vectors_), type_));
    const ChainTree tree(sums, chains_, where_);
    const Int start = g.index()[1] * constant(chains_ * chain_length);
    const Int count = min(param(product_.depth()) - start, constant(chains_ * chain_length));
    // The panels are indexed by position, so that their strides are constants.
    const Int first_left = (g.index()[0] * param(row_tiles_) + g.index()[3]) * param(product_.depth()) + start;
    const Int first_right = (g.index()[0] * param(panels_) + panel) * param(product_.depth()) + start;
    for (const Int first : range(constant(0), count, constant(chain_length))) {
      const Int end = min(first + constant(chain_length), count);
      for (const Int k : range(first, end)) {
        const Members bs = several(vectors_, [&](int j) {
          return right.load({(first_right + k) * constant(width()) + g.local() + constant(j * lanes_)})[0];
        });
        for (int row = 0; row < rows_; ++row) {
          const Term a = left.load({(first_left + k) * constant(rows_) + constant(row)})[0];
          for (size_t j = 0; j < bs.size(); ++j) {
            const Term& sum = sums[size_t(row) * bs.size() + j];
            sum.write(multiply_add(a, bs[j], sum, product_.skips_zeros));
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
  int lanes_;
  int rows_;     // of a tile
  int vectors_;  // in a row of a tile
  int64_t row_tiles_;
  int64_t panels_;  // of the right operand
  int64_t chains_;  // that one group sums: a power of two
};

}  // namespace

bool suits_packing(const MatrixProduct& product) {
  const Device device = device_of(*product.left);
  return is_cpu_backend(device) && ir::is_float(product.type()) && product.rows() >= 12 &&
         product.columns() >= tiling_limits(device).vector_bytes / ir::bytes(product.type());
}

PartialProducts multiply_packed(LaunchList& launches, const MatrixProduct& product, Type result) {
  return PackedProduct(launches, product).add(result);
}

}  // namespace isokern::detail
