// Sparse matrices: making and checking their patterns, and their products. A pattern's arrays are the library's own
// copies and are read-only, so kernels need not check its indices again.
#include <isokern/print.hpp>
#include <isokern/queue.hpp>
#include <isokern/segments.hpp>
#include <isokern/sparse.hpp>
#include <mutex>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/selection/compact.hpp"
#include "kernels/selection/segment_sums.hpp"

namespace isokern::detail {

class SparsePattern {
 public:
  /// The pattern of the transpose, and for each of its entries the position of that in this one.
  struct Transpose {
    std::shared_ptr<const SparsePattern> pattern;
    Array<int64_t> order;
  };

  /// Takes arrays that are known to be right. Waits, so that any queue may then read them.
  SparsePattern(const Shape& of, Type index_type, const ViewPtr& row_offsets, const ViewPtr& entry_columns,
                Location where)
      : shape(of),
        index(index_type),
        offsets(frozen(row_offsets)),
        columns(frozen(entry_columns)),
        sums(offsets, index, entries(), true, where) {
    Queue::current(device_of(*offsets)).synchronize(where);
  }

  static std::shared_ptr<const SparsePattern> of(const Shape& shape, Type index, const FormulaPtr& offsets,
                                                 const FormulaPtr& columns, Location where) {
    return std::make_shared<SparsePattern>(shape, index, as_array(converted(offsets, index, where), where),
                                           as_array(converted(columns, index, where), where), where);
  }

  [[nodiscard]] int64_t entries() const { return columns->shape.size(); }
  [[nodiscard]] Int column(const Int& k, Location where) const { return as_int(element(columns, index, {k}, where)); }
  [[nodiscard]] Expr<int64_t> column_of_each(Location where) const {
    return Expr<int64_t>(converted(formula_of(columns, index), Type::i64, where));
  }
  [[nodiscard]] Expr<int64_t> row_of_each(Location where) const {
    return Expr<int64_t>(segment_of_each(formula_of(offsets, index), entries(), where));
  }

  [[nodiscard]] const Transpose& transpose(Location where) const;

  Shape shape;
  Type index;
  ViewPtr offsets;
  ViewPtr columns;
  SegmentSums sums;

 private:
  static ViewPtr frozen(const ViewPtr& array) { return read_only(array, "part of a sparse matrix's pattern"); }

