// Sparse matrices in compressed rows (CSR), with SciPy's names.
#pragma once

#include <isokern/gather.hpp>

namespace isokern {
namespace detail {

/// The places of a matrix's entries, which never change, and what its products have learnt of them.
class SparsePattern;

/// The untyped part of a Csr.
struct ISOKERN_API SparseMatrix {
  static SparseMatrix from_rows(const Expr<int64_t>& offsets, const Expr<int64_t>& columns, const FormulaPtr& values,
                                const Shape& shape, Type index, Location where);
  static SparseMatrix from_coordinates(const Expr<int64_t>& rows, const Expr<int64_t>& columns,
                                       const FormulaPtr& values, const Shape& shape, Type index, Location where);
  static SparseMatrix from_dense(const FormulaPtr& dense, Type index, Location where);

  // Each of these throws Error if the matrix is unset.
  [[nodiscard]] const Shape& shape(Location where) const;
  [[nodiscard]] const ViewPtr& offsets(Location where) const;
  [[nodiscard]] const ViewPtr& columns(Location where) const;
  [[nodiscard]] SparseMatrix with_values(const FormulaPtr& other, Location where) const;
  [[nodiscard]] SparseMatrix transposed(Location where) const;
  [[nodiscard]] SparseMatrix moved_to(const Device& device, Location where) const;
  [[nodiscard]] ViewPtr dense(Location where) const;
  [[nodiscard]] ViewPtr diagonal(Location where) const;
  /// The product with `x`, in the type of `x`; with `from_left`, that of `x` with the matrix.
  [[nodiscard]] ViewPtr times(const FormulaPtr& x, bool from_left, Location where) const;

  std::shared_ptr<const SparsePattern> pattern;
  ViewPtr values = {};
  Type type = Type::none;
};

template <class I>
concept SparseIndex = std::is_same_v<I, int32_t> || std::is_same_v<I, int64_t>;

}  // namespace detail

namespace sparse {

/// @addtogroup api_sparse
/// @{

/// One stored entry of a row, in a kernel.
template <class T>
struct Entry {
  const Int column;    ///< from 0
  const Val<T> value;  ///< a copy; to change the matrix, write Csr::data()
};

/// One row of a Csr, in a kernel. `for (auto [column, value] : row)` is a device loop over its entries.
template <class T, class I>
class Row {
 public:
  /// @private Made by Csr::row().
  Row(const Array<I>& offsets, Array<I> columns, Array<T> values, const detail::Subscript& row)
      : start(offsets[row]),
        stop(offsets[{Int(detail::copy(row.handle)) + constant(1), row.where}]),
        columns_(std::move(columns)),
        values_(std::move(values)),
        where_(row.where) {}

  /// The entry at position `k` of the whole matrix. This row's are those from `start` to below `stop`.
  Entry<T> operator[](const detail::Subscript& k) const { return {columns_[k], values_[k]}; }

  /// @private For a range-based `for`.
  class Iterator : public detail::Range::Iterator {
   public:
    explicit Iterator(const Row& row)
        : detail::Range::Iterator(
              {detail::copy(row.start.handle()), detail::copy(row.stop.handle()), detail::index_handle(constant(1))},
              row.where_),
          row_(row) {}
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a loop never sees the base
    Entry<T> operator*() const { return row_[{detail::Range::Iterator::operator*(), row_.where_}]; }

   private:
    const Row& row_;
  };
  /// Opens the device loop.
  [[nodiscard]] Iterator begin() const { return Iterator(*this); }
  /// Marks the end of the device loop.
  [[nodiscard]] static detail::Range::End end() { return {}; }

  Int start;  ///< the position of the row's first entry
  Int stop;   ///< the position after its last

 private:
  Array<I> columns_;
  Array<T> values_;
  Location where_;
};

/// A shared handle to a sparse matrix in compressed rows, from from_coo(), from_csr() or from_dense(). The places of
/// its entries are fixed, and their values may be written. `I` is `int32_t`, or `int64_t` for 2^31 columns or entries
/// and more.
template <detail::Algebraic T, detail::SparseIndex I = int32_t>
class Csr {
 public:
  /// The type of an entry.
  using value_type = T;

  /// Makes a handle that refers to nothing. Using it throws Error until another is assigned to it.
  Csr() = default;
  /// @private Wraps a matrix that the library has made.
  explicit Csr(detail::SparseMatrix matrix) : matrix_(std::move(matrix)) {}

  /// The numbers of rows and of columns.
  [[nodiscard]] Shape shape(Location where = Location::here()) const { return matrix_.shape(where); }
  /// The number of stored entries, zeros included.
  [[nodiscard]] int64_t nnz(Location where = Location::here()) const { return indices(where).size(); }
  /// The device that holds the matrix.
  [[nodiscard]] Device device(Location where = Location::here()) const { return indptr(where).device(); }

