// Reductions over any axes, and the products `dot` and `matmul`. A reduction takes an Array or an Expr, with which it
// is fused. The order of operations depends only on how many values give one result; docs/algorithms.md has it.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

/// Reduces the formula of a Val or a tuple of them, to an Array or a tuple of them.
template <class Vals, class Function>
auto reduce_values(const FormulaPtr& input, const Reduction& reduction, Function&& combine) {
  reduction.require_values();
  return arrays_of<Vals>(reduce_axes(input, reduction, OnHandles<Vals, std::remove_reference_t<Function>>{combine}),
                         reduction.where);
}

/// Reduces `input`, or if there are no values to combine, fills the result with what `of_nothing()` records.
template <class Vals, class Function, class Empty>
auto reduce_or(const FormulaPtr& input, const Reduction& reduction, Function&& combine, const Empty& of_nothing) {
  if (reduction.count > 0) return reduce_values<Vals>(input, reduction, combine);
  as_constant(input);  // grad counts an argument as used even if none of its elements is
  return make_like<Vals>([&](auto k) {
    using T = StoredOf<MemberAt<k, Vals>>;
    auto result = empty<T>(reduction.result, {device_of(*input), reduction.where});
    const auto value = [&](const Index& /*i*/) {
      const Vals all = of_nothing();
      return member_at<decltype(k)::value>(all);
    };
    if constexpr (Element<T>) {
      result.assign(generate({}, value, reduction.where), reduction.where);
    } else {
      launch(
          result.shape(), [&](const Index& i) { result[i] = value(i); }, reduction.options, reduction.where);
    }
    return result;
  });
}

/// Reduces with one of the library's combiners, whose identity is the result of no values.
template <class T, class Function>
Array<T> reduce_all(const Expr<T>& x, const Reduction& reduction, Function combine) {
  return reduce_or<Val<T>>(Access::formula(x), reduction, combine, [] { return Function::template identity<T>(); });
}

template <class T, class Function>
Array<T> extreme_of(const Expr<T>& x, const Reduction& reduction, Function combine) {
  return reduce_values<Val<T>>(Access::formula(x), reduction, combine);
}

/// The type in which T is averaged.
template <class T>
using MeanOf = std::conditional_t<Floating<T>, SumOf<T>, double>;

/// A mean, a variance or a standard deviation. Integers are passed as they are, since a double may not hold them.
template <class Result, class T>
Array<Result> moment_of(Statistic statistic, const Expr<T>& x, const Reduction& reduction, Ddof correction = {}) {
  using Input = std::conditional_t<Half<T>, float, T>;
  return Array<Result>(
      statistic_of(statistic, Access::formula(cast<Input>(x, reduction.where)), reduction, correction.value));
}

template <class T, class Wide = SumOf<T>>
Array<Wide> product_of(const Expr<T>& x, const Reduction& reduction) {
  const Expr<Wide> factors = cast<Wide>(x, reduction.where);
  if (!Floating<T> || reduction.count == 0) return reduce_all(factors, reduction, Product{});
  return Array<Wide>(statistic_of(Statistic::prod, Access::formula(factors), reduction));
}

template <class T>
Array<int64_t> place_of_extreme(Statistic statistic, const Expr<T>& x, const Reduction& reduction) {
  static_assert(!Complex<T>, "isokern: complex numbers have no order; take abs or real first");
  reduction.require_values();
  return Array<int64_t>(statistic_of(statistic, Access::formula(x), reduction));
}

/// Whether launch_reduce widens a member that has this combiner, and has a result for no values.
template <class Combine>
concept Accumulates = op_of<Combine>
== Op::add || op_of<Combine> == Op::mul;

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
ISOKERN_REDUCTION(sum, detail::reduce_all(cast<detail::SumOf<T>>(x, where), over, Sum{}))
/// A new array with the products of an Array or Expr over `axes`, by default all. Bools and integers are multiplied as
/// 64 bits, and 16-bit floats as `float`. The product of no values is 1. No partial product of floats
/// overflows or underflows.
ISOKERN_REDUCTION(prod, detail::product_of(x, over))

/// A new array with the least values of an Array or Expr over `axes`, by default all. A result is NaN if any value is,
/// and -0 is below +0. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(amin, detail::extreme_of(x, over, Min{}))
/// A new array with the greatest values of an Array or Expr over `axes`, by default all. A result is NaN if any value
/// is, and +0 is above -0. Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(amax, detail::extreme_of(x, over, Max{}))

