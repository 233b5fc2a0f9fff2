// Rearranging arrays, as the Array API standard does. A function that can gives a view of an Array; the others give a
// lazy Expr.
#pragma once

#include <isokern/gather.hpp>

namespace isokern {

/// @addtogroup api_manipulation
/// @{

/// What pad() puts beside the values `1 2 3`.
enum class PadMode : uint8_t {
  edge,       ///< `1 1 | 1 2 3 | 3 3`
  reflect,    ///< `3 2 | 1 2 3 | 2 1`
  symmetric,  ///< `2 1 | 1 2 3 | 3 2`
  wrap        ///< `2 3 | 1 2 3 | 1 2`
};

/// @}

namespace detail {

/// One integer, or a list of them.
struct OneOrMore : Integers {
  template <Integer I>
  OneOrMore(I one) : Integers{one} {}
  OneOrMore(std::initializer_list<Located> list) : Integers(list) {}
  template <Integer I>
  OneOrMore(const std::vector<I>& list) : Integers(list) {}
};

/// How many elements pad() adds before and after: one number for all, or a pair for all axes or for each.
struct PadWidths {
  template <Integer I>
  PadWidths(I all) : PadWidths(all, all) {}
  template <Integer I, Integer J>
  PadWidths(I before, J after) : pairs{{static_cast<int64_t>(before), static_cast<int64_t>(after)}} {}
  template <class Pair = std::pair<Located, Located>>
  requires(!Integer<Pair>) PadWidths(std::initializer_list<Pair> each) {
    for (const auto& [before, after] : each) pairs.emplace_back(Located(before).value, Located(after).value);
  }
  PadWidths(std::vector<std::pair<int64_t, int64_t>> each) : pairs(std::move(each)) {}

