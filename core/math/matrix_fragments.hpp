// Where the elements of matrix fragments lie, and the recording of their product. core/ir/matrix_layout.hpp has the
// words.
#pragma once

#include <isokern/matrix_fragment.hpp>

#include "core/ir/matrix_layout.hpp"

namespace isokern::detail {

/// The first `count` positions of one of several `owners`, which take turns at runs of neighbours.
std::vector<Int> dealt(const Int& owner, int owners, int count, int run);

/// One item's positions in the fragments of a product. A `run` is how many neighbouring rows or columns a line has.
class FragmentItem {
 public:
  /// `lane` is the item's number in its subgroup.
  FragmentItem(const Int& lane, ir::MatrixLayout layout);

  /// Its rows of the left operand and the sum, or its columns of the right operand.
  [[nodiscard]] std::vector<Int> outer(int count, int run) const;
  /// Its positions along k.
  [[nodiscard]] std::vector<Int> inner(Type operand) const;
  /// Its columns of the sum.
  [[nodiscard]] std::vector<Int> sum_columns(Type sum, int run) const;

  /// Records `sums += left * right`. Both operands are listed by `outer` and then by `inner`.
  void multiply_add(std::span<const Handle> sums, std::span<const Handle> left, std::span<const Handle> right,
                    Location where) const;

 private:
  ir::MatrixLayout layout_;
  Int line_;
  Int quarter_;
};

}  // namespace isokern::detail
