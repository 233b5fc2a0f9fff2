// Products of a matrix and a vector, either way round, and of two vectors. They read each element of the matrix once,
// so they are bound by memory. Their parallel work is the chains: one for each (batch, chain along k, output).
#include "kernels/algorithms/common.hpp"
#include "kernels/products/products.hpp"

namespace isokern::detail {
namespace {

/// The coordinates of a chain: its batch, its number along k, and its output.
using ChainIndex = std::array<Int, 3>;
constexpr size_t along_k = 1;
constexpr size_t across_outputs = 2;

class VectorProduct {
 public:
  VectorProduct(LaunchList& launches, const MatrixProduct& product)
      : launches_(launches),
        product_(product),
        vector_is_left_(product.rows() == 1),
        matrix_(*(vector_is_left_ ? product.right : product.left)),
        vector_(*(vector_is_left_ ? product.left : product.right)),
        type_(product.type()),
        where_(product.where),
        device_(device_of(matrix_)),
        extents_{product.batches(), count_chains(product.depth()), matrix_.shape[1]} {}

  [[nodiscard]] ViewPtr add() const {
    if (extents_[across_outputs] >= 8 && !runs_along_k(matrix_)) return add_by_outputs();
    return is_gpu(device_) && items_for(device_) == 256 ? add_staged() : add_interleaved();
  }

 private:
  [[nodiscard]] MemberArrays allocate_sums(int64_t parts) const {
    return MemberArrays::on_device({&type_, 1}, {{extents_[0], where_}, parts, extents_[2]}, device_, where_)
        .unchecked();
  }

  /// Records term `k` of a chain, of the matrix or the vector.
  [[nodiscard]] Term load(const Formula& operand, const ChainIndex& chain, const Int& k) const {
    Members value;
    const Int output = operand.shape[1] > 1 ? chain[across_outputs] : Int(constant(0));
    read_element(operand, {chain[0], output, chain[along_k] * constant(chain_length) + k}, where_, value, true);
    return value[0];
  }

  [[nodiscard]] Term step(const Term& of_matrix, const Term& of_vector, const Term& sum) const {
    return vector_is_left_ ? multiply_add(of_vector, of_matrix, sum, product_.skips_zeros)
                           : multiply_add(of_matrix, of_vector, sum, product_.skips_zeros);
  }

  [[nodiscard]] Int length_of(const Int& chain) const {
    return min(param(product_.depth()) - chain * constant(chain_length), constant(chain_length));
  }

  /// The axis along which `count` neighbouring chains are taken together. Those of several outputs share the vector.
  [[nodiscard]] size_t axis_for(int count) const {
    if (extents_[across_outputs] >= count) return across_outputs;
    if (extents_[along_k] >= count) return along_k;
    return static_cast<size_t>(std::ranges::max_element(extents_) - extents_.begin());
  }

  /// For a matrix whose outputs are neighbours in memory. An item runs one chain, and neighbouring items neighbouring
  /// outputs.
  [[nodiscard]] ViewPtr add_by_outputs() const {
    const bool gpu = is_gpu(device_);
    const int unroll = gpu ? 128 / std::max(ir::bytes(type_), 4) : 4;  // a GPU has that many loads under way
    // A CPU streams long rows best, as long as each thread gets some.
    const int64_t share = extents_[0] * extents_[1] * extents_[2] / tiling_limits(device_).compute_units;
    const int most = gpu ? 128 : power_for(std::max<int64_t>(share / 2, 64), 2, 1024);
    const int items = power_for(extents_[2], gpu ? 2 : 4, items_for(device_, most));
    const MemberArrays sums = allocate_sums(extents_[1]);
    const auto body = [&](const Group& g) {
      const ChainIndex chain{g.index()[0], g.index()[1], g.global()[2]};
      const auto if_inside = [&](const auto& work) {
        extents_[2] % items == 0 ? work() : if_(chain[2] < param(extents_[2]), work);
      };
      const Term sum = Term::of(type_, 0);
      const auto terms = [&](const Formula& operand, const Int& first, int count) {
        return several(count, [&](int k) { return load(operand, chain, first + constant(k)); });
      };
      const auto take = [&](const Members& as, const Int& first) {
        const Members bs = terms(vector_, first, static_cast<int>(as.size()));
        for (size_t k = 0; k < as.size(); ++k) sum.write(step(as[k], bs[k], sum));
      };
      const auto take_in_loop = [&](const Int& first, int count) {
        if_inside([&] { take(terms(matrix_, first, count), first); });
        if (!gpu) g.barrier();  // makes the loop over the items the inner one
      };
      const Int length = length_of(chain[1]);
      const Int whole = length / constant(unroll) * constant(unroll);
      if (gpu) {
        // Each iteration loads the terms of the next, which keeps all of those loads under way together.
        if_((whole > constant(0)) & (chain[2] < param(extents_[2])), [&] {
          const Members held = terms(matrix_, constant(0), unroll);
          for (const Int block : range(constant(1), length / constant(unroll))) {
            const Int next = block * constant(unroll);
            take(held, next - constant(unroll));
            write_members(held, terms(matrix_, next, unroll));
          }
          take(held, whole - constant(unroll));
        });
      } else {
        for (const Int first : range(constant(0), whole, constant(unroll))) take_in_loop(first, unroll);
      }
      if (product_.depth() % unroll != 0) {
        for (const Int k : range(whole, length)) take_in_loop(k, 1);
      }
      if_inside([&] { sums.store({chain[0], chain[1], chain[2]}, {&sum, 1}); });
    };
    launches_.launch_groups({extents_[0], extents_[1], divide_up(extents_[2], items)}, items, body, {.name = "matvec"},
                            where_);
    return sums.views()[0];
  }