  std::vector<std::pair<int64_t, int64_t>> pairs;
};

/// The axes in [0, rank), in the order given. Throws ShapeError for one that is out of range or repeated.
ISOKERN_API std::vector<int64_t> resolve_axes(const char* operation, const Integers& axes, int rank, Location where);
/// With no axes, it drops all of extent 1.
ISOKERN_API Shape squeezed(const Shape& shape, const Integers* axes, Location where);
ISOKERN_API Shape expanded(const char* operation, const Shape& shape, const Integers& axes, Location where);
/// The argument of permute() that does what moveaxis() does.
ISOKERN_API std::vector<int64_t> moved_axes(const char* operation, int rank, const Integers& from, const Integers& to,
                                            Location where);
ISOKERN_API Shape common_shape(std::span<const Shape> shapes, Location where);
ISOKERN_API void require_stackable(const Shape& first, const Shape& other, Location where);
ISOKERN_API void require_matrices(const char* operation, const Shape& shape, Location where);

ISOKERN_API FormulaPtr rolled(const FormulaPtr& x, const Integers& shifts, const Integers& axes, Location where);
ISOKERN_API FormulaPtr tiled(const FormulaPtr& x, const Integers& counts, Location where);
ISOKERN_API FormulaPtr repeat_each(const FormulaPtr& x, int64_t count, int64_t axis, Location where);
ISOKERN_API FormulaPtr pad_by_mode(const FormulaPtr& x, const PadWidths& widths, PadMode mode, Location where);
/// `value` has rank 0.
ISOKERN_API FormulaPtr pad_with(const FormulaPtr& x, const PadWidths& widths, const FormulaPtr& value, Location where);
ISOKERN_API FormulaPtr triangle(const FormulaPtr& x, int64_t diagonal, bool is_lower, Location where);
ISOKERN_API FormulaPtr differences(FormulaPtr x, int64_t order, int64_t axis, Location where);

/// The formula of `x`, for an Expr that the application may keep.
template <ArrayLike X>
FormulaPtr kept_formula(const X& x, Location where) {
  return Access::formula(Expr<ElementOf<X>>(x, where));
}

}  // namespace detail

/// @addtogroup api_manipulation
/// @{

/// A view without the axes of extent 1.
template <detail::Takes X>
X squeeze(const X& x, Location where = Location::here()) {
  return x.reshape(detail::squeezed(x.shape(), nullptr, where), where);
}

/// A view without `axes`, which are one or a list. Throws ShapeError unless each has the extent 1.
template <detail::Takes X>
X squeeze(const X& x, const detail::OneOrMore& axes, Location where = Location::here()) {
  return x.reshape(detail::squeezed(x.shape(), &axes, where), where);
}

/// A view with new axes of extent 1, at the positions `axes` of the result.
template <detail::Takes X>
X expand_dims(const X& x, const detail::OneOrMore& axes = 0, Location where = Location::here()) {
  return x.reshape(detail::expanded("expand_dims", x.shape(), axes, where), where);
}

/// A view in which the axes `from` have the positions `to`, and the others keep their order. Each is one axis or a
/// list.
template <detail::Takes X>
X moveaxis(const X& x, const detail::OneOrMore& from, const detail::OneOrMore& to, Location where = Location::here()) {
  return x.permute(detail::moved_axes("moveaxis", x.rank(), from, to, where), where);
}

/// A view with the last two axes exchanged. Throws ShapeError for a rank below 2.
template <detail::Takes X>
X matrix_transpose(const X& x, Location where = Location::here()) {
  detail::require_matrices("matrix_transpose", x.shape(), where);
  return moveaxis(x, -1, -2, where);
}

/// A view with the elements reversed along `axes`, which are one or a list.
template <detail::Takes X>
X flip(X x, const detail::OneOrMore& axes, Location where = Location::here()) {
  for (const int64_t axis : detail::resolve_axes("flip", axes, x.rank(), where)) x = x.flip(axis, where);
  return x;
}

/// A view with the elements reversed along all axes.
template <detail::Takes X>
X flip(X x, Location where = Location::here()) {
  for (int axis = 0; axis < x.rank(); ++axis) x = x.flip(axis, where);
  return x;
}

/// A `std::vector` with a view of each slice along `axis`.
template <detail::Takes X>
std::vector<X> unstack(const X& x, int64_t axis = 0, Location where = Location::here()) {
  const int along = detail::resolve_axis("unstack", axis, x.rank(), where);
  std::vector<X> slices;
  slices.reserve(static_cast<size_t>(x.shape()[along]));
  for (int64_t k = 0; k < x.shape()[along]; ++k) slices.push_back(x.at(along, k, where));
  return slices;
}

/// A new array with `parts`, which are Arrays or Exprs, along the new axis `axis`. Throws ShapeError if there are none,
/// or their shapes differ.
template <detail::Takes X>
auto stack(const std::vector<X>& parts, int64_t axis = 0, Location where = Location::here()) {
  std::vector<X> slices;
  for (const X& part : parts) {
    detail::require_stackable(parts[0].shape(), part.shape(), where);
    slices.push_back(part.reshape(detail::expanded("stack", part.shape(), {axis}, where), where));
  }
  return concatenate(slices, axis, where);
}

/// Stacks a list of Arrays, or one of Exprs: `stack({a, b})`.
template <detail::Takes X>
auto stack(std::initializer_list<X> parts, int64_t axis = 0, Location where = Location::here()) {
  return stack(std::vector<X>(parts), axis, where);
}

/// Stacks a mixed list of Arrays and Exprs: `stack<float>({a, b * 2})`.
template <Element T>
Array<T> stack(std::initializer_list<Expr<std::type_identity_t<T>>> parts, int64_t axis = 0,
               Location where = Location::here()) {
  return stack(std::vector<Expr<T>>(parts), axis, where);
}

/// The shape that `shapes` broadcast to. Throws ShapeError if there is none.
inline Shape broadcast_shapes(const std::vector<Shape>& shapes, Location where = Location::here()) {
  return detail::common_shape(shapes, where);
}

/// A `std::tuple` with a read-only view of each Array or Expr, in the shape that all broadcast to.
template <detail::Takes... X>
std::tuple<X...> broadcast_arrays(const X&... arrays) {
  const Shape shape = broadcast_shapes({arrays.shape()...});
  return {arrays.broadcast_to(shape)...};
}

/// A lazy Expr with the elements moved `shifts` places further along `axes`; those that leave come back at the start.
/// Each is one number or a list. Throws ShapeError if two lists differ in length.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> roll(const X& x, const detail::OneOrMore& shifts, const detail::OneOrMore& axes,
             Location where = Location::here()) {
  return Expr<T>(detail::rolled(detail::kept_formula(x, where), shifts, axes, where));
}

