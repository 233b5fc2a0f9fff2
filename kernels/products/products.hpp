// The kernels of matmul.
#pragma once

#include <functional>

#include "core/runtime/launch_list.hpp"
#include "kernels/products/chains.hpp"

namespace isokern::detail {

/// What turns a sum of products into an element of the result.
struct Epilogue {
  Type type;  // of the result
  /// If it is null, the sum is only converted.
  std::function<Term(const Term& sum, const Int& batch, const Int& row, const Int& column)> apply = {};

  Term operator()(const Term& sum, const Int& batch, const Int& row, const Int& column) const {
    return apply ? apply(sum, batch, row, column) : sum.as(type);
  }
};

/// A batch of matrix products with at least one term each.
struct MatrixProduct {
  FormulaPtr left;    // (batch, rows, k)
  FormulaPtr right;   // (batch, columns, k), of the same type, in which the sums are made
  Type operand_type;  // which the operands had before they were widened
  bool skips_zeros;   // as in multiply_add
  Epilogue epilogue;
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
  ViewPtr sums;      // (batch, part, rows, columns)
  bool is_finished;  // there is one part, and the epilogue has been applied to it
};

/// Adds up the parts, which have the type `sum`, and applies the epilogue. The result is (batch, 1, rows, columns).
ViewPtr finish_product(LaunchList& launches, const PartialProducts& parts, Type sum, const Epilogue& epilogue,
                       Tiling tiling, Location where);

/// As `multiply` for two untracked matrices, with an epilogue.
ViewPtr multiply_and_finish(const FormulaPtr& left, const FormulaPtr& right, const Epilogue& epilogue, Location where);

/// Whether an operand's stride is smaller along k than across it.
inline bool runs_along_k(const Formula& operand) {
  const std::vector<int64_t> strides = main_strides(operand);
  return std::abs(strides[2]) < std::abs(strides[1]);
}

/// Multiplies operands that are laid out as in MatrixProduct, but not widened, by the vendor's BLAS. The result is
/// (batch, 1, rows, columns). It is null unless the thread's Math is fast, the library is there, and it would be
/// quicker.
ViewPtr multiply_by_blas(const FormulaPtr& left, const FormulaPtr& right, Type result, Location where);

/// The same by a CPU's matrix unit, for bfloat16. The result is a view of floats, which need not be contiguous.
ViewPtr multiply_by_panels(const FormulaPtr& left, const FormulaPtr& right, Location where);

/// The sums of products that `cpu` keeps in its registers: some rows by some vectors.
struct VectorTile {
  VectorTile(const Device& device, Type type, int64_t all_rows, int64_t all_columns);

  [[nodiscard]] int width() const { return vectors * lanes; }

  int lanes;
  int rows;
  int vectors;
};

/// Adds the launches of a product on `cpu`.
PartialProducts multiply_packed(LaunchList& launches, const MatrixProduct& product);

/// Whether multiply_rows may serve, and is likely to be quickest.
bool suits_rows(const MatrixProduct& product);
/// Adds the launch of a product on `cpu` that has only a few rows or columns.
PartialProducts multiply_rows(LaunchList& launches, const MatrixProduct& product);

/// Adds the launches of a product that has one row or one column. It has no general tiling.
PartialProducts multiply_vectors(LaunchList& launches, const MatrixProduct& product);

}  // namespace isokern::detail
