// The entry point of matmul: NumPy's rules for shapes, the choice of a kernel, and the sum of its parts.
#include "core/runtime/variants/matrix_units.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/reduce.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"
#include "kernels/products/matmul_tiles.hpp"
#include "kernels/products/tiled.hpp"

namespace isokern::detail {
namespace {

/// The shapes of a matrix product, by NumPy's rules for vectors and for broadcasting batches.
struct Shapes {
  Shapes(const Shape& a, const Shape& b, Location where) {
    const auto refuse = [&](const char* reason) {
      fail<ShapeError>(where, "matmul: {} and {} do not multiply; {}", to_string(a), to_string(b), reason);
    };
    if (a.rank() == 0 || b.rank() == 0) refuse("each needs an axis, so use * for a scalar");
    depth = a[-1];
    if (depth != b[b.rank() > 1 ? -2 : 0]) refuse("the left one's last extent must equal the right one's rows");
    rows = a.rank() > 1 ? a[-2] : 1;
    columns = b.rank() > 1 ? b[-1] : 1;
    for (int back = std::max(a.rank(), b.rank()); back > 2; --back) {
      const int64_t x = back <= a.rank() ? a[-back] : 1;
      const int64_t y = back <= b.rank() ? b[-back] : 1;
      if (x != y && x != 1 && y != 1) refuse("their batch extents must be equal or 1");
      batch.push_back(x == 1 ? y : x);
    }
    result = batch;
    if (a.rank() > 1) result.push_back(rows);
    if (b.rank() > 1) result.push_back(columns);
  }

  /// Broadcasts an operand to matrices of `height` by `width`, one for each matrix of the result.
  [[nodiscard]] FormulaPtr matrices(const FormulaPtr& operand, int64_t height, int64_t width, Location where) const {
    // Each element is loaded many times, so all but a cheap expression is computed first.
    const FormulaPtr cheap = operand->cost <= 4 ? operand : evaluated(operand, where);
    std::vector<int64_t> extents = batch;
    extents.insert(extents.end(), {height, width});
    return broadcast(cheap->shape.rank() > 1 ? cheap : reshape(cheap, {height, width}, where), extents, where);
  }