/// A new `int64_t` array with the row-major position, among `axes`, of the first NaN or else the first least value.
/// Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(argmin, detail::place_of_extreme(detail::Statistic::argmin, x, over))
/// A new `int64_t` array with the row-major position, among `axes`, of the first NaN or else the first greatest value.
/// Throws ShapeError if a result has no values.
ISOKERN_REDUCTION(argmax, detail::place_of_extreme(detail::Statistic::argmax, x, over))

/// A new `bool` array that tells whether some value over `axes`, by default all, is not 0. No values give false.
ISOKERN_REDUCTION(any, detail::reduce_all(cast<bool>(x, where), over, Max{}))
/// A new `bool` array that tells whether every value over `axes`, by default all, is not 0. No values give true.
ISOKERN_REDUCTION(all, detail::reduce_all(cast<bool>(x, where), over, Min{}))

/// A new `int64_t` array that tells how many values over `axes`, by default all, are not 0.
ISOKERN_REDUCTION(count_nonzero, detail::reduce_all(cast<int64_t>(cast<bool>(x, where), where), over, Sum{}))

/// A new array with the means of an Array or Expr over `axes`, by default all. Bools and integers are computed as
/// `double`, and 16-bit floats as `float`. The sum has twice that precision, and cannot overflow. The mean of no values
/// is NaN.
ISOKERN_REDUCTION(mean, detail::moment_of<detail::MeanOf<T>>(detail::Statistic::mean, x, over))
/// A new array with the Euclidean norms of an Array or Expr over `axes`, by default all, in the type of var(). Nothing
/// overflows or underflows on the way. The norm of no values is 0.
ISOKERN_REDUCTION(norm, Array<detail::PartOf<detail::MeanOf<T>>>(detail::statistic_of(
                            detail::Statistic::norm, detail::Access::formula(cast<detail::MeanOf<T>>(x, where)), over)))

