// Products on `cpu` of a tall matrix, whose rows are contiguous, and a few columns; or the transpose of that. An item
// runs the chains of one row. It loads a cache line of terms at a time, which the vectoriser transposes in registers,
// so that each lane has a row and nothing is packed.
#include "kernels/algorithms/common.hpp"
#include "kernels/products/products.hpp"

namespace isokern::detail {
namespace {

bool is_wide(const MatrixProduct& product) { return product.rows() < product.columns(); }

}  // namespace

bool suits_rows(const MatrixProduct& product) {
  const Formula& tall = *(is_wide(product) ? product.right : product.left);
  const Device device = device_of(tall);
  if (!is_cpu_backend(device) || tall.cost > 16) return false;
  const int lanes = VectorTile(device, product.type(), 1, 1).lanes;
  const int64_t few = std::min(product.rows(), product.columns());
  return few <= std::max(lanes / 2 - 2, 2) && tall.shape[1] >= lanes && std::abs(main_strides(tall)[2]) <= 2 &&
         runs_along_k(tall);
}

PartialProducts multiply_rows(LaunchList& launches, const MatrixProduct& product) {
  const bool is_swapped = is_wide(product);
  const Formula& tall = *(is_swapped ? product.right : product.left);
  const Formula& thin = *(is_swapped ? product.left : product.right);
  const int few = static_cast<int>(thin.shape[1]);
  const int block = std::clamp(64 / ir::bytes(product.operand_type), 8, few > 2 ? 16 : 32);
  const int64_t chains = count_chains(product.depth());
  const Location where = product.where;
  const Epilogue epilogue = chains == 1 ? product.epilogue : Epilogue{product.type()};
  const Shape shape{{product.batches(), where}, chains, product.rows(), product.columns()};
  const MemberArrays result = MemberArrays::on_device({&epilogue.type, 1}, shape, device_of(tall), where).unchecked();

  const auto body = [&](const Index& i) {
    const Members sums = zero_members(std::vector(size_t(few), product.type()));
    const auto take = [&](const Int& first, int count) {
      for (int k = 0; k < count; ++k) {
        Members factors;
        read_element(tall, {i[0], i[2], first + constant(k)}, where, factors, true);
        for (int j = 0; j < few; ++j) {
          read_element(thin, {i[0], constant(j), first + constant(k)}, where, factors, true);
          const Term& a = is_swapped ? factors.back() : factors[0];
          const Term& b = is_swapped ? factors[0] : factors.back();
          sums[size_t(j)].write(multiply_add(a, b, sums[size_t(j)], product.skips_zeros));
        }
      }
    };
    const Int start = i[1] * constant(chain_length);
    const Int length = min(param(product.depth()) - start, constant(chain_length));
    const Int blocks = length / constant(block);
    if (product.depth() >= block) {
      for (const Int k : range(blocks)) take(start + k * constant(block), block);
    }
    if (const auto rest = static_cast<int>(product.depth() % block); rest > 0)
      if_(length % constant(block) != constant(0), [&] { take(start + blocks * constant(block), rest); });
    for (int j = 0; j < few; ++j) {
      const Int row = is_swapped ? Int(constant(j)) : i[2];
      const Int column = is_swapped ? i[2] : Int(constant(j));
      result.at({i[0], i[1], row, column})[0].write(epilogue(sums[size_t(j)], i[0], row, column));
    }
  };
  launches.launch({shape[0], chains, tall.shape[1]}, body, {.name = "matmul"}, where);
  return {result.views()[0], chains == 1};
}

}  // namespace isokern::detail
