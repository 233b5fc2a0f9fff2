// The lazy functions of manipulation.hpp. Each is made of views where it can be, and else computes its coordinates.
#include <fmt/ranges.h>

#include <isokern/manipulation.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// Gives the coordinate in the source for one of the result, along an axis.
using CoordinateMap = Callback<Int(int axis, const Int& coordinate)>;

/// A formula of `shape` whose elements are those of `x` at other coordinates. Under grad it is a `take`.
FormulaPtr remapped(const char* operation, const FormulaPtr& x, const Shape& shape, CoordinateMap source,
                    Location where) {
  if (is_tracked(*x)) {
    const FormulaPtr positions = remapped(operation, row_major_positions(x->shape, where), shape, source, where);
    return formula_of(take_axis(reshape(x, x->shape.size(), where), Expr<int64_t>(positions), 0, where), x->type);
  }
  const FormulaPtr plain = cut_if_large(x, where);
  const auto element = [&](const Index& i) {
    return value_at(*plain, several(shape.rank(), [&](int axis) { return source(axis, i[axis]); }), where);
  };
  return generated(operation, shape, element, where);
}

int64_t checked_product(const char* operation, int64_t extent, int64_t count, Location where) {
  int64_t product = 0;
  if (count < 0) fail<ShapeError>(where, "{}: expected a count of 0 or more, got {}", operation, count);
  if (__builtin_mul_overflow(extent, count, &product))
    fail<ShapeError>(where, "{}: {} times an extent of {} is too large", operation, count, extent);
  return product;
}

/// The widths before and after each axis, and the padded shape.
struct Padding {
  Padding(const Shape& inner, const PadWidths& widths, Location where) : sides(widths.pairs) {
    if (sides.size() == 1) sides.assign(size_t(inner.rank()), widths.pairs[0]);
    if (std::ssize(sides) != inner.rank()) {
      fail<ShapeError>(where, "pad: expected one pair of widths, or {} for {}, got {}", inner.rank(), to_string(inner),
                       sides.size());
    }
    const auto padded = [&](int axis) {
      const auto [before, after] = sides[size_t(axis)];
      int64_t extent = 0;
      if (before < 0 || after < 0 || __builtin_add_overflow(inner[axis], before, &extent) ||
          __builtin_add_overflow(extent, after, &extent))
        fail<ShapeError>(where, "pad: expected widths of 0 or more that fit a shape, got {} and {}", before, after);
      return extent;
    };
    shape = {several(inner.rank(), padded), where};
  }

  [[nodiscard]] int64_t widest(int axis) const {
    return std::max(sides[size_t(axis)].first, sides[size_t(axis)].second);
  }
  [[nodiscard]] Int inside(int axis, const Int& coordinate) const {
    return coordinate - param(sides[size_t(axis)].first);
  }

  std::vector<std::pair<int64_t, int64_t>> sides;
  Shape shape;
};

/// `k` modulo `period`. With `is_near`, it lies within one period of that range, so no division is needed.
Int wrapped(const Int& k, int64_t period, bool is_near) {
  if (!is_near) return mod(k, param(period));
  return select(k < constant(0), k + param(period), select(k < param(period), k, k - param(period)));
}

}  // namespace

FormulaPtr rolled(const FormulaPtr& x, const Integers& shifts, const Integers& axes, Location where) {
  const size_t count = shifts.values.size() == 1 ? axes.values.size() : shifts.values.size();
  if (axes.values.size() != count && axes.values.size() != 1) {
    fail<ShapeError>(where, "roll: expected a shift for each of the axes ({}), got ({})", fmt::join(axes.values, ", "),
                     fmt::join(shifts.values, ", "));
  }
  std::vector<std::optional<int64_t>> totals(size_t(x->shape.rank()));
  for (size_t k = 0; k < count; ++k) {
    const int axis = resolve_axis("roll", axes.values[k % axes.values.size()], x->shape.rank(), where);
    const int64_t extent = std::max<int64_t>(x->shape[axis], 1);
    std::optional<int64_t>& total = totals[size_t(axis)];
    // A shift stays small either way, so that only a few elements wrap.
    total = (total.value_or(0) + shifts.values[k % shifts.values.size()] % extent) % extent;
  }
  if (x->shape.size() == 0) return x;
  const auto source = [&](int axis, const Int& k) {
    const std::optional<int64_t> shift = totals[size_t(axis)];
    return shift ? wrapped(k - param(*shift), x->shape[axis], true) : k;
  };
  return remapped("roll", x, x->shape, source, where);
}

