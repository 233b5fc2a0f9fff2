// Reductions over any axes, and the products `dot` and `matmul`. A reduction takes an Array or an Expr, with which it
// is fused. The order of operations depends only on how many values give one result; docs/algorithms.md has it.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

template <class T, class Function>
Array<T> reduce_values(const Expr<T>& input, const Reduction& reduction, Function&& combine) {
  reduction.require_values();
  return Array<T>(reduce_axes(Access::formula(input), reduction, {on_handles<T>(combine), op_of<Function>}));
}

/// Reduces `input`, or if there are no values to combine, fills the result with `of_nothing`.
template <class T, class Function, class Empty>
Array<T> reduce_or(const Expr<T>& input, const Reduction& reduction, Function&& combine, const Empty& of_nothing) {
  if (reduction.count > 0) return reduce_values(input, reduction, combine);
  as_constant(Access::formula(input));  // grad counts an argument as used even if none of its elements is
  Array<T> result = empty<T>(reduction.result, {input.device(), reduction.where});
  result.assign(of_nothing, reduction.where);
  return result;
}

template <ArrayLike X, class T = SumOf<ElementOf<X>>>
Array<T> total(const X& x, const Reduction& reduction) {
  return reduce_or(cast<T>(x, reduction.where), reduction, Sum{}, constant(0));
}

/// The type in which T is averaged.
template <class T>
using MeanOf = std::conditional_t<Floating<T>, SumOf<T>, double>;

template <ArrayLike X, class T = MeanOf<ElementOf<X>>>
Expr<T> average(const X& x, const Reduction& reduction) {
  return total(cast<T>(x, reduction.where), reduction) / static_cast<PartOf<T>>(reduction.count);
}

template <class T>
auto variance(const Expr<T>& x, const Reduction& reduction) {
  const Location where = reduction.where;
  const auto mean = average(x, reduction).reshape(reduction.kept, where);
  return average(abs2(cast<MeanOf<T>>(x, where) - mean, where), reduction);
}