  std::vector<int64_t> batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  std::vector<int64_t> result;
};

/// Whether a product is so small that sharing its loads would not pay.
bool suits_direct(const MatrixProduct& product) {
  const int64_t outputs = product.rows() * product.columns();
  if (is_gpu(device_of(*product.left))) return product.depth() <= 16 && outputs <= 64;
  const bool wastes_lanes =
      is_cpu_backend(device_of(*product.left)) && product.columns() >= 8 && product.columns() < 128;
  return (product.depth() <= 4 && !wastes_lanes) || (product.depth() <= 64 && outputs <= 4096 / product.depth());
}

/// Whether a product with a vector needs the kernels for those, which are made for matrices that come from memory.
bool suits_vectors(const MatrixProduct& product) {
  constexpr int64_t min_depth = 32;
  constexpr int64_t cached_bytes = 4 << 20;
  if (std::min(product.rows(), product.columns()) > 1 || product.depth() < min_depth) return false;
  const Formula& matrix = *(product.rows() == 1 ? product.right : product.left);
  if (matrix.shape[1] < 16 || runs_along_k(matrix)) return true;
  const Device device = device_of(matrix);
  if (is_cpu_backend(device)) return matrix.shape.size() * ir::bytes(matrix.type) > cached_bytes;
  // An item for each chain must keep enough bytes under way, or else whole groups load the terms of fewer.
  const int64_t chains = product.batches() * matrix.shape[1] * count_chains(product.depth());
  return !is_gpu(device) ||
         (ir::bytes(product.operand_type) >= 4 && chains >= 256 * tiling_limits(device).compute_units);
}

/// An item computes one element, straight from the operands.
PartialProducts multiply_directly(LaunchList& launches, const MatrixProduct& product) {
  const Shape shape{{product.batches(), product.where}, 1, product.rows(), product.columns()};
  const MemberArrays result =
      MemberArrays::on_device({&product.epilogue.type, 1}, shape, device_of(*product.left), product.where);
  const auto body = [&](const Index& i) {
    const Term sum = Term::of(product.type(), 0);
    const auto step = [&](const Int& k) {
      Members factors;
      read_element(*product.left, {i[0], i[2], k}, product.where, factors, true);
      read_element(*product.right, {i[0], i[3], k}, product.where, factors, true);
      sum.write(multiply_add(factors[0], factors[1], sum, product.skips_zeros));
    };
    if (product.depth() <= 8) {
      for (int64_t k = 0; k < product.depth(); ++k) step(constant(k));
    } else {
      for (const Int k : range(param(product.depth()))) step(k);
    }
    result.at({i})[0].write(product.epilogue(sum, i[0], i[2], i[3]));
  };
  launches.launch(shape, body, {.name = "matmul"}, product.where);
  return {result.views()[0], true};
}

PartialProducts add_product(LaunchList& launches, const MatrixProduct& product, Tiling tiling) {
  if (tiling == Tiling::fitted) {
    if (suits_rows(product)) return multiply_rows(launches, product);
    if (suits_direct(product)) return multiply_directly(launches, product);
    if (suits_vectors(product)) return multiply_vectors(launches, product);
    if (is_cpu_backend(device_of(*product.left))) return multiply_packed(launches, product);
  }
  return multiply_tiles(launches, TiledProduct::of(product), tiling);
}

/// Adds the launch that applies an epilogue to `sums`, which is (batch, 1, rows, columns).
ViewPtr add_epilogue(LaunchList& launches, const ViewPtr& sums, Type sum, const Epilogue& epilogue, Location where) {
  const MemberArrays result = MemberArrays::on_device({&epilogue.type, 1}, sums->shape, device_of(*sums), where);
  const auto body = [&](const Index& i) {
    result.at({i})[0].write(epilogue(element(sums, sum, {i}, where), i[0], i[2], i[3]));
  };
  launches.launch(sums->shape, body, {.name = "matmul_finish"}, where);
  return result.views()[0];
}

/// Multiplies operands that are laid out as in MatrixProduct, but not widened. The result is (batch, 1, rows, columns).
ViewPtr multiply_operands(const FormulaPtr& left, const FormulaPtr& right, bool skips_zeros, const Epilogue& epilogue,
                          std::optional<Tiling> required, Location where) {
  const Type type = left->type;
  const Type sum = widened(type);
  if (const ViewPtr sums = required || skips_zeros ? nullptr : multiply_by_panels(left, right, where)) {
    return LaunchList::run(device_of(*left), required,
                           [&](LaunchList& launches) { return add_epilogue(launches, sums, sum, epilogue, where); });
  }
  // After the vendor's library, an epilogue takes a pass of its own.
  const bool may_use_blas = !required && !skips_zeros && (!epilogue.apply || left->shape[2] >= chain_length);
  const ViewPtr by_blas =
      may_use_blas ? multiply_by_blas(left, right, epilogue.apply ? sum : epilogue.type, where) : nullptr;
  const MatrixProduct product{
      converted(left, sum, where), converted(right, sum, where), type, skips_zeros, epilogue, where};
  return LaunchList::run(device_of(*left), required, [&](LaunchList& launches) {
    return launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      const PartialProducts parts =
          by_blas == nullptr ? add_product(list, product, tiling) : PartialProducts{by_blas, !epilogue.apply};
      return finish_product(list, parts, sum, epilogue, tiling, where);
    });
  });
}

bool is_aligned(const Formula& operand) {
  return TiledOperand::of(operand, operand.type, operand.where).vector_width * ir::bytes(operand.type) ==
         ir::wide_bytes;
}

/// Whether a product of narrow types on a matrix unit is worth copying to lines that are aligned to 16 bytes.
bool suits_padding(const Formula& left, const Formula& right) {
  const int size = ir::bytes(left.type);
  const int64_t columns = right.shape[1];
  const double steps = double(left.shape.size()) * double(columns);
  return size <= 2 && std::min(left.shape[1], columns) >= 256 && steps >= 0x1p29 &&
         !(is_aligned(left) && is_aligned(right) && columns * size % ir::wide_bytes == 0) &&
         !deals_with_bundles(device_of(left)) && has_matrix_unit(*left.device, left.type, current_math());
}

/// An operand whose extents are rounded up to whole vectors by zeros, and whose lines are aligned.
FormulaPtr padded(const FormulaPtr& operand, Location where) {
  const int width = ir::wide_bytes / ir::bytes(operand->type);
  if (is_aligned(*operand) && operand->shape[1] % width == 0 && operand->shape[2] % width == 0) return operand;
  const bool along_k = runs_along_k(*operand);
  const FormulaPtr source = along_k ? operand : transposed(operand, where);
  const Shape& given = source->shape;
  const Shape shape{given[0], divide_up(given[1], width) * width, divide_up(given[2], width) * width};
  const MemberArrays copy = MemberArrays::on_device({&source->type, 1}, shape, device_of(*source), where);
  const auto body = [&](const Index& i) {
    Members value;
    read_element(*source, {i[0], min(i[1], param(given[1] - 1)), min(i[2], param(given[2] - 1))}, where, value, true);
    copy.at({i})[0].write(choose(Term((i[1] < param(given[1])) & (i[2] < param(given[2]))), value[0], 0));
  };
  launch(shape, body, {.name = "matmul_pad"}, where);
  return along_k ? copy.formulas()[0] : transposed(copy.formulas()[0], where);
}

