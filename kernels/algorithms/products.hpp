// The kernels of matmul.
#pragma once

#include "core/runtime/launch_list.hpp"
#include "kernels/algorithms/chains.hpp"

namespace isokern::detail {

/// A batch of matrix products with at least one term each.
struct MatrixProduct {
  FormulaPtr left;   // (batch, rows, k)
  FormulaPtr right;  // (batch, columns, k), of the same type, in which the sums are made
  bool skips_zeros;  // as in multiply_add
  Location where;

  [[nodiscard]] int64_t batches() const { return left->shape[0]; }
  [[nodiscard]] int64_t rows() const { return left->shape[1]; }
  [[nodiscard]] int64_t columns() const { return right->shape[1]; }
  [[nodiscard]] int64_t depth() const { return left->shape[2]; }
  [[nodiscard]] Type type() const { return left->type; }
};

/// The result of a kernel. A part is a power of two of neighbouring chains, and the parts are still to be added
/// pairwise.
struct PartialProducts {
  ViewPtr sums;  // (batch, part, rows * columns)
  Type type;
};

/// Whether an operand's stride is smaller along k than across it.
inline bool runs_along_k(const Formula& operand) {
  const std::vector<int64_t> strides = main_strides(operand);
  return std::abs(strides[2]) < std::abs(strides[1]);
}

/// Adds the launch of a product in tiles. If it leaves one part, that is rounded to `result`.
PartialProducts multiply_tiles(LaunchList& launches, const MatrixProduct& product, Type result, Tiling tiling);

/// Whether multiply_packed takes the product: one of floats on `cpu`, with enough rows and columns to repay the
/// packing.
bool suits_packing(const MatrixProduct& product);
/// As multiply_tiles with the fitted tiling.
PartialProducts multiply_packed(LaunchList& launches, const MatrixProduct& product, Type result);

/// Adds the launches of a product that has one row or one column. It has no general tiling.
PartialProducts multiply_vectors(LaunchList& launches, const MatrixProduct& product);

}  // namespace isokern::detail