  /// For a CPU. An item runs several chains side by side, which hides the latency of each step.
  [[nodiscard]] ViewPtr add_interleaved() const {
    const size_t axis = axis_for(8);
    const int each = power_for(extents_[axis], 2, 8);
    const MemberArrays sums = allocate_sums(extents_[1]);
    const auto add_chains = [&](int64_t first, int64_t count, int64_t length) {
      const std::array extents{extents_[0], count, extents_[2]};
      const auto body = [&](const Index& i) {
        // Chains past the end repeat the last.
        const std::vector<ChainIndex> chains = several(each, [&](int j) {
          ChainIndex chain{i[0], i[1], i[2]};
          chain[axis] = min(chain[axis] * constant(each) + constant(j), param(extents[axis] - 1));
          chain[along_k] += param(first);
          return chain;
        });
        const Members own = zero_members(std::vector(size_t(each), type_));
        for (const Int k : range(param(length))) {
          const Members bs =
              several(axis == across_outputs ? 1 : each, [&](int j) { return load(vector_, chains[size_t(j)], k); });
          for (size_t j = 0; j < own.size(); ++j)
            own[j].write(step(load(matrix_, chains[j], k), bs[j % bs.size()], own[j]));
        }
        for (size_t j = 0; j < own.size(); ++j) sums.store({chains[j][0], chains[j][1], chains[j][2]}, {&own[j], 1});
      };
      std::vector<int64_t> items(extents.begin(), extents.end());
      items[axis] = divide_up(items[axis], each);
      if (count > 0) launches_.launch(items, body, {.name = "matvec"}, where_);
    };
    const int64_t whole = product_.depth() / chain_length;
    add_chains(0, whole, chain_length);
    add_chains(whole, extents_[1] - whole, product_.depth() % chain_length);
    return sums.views()[0];
  }

  /// For a GPU, which must read along k with neighbouring items. A group runs 32 chains. All its items load the next
  /// terms of those to shared memory, and then its first 32 items take the steps. If the chains are neighbours along k,
  /// it also adds them up.
  [[nodiscard]] ViewPtr add_staged() const {
    const size_t axis = axis_for(staged_chains);
    const int size = std::max(ir::bytes(type_), 4);
    const int width = product_.depth() % (16 / size) == 0 ? 16 / size : 1;
    const int depth = (tiling_limits(device_).max_shared_bytes >= 40 << 10 ? 512 : 256) / size;
    std::vector<int64_t> grid(extents_.begin(), extents_.end());
    grid[axis] = divide_up(grid[axis], staged_chains);
    const MemberArrays sums = allocate_sums(grid[along_k]);
    const auto body = [&](const Group& g) {
      const Stages stages{
          g, axis, width, depth,
          extents_[axis] % staged_chains != 0 || product_.depth() % (axis == along_k ? chain_length : depth) != 0};
      const Term sum = run_staged(stages);
      const ChainIndex own = stages.chain(g.local());
      const Val<bool> exists = (g.local() < constant(staged_chains)) & (own[axis] < param(extents_[axis]));
      if (axis != along_k) return if_(exists, [&] { sums.store({own[0], own[1], own[2]}, {&sum, 1}); });
      // Adding -0 changes nothing, so it stands for the chains past the end.
      const Term addend = choose(Term(exists), sum, -sum.like(0));
      const Term total = reduce_among_items(g, staged_chains, Op::add, addend, where_);
      if_(g.local() == constant(0), [&] { sums.store({g.index()[0], g.index()[1], g.index()[2]}, {&total, 1}); });
    };
    launches_.launch_groups(grid, 256, body, {.name = "matvec"}, where_);
    return sums.views()[0];
  }

  static constexpr int staged_chains = 32;