FormulaPtr tiled(const FormulaPtr& x, const Integers& counts, Location where) {
  const int given = static_cast<int>(std::min<size_t>(counts.values.size(), max_rank + 1));
  const int rank = std::max(given, x->shape.rank());
  check_rank("tile", rank, where);
  const auto extent = [&](int axis) { return axis < rank - x->shape.rank() ? 1 : x->shape[axis - rank]; };
  const auto count = [&](int axis) { return axis < rank - given ? 1 : counts.values.end()[axis - rank]; };
  const Shape shape(several(rank, [&](int axis) { return checked_product("tile", extent(axis), count(axis), where); }),
                    where);
  const FormulaPtr part = reshape(x, several(rank, extent), where);
  if (shape.size() == 0) return reshape(sliced(reshape(x, x->shape.size(), where), 0, 0, 0, where), shape, where);
  const auto source = [&](int axis, const Int& k) { return count(axis) == 1 ? k : k % param(extent(axis)); };
  return remapped("tile", part, shape, source, where);
}

FormulaPtr repeat_each(const FormulaPtr& x, int64_t count, int64_t axis, Location where) {
  const int along = resolve_axis("repeat", axis, x->shape.rank(), where);
  const Shape shape = with_extent(x->shape, along, checked_product("repeat", x->shape[along], count, where), where);
  if (shape.size() == 0) return reshape(sliced(x, along, 0, 0, where), shape, where);
  const auto source = [&](int each, const Int& k) { return each == along ? k / param(count) : k; };
  return remapped("repeat", x, shape, source, where);
}

FormulaPtr pad_by_mode(const FormulaPtr& x, const PadWidths& widths, PadMode mode, Location where) {
  const Padding padding(x->shape, widths, where);
  for (int axis = 0; axis < x->shape.rank(); ++axis) {
    if (x->shape[axis] == 0 && padding.shape[axis] > 0)
      fail<ShapeError>(where, "pad: axis {} of {} is empty, so only a constant can extend it", axis,
                       to_string(x->shape));
  }
  if (x->shape.size() == 0) return reshape(x, padding.shape, where);
  const auto source = [&](int axis, const Int& coordinate) -> Int {
    const int64_t extent = x->shape[axis];
    if (padding.widest(axis) == 0) return coordinate;
    const Int k = padding.inside(axis, coordinate);
    const bool is_near = padding.widest(axis) < extent;
    if (mode == PadMode::edge || extent == 1) return clamp(k, constant(0), param(extent - 1));
    if (mode == PadMode::wrap) return wrapped(k, extent, is_near);
    const int repeats = mode == PadMode::symmetric ? 1 : 0;
    const int64_t period = 2 * (extent - 1 + repeats);
    const Int phase = is_near ? select(k < constant(0), constant(-repeats) - k, k) : mod(k, param(period));
    return select(phase < param(extent), phase, param(period - repeats) - phase);
  };
  return remapped("pad", x, padding.shape, source, where);
}

FormulaPtr pad_with(const FormulaPtr& x, const PadWidths& widths, const FormulaPtr& value, Location where) {
  const Padding padding(x->shape, widths, where);
  if (x->shape.size() == 0) return broadcast(moved_to(*as_constant(x)->device, value, where), padding.shape, where);
  const auto is_inside = [&](const Index& i) {
    Val<bool> all = constant(true);
    for (int axis = 0; axis < x->shape.rank(); ++axis) {
      if (padding.widest(axis) == 0) continue;
      const Int k = padding.inside(axis, i[axis]);
      all &= (k >= constant(0)) & (k < param(x->shape[axis]));
    }
    return Term(all).read();
  };
  const auto pick = [](std::span<const Term> operands) { return choose(operands[1], operands[0], operands[2]); };
  return mapped(
      "pad", {pad_by_mode(x, widths, PadMode::edge, where), generated("pad", padding.shape, is_inside, where), value},
      pick, where);
}

FormulaPtr triangle(const FormulaPtr& x, int64_t diagonal, bool is_lower, Location where) {
  const char* const operation = is_lower ? "tril" : "triu";
  require_matrices(operation, x->shape, where);
  const auto is_kept = [&](const Index& i) {
    return Term(is_lower ? i[1] - i[0] <= param(diagonal) : i[1] - i[0] >= param(diagonal));
  };
  return masked(x, generated(operation, {x->shape[-2], x->shape[-1]}, is_kept, where), where);
}

FormulaPtr differences(FormulaPtr x, int64_t order, int64_t axis, Location where) {
  const int along = resolve_axis("diff", axis, x->shape.rank(), where);
  if (order < 0) fail<ShapeError>(where, "diff: expected an order of 0 or more, got {}", order);
  if (order >= x->shape[along]) return sliced(x, along, 0, 0, where);
  const auto subtract = [](std::span<const Term> pair) {
    return pair[0].type() == Type::boolean ? pair[0] != pair[1] : pair[0] - pair[1];
  };
  for (int64_t done = 0; done < order; ++done) {
    // Each order doubles the formula.
    if (done > 0 && done % 3 == 0) x = evaluated(x, where);
    x = mapped("diff", {sliced(x, along, 1, x->shape[along], where), sliced(x, along, 0, -1, where)}, subtract, where);
  }
  return x;
}

}  // namespace isokern::detail