  /// A read-only array with the position of each row's first entry, and then nnz().
  [[nodiscard]] Array<I> indptr(Location where = Location::here()) const { return Array<I>(matrix_.offsets(where)); }
  /// A read-only array with the column of each entry.
  [[nodiscard]] Array<I> indices(Location where = Location::here()) const { return Array<I>(matrix_.columns(where)); }
  /// The value of each entry. Writing it changes the matrix.
  [[nodiscard]] Array<T> data() const { return Array<T>(matrix_.values); }

  /// A matrix with the same places and other values. It shares an Array, and evaluates an Expr. Throws ShapeError
  /// unless there are nnz() of them, along one axis.
  template <detail::ArrayLike X>
  [[nodiscard]] Csr<detail::ElementOf<X>, I> with_data(const X& values, Location where = Location::here()) const {
    return Csr<detail::ElementOf<X>, I>(matrix_.with_values(detail::formula_in(values, where), where));
  }
  /// A new matrix: the transpose, with ascending columns in each row. The first call for these places waits.
  [[nodiscard]] Csr transpose(Location where = Location::here()) const { return Csr(matrix_.transposed(where)); }
  /// This matrix if it is on `target` already, else a copy there.
  [[nodiscard]] Csr to(const Device& target, Location where = Location::here()) const {
    return Csr(matrix_.moved_to(target, where));
  }
  /// A new array with all elements of the matrix.
  [[nodiscard]] Array<T> to_dense(Location where = Location::here()) const { return Array<T>(matrix_.dense(where)); }
  /// A new array with the main diagonal.
  [[nodiscard]] Array<T> diagonal(Location where = Location::here()) const { return Array<T>(matrix_.diagonal(where)); }

  /// In a kernel, row `k`. One out of range is a KernelError.
  [[nodiscard]] Row<T, I> row(const detail::Subscript& k) const {
    return {indptr(k.where), indices(k.where), data(), k};
  }

  /// @private For matmul().
  [[nodiscard]] const detail::SparseMatrix& untyped() const { return matrix_; }

 private:
  detail::SparseMatrix matrix_;
};

/// A new matrix with `values[k]` at `(rows[k], columns[k])`, in any order. Entries at one place add up, and each row's
/// columns ascend. Waits. Throws ShapeError unless the three have one shape, and KernelError for a place out of range.
template <detail::SparseIndex I = int32_t, detail::IndexArray Rows, detail::IndexArray Columns, detail::ArrayLike X>
Csr<detail::ElementOf<X>, I> from_coo(const Rows& rows, const Columns& columns, const X& values, const Shape& shape,
                                      Location where = Location::here()) {
  return Csr<detail::ElementOf<X>, I>(
      detail::SparseMatrix::from_coordinates(detail::as_positions(rows, where), detail::as_positions(columns, where),
                                             detail::formula_in(values, where), shape, detail::type_of<I>, where));
}

/// A matrix from the three arrays of compressed rows. It copies `indptr` and `indices`, and shares `data` if that is an
/// Array. A row's columns may come in any order, and may repeat. Waits. Throws ShapeError for a wrong shape, and
/// KernelError if `indptr` does not run from 0 to the number of entries without falling, or a column is out of range.
template <detail::SparseIndex I = int32_t, detail::IndexArray Offsets, detail::IndexArray Columns, detail::ArrayLike X>
Csr<detail::ElementOf<X>, I> from_csr(const Offsets& indptr, const Columns& indices, const X& data, const Shape& shape,
                                      Location where = Location::here()) {
  return Csr<detail::ElementOf<X>, I>(
      detail::SparseMatrix::from_rows(detail::as_positions(indptr, where), detail::as_positions(indices, where),
                                      detail::formula_in(data, where), shape, detail::type_of<I>, where));
}

/// A new matrix with the elements of `dense` that are not 0. Waits. Throws ShapeError unless it has rank 2.
template <detail::SparseIndex I = int32_t, detail::ArrayLike X>
Csr<detail::ElementOf<X>, I> from_dense(const X& dense, Location where = Location::here()) {
  return Csr<detail::ElementOf<X>, I>(
      detail::SparseMatrix::from_dense(detail::formula_in(dense, where), detail::type_of<I>, where));
}

/// @}

}  // namespace sparse

/// @addtogroup api_sparse
/// @{

/// A new array with the product of a sparse matrix and a dense vector or matrix. It does not wait. The order of each
/// sum depends on the places of `a` alone. Throws ShapeError unless `x` has rank 1 or 2, and a row for each column.
template <class T, class I, detail::ArrayLike X, class R = detail::Common<Val<T>, Val<detail::ElementOf<X>>>>
Array<R> matmul(const sparse::Csr<T, I>& a, const X& x, Location where = Location::here()) {
  return Array<R>(a.untyped().times(detail::formula_as<R>("matmul", x, where), false, where));
}

/// A new array with the product of a dense vector or matrix and a sparse matrix. It uses `a.transpose()`.
template <detail::ArrayLike X, class T, class I, class R = detail::Common<Val<T>, Val<detail::ElementOf<X>>>>
Array<R> matmul(const X& x, const sparse::Csr<T, I>& a, Location where = Location::here()) {
  return Array<R>(a.untyped().times(detail::formula_as<R>("matmul", x, where), true, where));
}

/// @}

}  // namespace isokern