#define ISOKERN_SPREAD(name)                                                                               \
  ISOKERN_REDUCTION(name, detail::moment_of<detail::PartOf<detail::MeanOf<T>>>(detail::Statistic::name, x, over)) \
  /** The same, divided by the count less `correction`, or by 0 if that is negative. */                    \
  template <detail::ArrayLike X>                                                                           \
  auto name(const X& values, const detail::Axes& axes, KeepDims keep, Ddof correction,                     \
            Location where = Location::here()) {                                                           \
    const auto x = detail::borrowed(values, where);                                                        \
    return detail::moment_of<detail::PartOf<detail::MeanOf<detail::ElementOf<X>>>>(                        \
        detail::Statistic::name, x, {#name, x.shape(), axes, keep, where}, correction);                    \
  }                                                                                                        \
  /** The same with a correction, over `axes`. */                                                          \
  template <detail::ArrayLike X>                                                                           \
  auto name(const X& values, const detail::Axes& axes, Ddof correction, Location where = Location::here()) { \
    return name(values, axes, KeepDims::no, correction, where);                                            \
  }                                                                                                        \
  /** The same with a correction, over all axes. */                                                        \
  template <detail::ArrayLike X, std::same_as<Ddof> Correction>                                            \
  auto name(const X& values, Correction correction, Location where = Location::here()) {                   \
    return name(values, KeepDims::no, KeepDims::no, correction, where);                                    \
  }

/// A new array with the variances of an Array or Expr over `axes`, by default all. It divides by the count. The result
/// is real, and in the precision of mean(). Its relative error does not depend on how far the values lie from 0, and
/// nothing overflows or underflows on the way. The variance of no values is NaN.
ISOKERN_SPREAD(var)
/// A new array with the standard deviations of an Array or Expr over `axes`, by default all: the square roots of var(),
/// also where that is out of range.
ISOKERN_SPREAD(stddev)

#undef ISOKERN_SPREAD
#undef ISOKERN_REDUCTION

// clang-format on

/// A new array with `combine(initial, all values combined)` over `axes`, by default all, in the values' own type. No
/// values give `initial`. `combine` is Sum, Product, Min, Max or a lambda of two Vals, which must be associative, but
/// need not be commutative.
///
/// `values` may be a `std::tuple` or `std::pair` of arrays that broadcast together, which are then read in one pass.
/// `initial` and the result are then tuples too, and `combine` is a tuple with a combiner for each member, one of those
/// four for all, or a lambda of two tuples.
template <detail::Arrays X, class Combine, detail::ImplicitMembers<detail::ElementsOf<X>> Initial>
auto reduce(const X& values, const Initial& initial, Combine&& combine, const detail::Axes& axes = KeepDims::no,
            KeepDims keep = KeepDims::no, Location where = Location::here()) {
  using Vals = detail::ElementsOf<X>;
  const detail::FormulaPtr input = detail::zipped("reduce", detail::formulas_in(values, where), where);
  const detail::Reduction over("reduce", detail::shape_of(*input), axes, keep, where);
  const auto start = [&] { return detail::convert_members<Vals>(initial); };
  auto all = detail::reduce_or<Vals>(input, over, combine, start);
  if (over.count == 0) return all;
  detail::FunctionTrace trace("reduce", detail::formulas_in(all, where), where);
  const auto started = [&] {
    const auto rest = detail::parameters_of<Vals>(trace);
    return detail::handles_of(detail::combine_members(combine, start(), rest));
  };
  return detail::arrays_of<Vals>(detail::evaluate_members(trace.record(started), where), where);
}

/// A new array with the sums of an array of Vecs or Mats over `axes`, by default all, in their own type.
template <detail::VecOrMat T>
Array<T> sum(const Array<T>& values, const detail::Axes& axes = KeepDims::no, KeepDims keep = KeepDims::no,
             Location where = Location::here()) {
  static_assert(std::is_same_v<detail::ComponentOf<T>, detail::SumOf<detail::ComponentOf<T>>>,
                "isokern: the sum of such narrow components needs a wider type; use ik::sum(a.components(), axes)");
  const detail::FormulaPtr input = detail::zipped("sum", detail::formulas_in(values, where), where);
  const detail::Reduction over("sum", values.shape(where), axes, keep, where);
  return detail::reduce_or<Val<T>>(input, over, Sum{}, [] { return Val<T>(); });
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
  return detail::reduce_all(products, detail::Reduction("dot", products.shape(), KeepDims::no, KeepDims::no, where),
                            Sum{});
}

/// Runs `body(Index)` once for each element of `shape`, as launch() does, and combines what it returns into an array of
/// rank 0. `body` may write arrays. `combine` and the order of operations are as for reduce(), but Sum and Product
/// widen as sum() does. An empty shape gives 0 or 1 for those two, and throws ShapeError for any other combiner.
///
/// If `body` returns a `std::tuple` or `std::pair`, the result is one of arrays, and `combine` is as for a tuple in
/// reduce().
template <class Body, class Combine>
auto launch_reduce(const Shape& shape, Body&& body, Combine&& combine, const LaunchOptions& options = {},
                   Location where = Location::here()) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Body&, Index&>>;
  static_assert(detail::Operands<Result>, "isokern: this function must return a Val or a number, or a tuple of them");
  detail::require_combiner_for<Result, Combine>();
  const auto widened = [](const Result& result) {
    return detail::make_like<Result>([&](auto k) {
      using Stored = detail::StoredOf<detail::MemberAt<k, Result>>;
      using T = detail::StoredOf<detail::AsComponent<Stored>>;
      const Val<Stored> value = detail::member_at<k>(result);
      if constexpr (detail::Accumulates<detail::MemberAt<k, Combine>> && Element<T> &&
                    !std::is_same_v<T, detail::SumOf<T>>) {
        return cast<detail::SumOf<T>>(value);
      } else {
        return value;
      }
    });
  };
  using Vals = decltype(widened(std::declval<const Result&>()));
  const detail::FormulaPtr values = [&] {
    detail::FunctionTrace trace("launch_reduce", shape, true, where);
    return trace.record([&] {
      Index index(trace.next_parameter(), shape.rank());
      return detail::handles_of(widened(body(index)));
    });
  }();
  detail::Reduction over("launch_reduce", shape, KeepDims::no, KeepDims::no, where);
  over.options = options;
  detail::prove_function(*values, options);
  for (const bool has_identity :
       detail::list_members<Combine>([](auto k) { return detail::Accumulates<detail::MemberAt<k, Combine>>; })) {
    if (!has_identity) over.require_values();
  }
  return detail::reduce_or<Vals>(values, over, combine, [&] { return detail::identities_of<Vals>(combine); });
}

/// A new array with the matrix product of two Arrays or Exprs over the last two axes, by NumPy's rules for batches and
/// vectors. Each run of 1024 steps of k is one chain of `fma` from +0, and the runs are added pairwise. 16-bit floats
/// are summed as `float`, and round once at the end; integers wrap. Throws ShapeError if the shapes do not multiply.
template <detail::ArrayLike A, detail::ArrayLike B,
          class T = detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>>
auto matmul(const A& a, const B& b, Location where = Location::here()) {
  static_assert(detail::Algebraic<T>, "isokern: matmul needs numbers of one type; use ik::cast<T>");
  return Array<T>(detail::multiply(detail::formula_in(cast<T>(detail::borrowed(a, where), where), where),
                                   detail::formula_in(cast<T>(detail::borrowed(b, where), where), where), where));
}

/// @}

}  // namespace isokern