/// Multiplies untracked matrices that have been broadcast.
ViewPtr multiply_matrices(const FormulaPtr& a, const FormulaPtr& b, const Shapes& shapes, bool skips_zeros,
                          const Epilogue& epilogue, std::optional<Tiling> required, Location where) {
  const Shape shape(shapes.result, where);
  if (shape.size() == 0 || shapes.depth == 0) return zeros_of(shape, ir::bytes(a->type), device_of(*a), where);
  const int64_t batches = Shape(shapes.batch).size();
  const FormulaPtr left = reshape(a, {batches, shapes.rows, shapes.depth}, where);
  const FormulaPtr right = transposed(reshape(b, {batches, shapes.depth, shapes.columns}, where), where);
  if (required || skips_zeros || !suits_padding(*left, *right))
    return reshape(multiply_operands(left, right, skips_zeros, epilogue, required, where), shape, where);

  const Type type = epilogue.apply ? widened(a->type) : a->type;
  const ViewPtr all = multiply_operands(padded(left, where), padded(right, where), false, {type}, required, where);
  ViewPtr sums =
      as_array(sliced(sliced(formula_of(all, type), 2, 0, shapes.rows, where), 3, 0, shapes.columns, where), where);
  if (epilogue.apply || !sums->contiguous()) {
    sums = LaunchList::run(device_of(*a), required,
                           [&](LaunchList& launches) { return add_epilogue(launches, sums, type, epilogue, where); });
  }
  return reshape(sums, shape, where);
}

ViewPtr product(const std::array<FormulaPtr, 2>& given, bool skips_zeros, std::optional<Tiling> tiling,
                Location where) {
  ArrayCall call("matmul", where, skips_zeros ? 1 : 0);
  for (const FormulaPtr& operand : given) call.add(*operand);
  if (tiling) call.give_up();
  return call.make([&] {
    std::array operands = given;
    share_device("matmul", operands, where);
    const Shapes shapes(operands[0]->shape, operands[1]->shape, where);
    const TrackedCall step({shapes.matrices(operands[0], shapes.rows, shapes.depth, where),
                            shapes.matrices(operands[1], shapes.depth, shapes.columns, where)},
                           where);
    const std::vector<FormulaPtr>& x = step.inputs();
    return step.finish(multiply_matrices(x[0], x[1], shapes, skips_zeros, {x[0]->type}, tiling, where), x[0]->type,
                       product_rule(x[0], x[1], where));
  });
}

}  // namespace

ViewPtr finish_product(LaunchList& launches, const PartialProducts& parts, Type sum, const Epilogue& epilogue,
                       Tiling tiling, Location where) {
  if (parts.is_finished) return parts.sums;
  const Shape& given = parts.sums->shape;
  const Shape shape{given[0], 1, given[2], given[3]};
  const ViewPtr lines = reshape(parts.sums, {given[0], given[1], given[2] * given[3]}, where);
  ViewPtr sums = reshape(add_pairwise(launches, lines, sum, tiling, where), shape, where);
  return !epilogue.apply && epilogue.type == sum ? sums : add_epilogue(launches, sums, sum, epilogue, where);
}

ViewPtr multiply_and_finish(const FormulaPtr& left, const FormulaPtr& right, const Epilogue& epilogue, Location where) {
  std::array operands{left, right};
  share_device("matmul", operands, where);
  const Shapes shapes(left->shape, right->shape, where);
  const TrackedCall step({shapes.matrices(operands[0], shapes.rows, shapes.depth, where),
                          shapes.matrices(operands[1], shapes.depth, shapes.columns, where)},
                         where);
  return multiply_matrices(step.inputs()[0], step.inputs()[1], shapes, false, epilogue, std::nullopt, where);
}

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where) {
  return multiply(left, right, where, std::nullopt);
}

ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where, std::optional<Tiling> tiling) {
  return product({left, right}, false, tiling, where);
}

ViewPtr multiply_gradient(const FormulaPtr& gradient, const FormulaPtr& right, Location where) {
  return product({gradient, right}, true, std::nullopt, where);
}

}  // namespace isokern::detail