  mutable std::mutex mutex_;
  mutable std::optional<Transpose> transpose_;
};

namespace {

using PatternPtr = std::shared_ptr<const SparsePattern>;

void require_matrix(const char* operation, const Shape& shape, int64_t entries, Type index, Location where) {
  require_host(operation, where);
  if (CommandGraph::recording != nullptr)
    fail<Error>(where,
                "{} waits, so it cannot be recorded; make the matrix first, and change its values with with_data",
                operation);
  if (shape.rank() != 2) fail<ShapeError>(where, "{}: expected a shape of rank 2, got {}", operation, to_string(shape));
  if (index == Type::i32 && std::max(shape[1], entries) > INT32_MAX) {
    fail<ShapeError>(where, "{}: {} {} do not fit int32_t; use the index type int64_t", operation,
                     std::max(shape[1], entries), shape[1] > entries ? "columns" : "entries");
  }
}

const SparsePattern& pattern_of(const SparseMatrix& matrix, Location where) {
  if (matrix.pattern == nullptr) fail<Error>(where, "this sparse matrix refers to nothing; assign one to it first");
  return *matrix.pattern;
}

/// The pattern whose entries have these ascending row-major positions.
PatternPtr pattern_at(const FormulaPtr& positions, const Shape& shape, Type index, Location where) {
  const Expr<int64_t> flat(converted(positions, Type::i64, where));
  const Expr<int64_t> counting(row_major_positions(shape[0] + 1, where));
  const ViewPtr offsets =
      search_sorted(Access::formula(flat), Access::formula(counting * param(shape[1])), Side::left, where);
  return SparsePattern::of(shape, index, formula_of(offsets, Type::i64),
                           Access::formula(flat % param(std::max<int64_t>(shape[1], 1))), where);
}

/// In a gradient, a factor of 0 adds nothing, whatever the other is.
Term multiply_add(const Term& a, const Term& b, const Term& sum, bool is_gradient) {
  const Term total = ir::is_float(sum.type()) ? call(Op::fma, a, b, sum) : sum + a * b;
  return is_gradient ? choose((a == 0) | (b == 0), sum, total) : total;
}

FormulaPtr taken_at(const FormulaPtr& values, const Expr<int64_t>& places, Location where) {
  return formula_of(take_axis(values, places, 0, where), values->type);
}

/// The product with `x`, which is (columns of the matrix, any). `values` have the type of `x`.
ViewPtr product(const PatternPtr& pattern, const FormulaPtr& values, const FormulaPtr& x, bool is_gradient,
                Location where) {
  ArrayCall call(is_gradient ? "grad" : "matmul", where, static_cast<uint64_t>(pattern->index));
  call.add(*values);
  call.add(*x);
  call.add(pattern->columns);
  pattern->sums.add_to(call);
  return call.make([&] {
    std::vector operands{values, x};
    share_device("matmul", operands, where);
    // An element of `x` is read once for each entry in its column.
    if (x->kind != Formula::Kind::array) operands[1] = evaluated(operands[1], where);
    const TrackedCall step(operands, where);
    const auto add = [&](const Term& sum, const Int& /*row*/, const Int& k, const Int& j) {
      if (pattern->entries() == 0) return sum;
      const Term entry = value_at(*step.inputs()[0], {k}, where).widened();
      return multiply_add(entry, value_at(*step.inputs()[1], {pattern->column(k, where), j}, where).widened(), sum,
                          is_gradient);
    };
    const Type wide = widened(x->type);
    const FormulaPtr sums = formula_of(pattern->sums.run("sparse_product", wide, x->shape[1], add, where), wide);
    const auto rule = [=, plain = step.inputs()](const FormulaPtr& gradient, size_t input) {
      if (input == 1) {
        const SparsePattern::Transpose& transpose = pattern->transpose(where);
        const FormulaPtr moved = conjugated(taken_at(plain[0], transpose.order, where), where);
        return formula_of(product(transpose.pattern, moved, gradient, true, where), gradient->type);
      }
      const FormulaPtr rows = Access::formula(pattern->row_of_each(where));
      const auto of_entry = [&](const Index& i) {
        const Int row = as_int(value_at(*rows, {i}, where));
        const Term sum(zero(wide, where));
        for (const Int j : range(param(gradient->shape[1]))) {
          const Term factor = conjugate(value_at(*plain[1], {pattern->column(i, where), j}, where).widened());
          sum.write(multiply_add(value_at(*gradient, {row, j}, where).widened(), factor, sum, true));
        }
        return sum.as(gradient->type);
      };
      return generated("grad", pattern->entries(), of_entry, where);
    };
    return step.finish(as_array(converted(sums, x->type, where), where), x->type, rule);
  });
}

}  // namespace

const SparsePattern::Transpose& SparsePattern::transpose(Location where) const {
  const std::scoped_lock lock(mutex_);
  if (transpose_) return *transpose_;
  const Unrecorded unrecorded;
  const Shape turned{shape[1], shape[0]};
  require_matrix("transpose", turned, entries(), index, where);
  const std::vector<ViewPtr> sorted =
      sort_pairs(formula_of(columns, index), row_major_positions(entries(), where), 0, where);
  const ViewPtr starts = search_sorted(converted(formula_of(sorted[0], index), Type::i64, where),
                                       row_major_positions(shape[1] + 1, where), Side::left, where);
  const Array<int64_t> order(sorted[1]);
  const FormulaPtr rows = taken_at(Access::formula(row_of_each(where)), order, where);
  return transpose_.emplace(Transpose{of(turned, index, formula_of(starts, Type::i64), rows, where), order});
}

SparseMatrix SparseMatrix::from_rows(const Expr<int64_t>& offsets, const Expr<int64_t>& columns,
                                     const FormulaPtr& values, const Shape& shape, Type index, Location where) {
  const int64_t entries = columns.size();
  require_matrix("from_csr", shape, entries, index, where);
  if (offsets.rank() != 1 || offsets.size() - 1 != shape[0] || columns.rank() != 1 ||
      values->shape != columns.shape()) {
    fail<ShapeError>(where,
                     "from_csr: for {} rows, expected an indptr of one more, and indices and data of one length; "
                     "got {}, {} and {}",
                     shape[0], to_string(offsets.shape()), to_string(columns.shape()), to_string(values->shape));
  }
  std::array operands{values, Access::formula(offsets), Access::formula(columns)};
  share_device("from_csr", operands, where);
  const Device device = device_of(*operands[0]);
  const auto copy_checked = [&](const FormulaPtr& given, const auto& check_one) {
    ViewPtr copy = allocate(given->shape, ir::bytes(index), device, where);
    const auto body = [&](const Index& i) {
      const Term value = value_at(*given, {i}, where);
      element(copy, index, {i}, where).write(value.as(index));
      check_one(i, as_int(value));
    };
    launch(given->shape, body, {.name = "from_csr"}, where);
    Queue::current(device).synchronize(where);
    return copy;
  };
  const ViewPtr own_offsets = copy_checked(operands[1], [&](const Int& k, const Int& offset) {
    const Int before = as_int(value_at(*operands[1], {max(k - constant(1), constant(0))}, where));
    check({before <= offset, where}, "from_csr: indptr must not fall, but indptr[{}] is {}, after {}", k, offset,
          before);
    check({((k > constant(0)) | (offset == constant(0))) & ((k < param(shape[0])) | (offset == param(entries))), where},
          "from_csr: indptr must run from 0 to the {} entries, but indptr[{}] is {}", entries, k, offset);
  });
  const ViewPtr own_columns = copy_checked(operands[2], [&](const Int& k, const Int& column) {
    check({(column >= constant(0)) & (column < param(shape[1])), where},
          "from_csr: indices[{}] is {}, which is out of range for {} columns", k, column, shape[1]);
  });
  return SparseMatrix{std::make_shared<SparsePattern>(shape, index, own_offsets, own_columns, where)}.with_values(
      operands[0], where);
}

SparseMatrix SparseMatrix::from_coordinates(const Expr<int64_t>& rows, const Expr<int64_t>& columns,
                                            const FormulaPtr& values, const Shape& shape, Type index, Location where) {
  require_matrix("from_coo", shape, 0, index, where);
  if (rows.shape() != values->shape || columns.shape() != values->shape) {
    fail<ShapeError>(where, "from_coo: expected rows, columns and values of one shape, got {}, {} and {}",
                     to_string(rows.shape()), to_string(columns.shape()), to_string(values->shape));
  }
  const profile::Span span(profile::Kind::call, "from_coo", where);
  const int64_t count = rows.size();
  std::array operands{values, Access::formula(rows), Access::formula(columns)};
  share_device("from_coo", operands, where);
  const Type key = shape.size() <= UINT32_MAX ? Type::u32 : Type::u64;
  const ViewPtr keys = allocate(count, ir::bytes(key), device_of(*operands[0]), where);
  const auto body = [&](const Index& i) {
    const Int row = as_int(value_at(*operands[1], {i}, where));
    const Int column = as_int(value_at(*operands[2], {i}, where));
    element(keys, key, {i}, where).write(Term(row * param(shape[1]) + column).as(key));
    check(
        {(row >= constant(0)) & (row < param(shape[0])) & (column >= constant(0)) & (column < param(shape[1])), where},
        "from_coo: entry {} is at row {} and column {}, which is out of range for ({}, {})", i, row, column, shape[0],
        shape[1]);
  };
  launch(count, body, {.name = "from_coo"}, where);
  Queue::current(device_of(*keys)).synchronize(where);

  const std::vector<ViewPtr> sorted = sort_pairs(formula_of(keys, key), row_major_positions(count, where), 0, where);
  const FormulaPtr terms = converted(taken_at(reshape(operands[0], count, where), Array<int64_t>(sorted[1]), where),
                                     widened(values->type), where);
  Segments places = Segments::of_keys("from_coo", formula_of(sorted[0], key), terms, where);
  const ViewPtr distinct = places.find_runs(std::nullopt).arrays[0];
  require_matrix("from_coo", shape, distinct->shape.size(), index, where);
  return SparseMatrix{pattern_at(formula_of(distinct, key), shape, index, where)}.with_values(
      converted(formula_of(places.sums(terms), terms->type), values->type, where), where);
}

SparseMatrix SparseMatrix::from_dense(const FormulaPtr& dense, Type index, Location where) {
  require_matrix("from_dense", dense->shape, 0, index, where);
  const auto is_set = [&](std::span<const Term> x) { return x[0] != Term(zero(x[0].type(), where)); };
  const Selection kept = compact(mapped("from_dense", {dense}, is_set, where),
                                 {dense, row_major_positions(dense->shape, where)}, {"from_dense", where});
  require_matrix("from_dense", dense->shape, kept.arrays[0]->shape.size(), index, where);
  return {pattern_at(formula_of(kept.arrays[1], Type::i64), dense->shape, index, where), kept.arrays[0], dense->type};
}

const Shape& SparseMatrix::shape(Location where) const { return pattern_of(*this, where).shape; }
const ViewPtr& SparseMatrix::offsets(Location where) const { return pattern_of(*this, where).offsets; }
const ViewPtr& SparseMatrix::columns(Location where) const { return pattern_of(*this, where).columns; }

SparseMatrix SparseMatrix::with_values(const FormulaPtr& other, Location where) const {
  if (other->shape != columns(where)->shape) {
    fail<ShapeError>(where, "with_data: expected the shape {}, with a value for each entry, got {}",
                     to_string(columns(where)->shape), to_string(other->shape));
  }
  std::array operands{formula_of(pattern->columns, pattern->index), other};
  share_device("with_data", operands, where);
  return {pattern, as_array(operands[1], where), other->type};
}

SparseMatrix SparseMatrix::transposed(Location where) const {
  const SparsePattern::Transpose& transpose = pattern_of(*this, where).transpose(where);
  return {transpose.pattern, take_axis(formula_of(values, type), transpose.order, 0, where), type};
}

SparseMatrix SparseMatrix::moved_to(const Device& device, Location where) const {
  if (device_of(*offsets(where)) == device) return *this;
  return {std::make_shared<SparsePattern>(pattern->shape, pattern->index, transfer(pattern->offsets, device, where),
                                          transfer(pattern->columns, device, where), where),
          transfer(values, device, where), type};
}

ViewPtr SparseMatrix::dense(Location where) const {
  const SparsePattern& own = pattern_of(*this, where);
  const TrackedCall step({formula_of(values, type)}, where);
  const ViewPtr result = zeros_of(own.shape, ir::bytes(type), device_of(*values), where);
  const auto offset = [&](const Int& row) { return as_int(element(own.offsets, own.index, {row}, where)); };
  const auto body = [&](const Index& i) {
    for (const Int k : range(offset(i), offset(i + constant(1)))) {
      const Term place = element(result, type, {i, own.column(k, where)}, where);
      place.write(place + value_at(*step.inputs()[0], {k}, where));
    }
  };
  if (own.entries() > 0) launch(own.shape[0], body, {.name = "to_dense"}, where);
  return step.finish(result, type, [places = pattern, where](const FormulaPtr& gradient, size_t /*input*/) {
    return taken_at(reshape(gradient, places->shape.size(), where),
                    places->row_of_each(where) * param(places->shape[1]) + places->column_of_each(where), where);
  });
}

ViewPtr SparseMatrix::diagonal(Location where) const {
  const SparsePattern& own = pattern_of(*this, where);
  const Type wide = widened(type);
  const TrackedCall step({converted(formula_of(values, type), wide, where)}, where);
  const auto add = [&](const Term& sum, const Int& row, const Int& k, const Int& /*column*/) {
    if (own.entries() == 0) return sum;
    return choose(Term(own.column(k, where) == row), sum + value_at(*step.inputs()[0], {k}, where), sum);
  };
  const auto rule = [places = pattern, where](const FormulaPtr& gradient, size_t /*input*/) {
    const Expr<int64_t> rows = places->row_of_each(where);
    return masked(taken_at(gradient, rows, where), Access::formula(rows == places->column_of_each(where)), where);
  };
  const ViewPtr sums =
      step.finish(reshape(own.sums.run("diagonal", wide, 1, add, where), own.shape[0], where), wide, rule);
  return as_array(converted(sliced(formula_of(sums, wide), 0, 0, own.shape[1], where), type, where), where);
}

ViewPtr SparseMatrix::times(const FormulaPtr& x, bool from_left, Location where) const {
  const Shape& own = shape(where);
  const int rank = x->shape.rank();
  if (rank < 1 || rank > 2 || (from_left ? x->shape[-1] != own[0] : x->shape[0] != own[1])) {
    fail<ShapeError>(where,
                     "matmul: a sparse matrix of {} needs on its {} a vector of ({}), or a matrix with that many "
                     "{}, got {}",
                     to_string(own), from_left ? "left" : "right", own[from_left ? 0 : 1],
                     from_left ? "columns" : "rows", to_string(x->shape));
  }
  if (from_left) {
    const ViewPtr turned = transposed(where).times(rank == 2 ? detail::transposed(x, where) : x, false, where);
    return rank == 2 ? evaluate(formula_of(transpose(*turned), x->type), where) : turned;
  }
  const ViewPtr result = product(pattern, converted(formula_of(values, type), x->type, where),
                                 rank == 2 ? x : reshape(x, {own[1], 1}, where), false, where);
  return rank == 2 ? result : reshape(result, own[0], where);
}

}  // namespace isokern::detail