/// A lazy Expr with the elements moved `shift` places further in row-major order.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> roll(const X& x, int64_t shift, Location where = Location::here()) {
  return roll(Expr<T>(x, where).reshape(x.size()), shift, 0, where).reshape(x.shape());
}

/// A lazy Expr of all of `x`, `counts[k]` times along axis `k`. The shorter of `counts` and the shape gets ones in
/// front. Throws ShapeError for a negative count.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> tile(const X& x, const detail::OneOrMore& counts, Location where = Location::here()) {
  return Expr<T>(detail::tiled(detail::kept_formula(x, where), counts, where));
}

/// A lazy Expr in which each slice along `axis` stands `count` times. Throws ShapeError for a negative count.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> repeat(const X& x, int64_t count, int64_t axis, Location where = Location::here()) {
  return Expr<T>(detail::repeat_each(detail::kept_formula(x, where), count, axis, where));
}

/// A lazy Expr of rank 1 in which each element, in row-major order, stands `count` times.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> repeat(const X& x, int64_t count, Location where = Location::here()) {
  return repeat(Expr<T>(x, where).reshape(x.size()), count, 0, where);
}

/// A lazy Expr of `x` with `value` around it. `widths` is one number, or `{before, after}` for all axes, or such a pair
/// for each, as in `{{1, 1}, {0, 2}}`. Throws ShapeError for a negative width.
template <detail::ArrayLike X, class T = detail::ElementOf<X>, detail::Host Value = T>
Expr<T> pad(const X& x, const detail::PadWidths& widths, Value value = {}, Location where = Location::here()) {
  return Expr<T>(
      detail::pad_with(detail::kept_formula(x, where), widths, detail::formula_as<T>("pad", value, where), where));
}

/// As `pad(x, widths)`, with elements of `x` around it. Throws ShapeError if an empty axis is to be extended.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> pad(const X& x, const detail::PadWidths& widths, PadMode mode, Location where = Location::here()) {
  return Expr<T>(detail::pad_by_mode(detail::kept_formula(x, where), widths, mode, where));
}

/// A lazy Expr of the matrices in the last two axes, with zeros above `diagonal`. Diagonal 0 is the main one, and
/// positive ones lie above it. Throws ShapeError for a rank below 2.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> tril(const X& x, int64_t diagonal = 0, Location where = Location::here()) {
  return Expr<T>(detail::triangle(detail::kept_formula(x, where), diagonal, true, where));
}

/// As tril(), with zeros below `diagonal`.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> triu(const X& x, int64_t diagonal = 0, Location where = Location::here()) {
  return Expr<T>(detail::triangle(detail::kept_formula(x, where), diagonal, false, where));
}

/// A lazy Expr of each element minus the one before it along `axis`, taken `order` times. For bools it tells whether
/// they differ. Throws ShapeError for a negative order.
template <detail::ArrayLike X, class T = detail::ElementOf<X>>
Expr<T> diff(const X& x, int64_t order = 1, int64_t axis = -1, Location where = Location::here()) {
  return Expr<T>(detail::differences(detail::kept_formula(x, where), order, axis, where));
}

/// @}

}  // namespace isokern