template <class Extreme, class T>
Array<int64_t> place_of_extreme(const Expr<T>& x, const Reduction& reduction) {
  const auto candidate = [](const Val<T>& value, const Val<T>& best, const Int& place) {
    Val<bool> found = value == best;
    if constexpr (Real<T>) found = (found && signbit(value) == signbit(best)) || isnan(value);
    return select(found, place, constant(INT64_MAX));
  };
  const Array<T> best = reduce_values(x, reduction, Extreme{}).reshape(reduction.kept);
  return reduce_values(map(candidate, x, best, positions_in(reduction)), reduction, Min{});
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

// clang-format off
#define ISOKERN_REDUCTION(name, ...)                                                                       \
  template <detail::ArrayLike X>                                                                           \
  auto name(const X& values, const detail::Axes& axes = KeepDims::no, KeepDims keep = KeepDims::no,        \
            Location where = Location::here()) {                                                           \
    using T = detail::ElementOf<X>;                                                                        \
    const Expr<T> x = detail::borrowed(values, where);                                                     \
    const detail::Reduction over(#name, x.shape(), axes, keep, where);                                     \
    return __VA_ARGS__;                                                                                    \
  }

/// A new array with the sums of an Array or Expr over `axes`, by default all. Bools and integers are summed as 64 bits,
/// and 16-bit floats as `float`. The sum of no values is 0. The rounding error grows with the logarithm of the count.
ISOKERN_REDUCTION(sum, detail::total(x, over))
/// A new array with the products of an Array or Expr over `axes`, by default all. Bools and integers are multiplied as
/// 64 bits, and 16-bit floats as `float`. The product of no values is 1.
ISOKERN_REDUCTION(prod, detail::reduce_or(cast<detail::SumOf<T>>(x, where), over, Product{}, constant(1)))

/// A new array with the least values of an Array or Expr over `axes`, by default all. A result is NaN if any value is,
/// and -0 is below +0. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(amin, detail::reduce_values(x, over, Min{}))
/// A new array with the greatest values of an Array or Expr over `axes`, by default all. A result is NaN if any value
/// is, and +0 is above -0. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(amax, detail::reduce_values(x, over, Max{}))

/// A new `int64_t` array with the row-major position, among `axes`, of the first NaN or else the first least value. It
/// reads the input twice. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(argmin, detail::place_of_extreme<Min>(x, over))
/// A new `int64_t` array with the row-major position, among `axes`, of the first NaN or else the first greatest value.
/// It reads the input twice. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(argmax, detail::place_of_extreme<Max>(x, over))

/// A new `bool` array that tells whether some value over `axes`, by default all, is not 0. No values give false.
ISOKERN_REDUCTION(any, detail::reduce_or(cast<bool>(x, where), over, Max{}, false))
/// A new `bool` array that tells whether every value over `axes`, by default all, is not 0. No values give true.
ISOKERN_REDUCTION(all, detail::reduce_or(cast<bool>(x, where), over, Min{}, true))

/// A new array with the means of an Array or Expr over `axes`, by default all. Bools and integers are computed as
/// `double`, and 16-bit floats as `float`. The mean of no values is NaN.
ISOKERN_REDUCTION(mean, detail::average(x, over).eval(where))
/// A new array with the variances of an Array or Expr over `axes`, by default all. It divides by the count. Bools and
/// integers are computed as `double`, and 16-bit floats as `float`. The variance of no values is NaN.
ISOKERN_REDUCTION(var, detail::variance(x, over).eval(where))
/// A new array with the Euclidean norms of an Array or Expr over `axes`, by default all, in the type of var(). The
/// squares are not scaled, so they can overflow. The norm of no values is 0.
ISOKERN_REDUCTION(norm, sqrt(detail::total(abs2(cast<detail::MeanOf<T>>(x, where), where), over), where).eval(where))

#undef ISOKERN_REDUCTION

// clang-format on

/// A new array with `combine(initial, all values combined)` over `axes`, by default all, in the values' own type. No
/// values give `initial`. `combine` is Sum, Product, Min, Max or a lambda of two Vals, which must be associative, but
/// need not be commutative.
template <detail::ArrayLike X, class Combine, class T = detail::ElementOf<X>, detail::Implicit<T> Initial>
Array<T> reduce(const X& values, const Initial& initial, Combine&& combine, const detail::Axes& axes = KeepDims::no,
                KeepDims keep = KeepDims::no, Location where = Location::here()) {
  const Expr<T> x = detail::borrowed(values, where);
  const detail::Reduction over("reduce", x.shape(), axes, keep, where);
  const Array<T> all = detail::reduce_or(x, over, combine, initial);
  const auto started = [&](const Val<T>& rest) -> Val<T> { return combine(Val<T>(initial), rest); };
  return over.count > 0 ? map(started, all).eval(where) : all;
}

namespace detail {
/// Throws ShapeError unless `a` equals `b`.
ISOKERN_API void require_equal_shapes(const char* operation, const Shape& a, const Shape& b, Location where);
}  // namespace detail

/// A new array of rank 0 with the sum of the products of two Arrays or Exprs, in the type of sum(). Neither is
/// conjugated. Throws ShapeError if their shapes differ.
template <detail::ArrayLike A, detail::ArrayLike B>
auto dot(const A& a, const B& b, Location where = Location::here()) {
  using Common = detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>;
  static_assert(Element<Common>, "isokern: dot needs numbers of one type; use ik::cast<T>");
  const auto left = cast<detail::SumOf<Common>>(detail::borrowed(a, where), where);
  const auto right = cast<detail::SumOf<Common>>(detail::borrowed(b, where), where);
  detail::require_equal_shapes("dot", left.shape(), right.shape(), where);
  const auto products = detail::lift("dot", where, Product{}, left, right);
  return sum(products, KeepDims::no, KeepDims::no, where);
}

/// Runs `body(Index)` once for each element of `shape`, as launch() does, and combines what it returns into an array of
/// rank 0. `body` may write arrays. `combine` and the order of operations are as for reduce(), but Sum and Product
/// widen as sum() does. An empty shape gives 0 or 1 for those two, and throws ShapeError for any other combiner.
template <class Body, class Combine>
auto launch_reduce(const Shape& shape, Body&& body, Combine&& combine, const LaunchOptions& options = {},
                   Location where = Location::here()) {
  using Kind = std::remove_cvref_t<Combine>;
  const auto values = detail::of_index("launch_reduce", shape, body, true, where);
  detail::Reduction over("launch_reduce", shape, KeepDims::no, KeepDims::no, where);
  over.options = options;
  detail::prove_function(*detail::Access::formula(values), options);
  if constexpr (std::is_same_v<Kind, Sum> || std::is_same_v<Kind, Product>) {
    using T = detail::SumOf<typename decltype(values)::value_type>;
    return detail::reduce_or(cast<T>(values, where), over, combine, constant(std::is_same_v<Kind, Sum> ? 0 : 1));
  } else {
    return detail::reduce_values(values, over, combine);
  }
}

/// A new array with the matrix product of two Arrays or Exprs over the last two axes, by NumPy's rules for batches and
/// vectors. Each element is one chain of `fma` from +0 in ascending k. 16-bit floats run it in `float`, and round once
/// at the end; integers wrap. Throws ShapeError if the shapes do not multiply.
template <detail::ArrayLike A, detail::ArrayLike B,
          class T = detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>>
auto matmul(const A& a, const B& b, Location where = Location::here()) {
  static_assert(detail::Algebraic<T>, "isokern: matmul needs numbers of one type; use ik::cast<T>");
  return Array<T>(detail::multiply(detail::formula_in(cast<T>(detail::borrowed(a, where), where), where),
                                   detail::formula_in(cast<T>(detail::borrowed(b, where), where), where), where));
}

/// @}

}  // namespace isokern
