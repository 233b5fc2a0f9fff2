// The entry point of matmul: NumPy's rules for shapes, the choice of a kernel, and the sum of its parts.
#include "core/support/fail.hpp"
#include "kernels/algorithms/products.hpp"
#include "kernels/algorithms/reduce.hpp"
#include "kernels/algorithms/tiled.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// With fewer terms, the kernel for tiles also suits a product with a vector.
constexpr int64_t min_vector_depth = 32;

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

/// Multiplies untracked matrices that have been broadcast.
ViewPtr multiply_matrices(const FormulaPtr& a, const FormulaPtr& b, const Shapes& shapes, bool skips_zeros,
                          std::optional<Tiling> required, Location where) {
  const Type type = a->type;
  const Shape shape(shapes.result, where);
  if (shape.size() == 0 || shapes.depth == 0) return zeros_of(shape, ir::bytes(type), device_of(*a), where);
  const int64_t batches = Shape(shapes.batch).size();
  const auto wide = [&](const FormulaPtr& x, int64_t height, int64_t width) {
    return reshape(converted(x, widened(type), where), {batches, height, width}, where);
  };
  const MatrixProduct product{wide(a, shapes.rows, shapes.depth),
                              transposed(wide(b, shapes.depth, shapes.columns), where), skips_zeros, where};
  const bool has_vector = std::min(shapes.rows, shapes.columns) == 1 && shapes.depth >= min_vector_depth;
  const auto [sums, type_of_sums] = LaunchList::run(device_of(*a), required, [&](LaunchList& launches) {
    return launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      const bool is_fitted = tiling == Tiling::fitted;
      PartialProducts parts = is_fitted && has_vector               ? multiply_vectors(list, product)
                              : is_fitted && suits_packing(product) ? multiply_packed(list, product, type)
                                                                    : multiply_tiles(list, product, type, tiling);
      parts.sums = add_pairwise(list, parts.sums, parts.type, tiling, where);
      return parts;
    });
  });
  const ViewPtr result = reshape(sums, shape, where);
  return type_of_sums == type ? result : compute(*converted(formula_of(result, type_of_sums), type, where), where);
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
    return step.finish(multiply_matrices(x[0], x[1], shapes, skips_zeros, tiling, where), x[0]->type,
                       product_rule(x[0], x[1], where));
  });
}

}  // namespace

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