  struct Stages {
    const Group& g;
    size_t axis;  // along which the group's chains are neighbours
    int width;    // the terms that an item loads at once
    int depth;    // the terms of one chain in one stage
    bool is_ragged;

    [[nodiscard]] ChainIndex chain(const Int& number) const {
      ChainIndex index{g.index()[0], g.index()[1], g.index()[2]};
      index[axis] = index[axis] * constant(staged_chains) + number;
      return index;
    }
  };

  /// Calls `visit(n, chain, k)` for each of the item's loads from `count` chains.
  template <class Visit>
  static void for_each_load(const Stages& stages, int count, const Visit& visit) {
    const int across = stages.depth / stages.width;
    const int down = stages.g.size() / across;
    const Int k = stages.g.local() % constant(across) * constant(stages.width);
    for (int n = 0; n * down < count; ++n) {
      const Int chain = stages.g.local() / constant(across) + constant(n * down);
      count >= down ? visit(n, chain, k) : if_(chain < constant(count), [&] { visit(n, chain, k); });
    }
  }

  /// Returns the sum of the item's chain, in the group's first items.
  [[nodiscard]] Term run_staged(const Stages& stages) const {
    const Group& g = stages.g;
    const std::array operands{&matrix_, &vector_};
    const std::array counts{staged_chains, stages.axis == across_outputs ? 1 : staged_chains};
    const auto buffers = several(2, [&](int side) {
      return MemberArrays::declared(Op::shared, {&type_, 1}, {counts[size_t(side)], stages.depth + stages.width},
                                    where_)
          .unchecked();
    });
    const auto terms_of = [&](const Int& number) {
      const ChainIndex chain = stages.chain(number);
      return select(chain[stages.axis] < param(extents_[stages.axis]), length_of(chain[along_k]), constant(0));
    };
    const Term sum = Term::of(type_, 0);
    for (const Int first : range(constant(0), length_of(stages.chain(constant(0))[along_k]), constant(stages.depth))) {
      std::array<Members, 2> loaded;
      for (size_t side = 0; side < 2; ++side) {
        const int loads = static_cast<int>(divide_up(counts[side] * stages.depth / stages.width, g.size()));
        loaded[side] = zero_members(std::vector(size_t(loads) * size_t(stages.width), type_));
      }
      for (size_t side = 0; side < 2; ++side) {
        for_each_load(stages, counts[side], [&](int n, const Int& chain, const Int& k) {
          const auto read = [&] {
            const ChainIndex index = stages.chain(chain);
            for (int j = 0; j < stages.width; ++j)
              loaded[side][size_t(n * stages.width) + size_t(j)].write(
                  load(*operands[side], index, first + k + constant(j)));
          };
          stages.is_ragged ? if_(first + k < terms_of(chain), read) : read();
        });
      }
      g.barrier();
      for (size_t side = 0; side < 2; ++side) {
        for_each_load(stages, counts[side], [&](int n, const Int& chain, const Int& k) {
          for (int j = 0; j < stages.width; ++j)
            buffers[side].at({chain, k + constant(j)})[0].write(loaded[side][size_t(n * stages.width) + size_t(j)]);
        });
      }
      g.barrier();
      if_(g.local() < constant(staged_chains), [&] {
        const auto take = [&](const Int& k, int count) {
          const auto row = [&](size_t side) {
            return several(count, [&](int j) {
              return buffers[side].load({g.local() % constant(counts[side]), k + constant(j)})[0];
            });
          };
          const Members as = row(0);
          const Members bs = row(1);
          for (size_t j = 0; j < as.size(); ++j) sum.write(step(as[j], bs[j], sum));
        };
        constexpr int unroll = 8;
        const Int count = stages.is_ragged ? clamp(terms_of(g.local()) - first, constant(0), constant(stages.depth))
                                           : Int(constant(stages.depth));
        for (const Int block : range(count / constant(unroll))) take(block * constant(unroll), unroll);
        if (!stages.is_ragged) return;
        for (const Int k : range(count / constant(unroll) * constant(unroll), count)) take(k, 1);
      });
    }
    return sum;
  }

  LaunchList& launches_;
  const MatrixProduct& product_;
  bool vector_is_left_;
  const Formula& matrix_;  // (batch, output, k)
  const Formula& vector_;  // (batch, 1, k)
  Type type_;
  Location where_;
  Device device_;
  std::array<int64_t, 3> extents_;  // of the ChainIndex
};

}  // namespace

PartialProducts multiply_vectors(LaunchList& launches, const MatrixProduct& product) {
  const ViewPtr sums = VectorProduct(launches, product).add();
  return {reshape(sums, {product.batches(), sums->shape[1], product.rows(), product.columns()}, product.where), false};
}

}  // namespace isokern::detail
