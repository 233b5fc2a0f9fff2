// Sums of products over some axes of two arrays.
#pragma once

#include <isokern/manipulation.hpp>
#include <isokern/reduce.hpp>

namespace isokern {
namespace detail {

ISOKERN_API ViewPtr contract(const FormulaPtr& a, const FormulaPtr& b, const Integers& of_a, const Integers& of_b,
                             Location where);
/// The last `count` axes of `a`, and the first `count` of `b`. Throws ShapeError if either has fewer.
ISOKERN_API std::array<std::vector<int64_t>, 2> meeting_axes(const Shape& a, const Shape& b, int64_t count,
                                                             Location where);
ISOKERN_API void require_equal_lengths(const Shape& a, const Shape& b, Location where);

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// A new array with the sums of products over the axes `of_a` and `of_b`, which are paired in order. It has the other
/// axes of `a`, and then those of `b`, and the bits of matmul(). Throws ShapeError if paired extents differ.
template <detail::ArrayLike A, detail::ArrayLike B,
          class T = detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>>
requires detail::Algebraic<T> Array<T> tensordot(const A& a, const B& b, const detail::OneOrMore& of_a,
                                                 const detail::OneOrMore& of_b, Location where = Location::here()) {
  return Array<T>(detail::contract(detail::formula_as<T>("tensordot", a, where),
                                   detail::formula_as<T>("tensordot", b, where), of_a, of_b, where));
}

/// As `tensordot(a, b, of_a, of_b)`, over the last `axes` axes of `a` and the first of `b`.
template <detail::ArrayLike A, detail::ArrayLike B>
auto tensordot(const A& a, const B& b, int64_t axes = 2, Location where = Location::here()) {
  const auto [of_a, of_b] = detail::meeting_axes(a.shape(), b.shape(), axes, where);
  return tensordot(a, b, of_a, of_b, where);
}

/// A new array with the sums of `conj(a) * b` along `axis`, in the type of sum(). The other axes broadcast. Throws
/// ShapeError if the extents along `axis` differ.
template <detail::ArrayLike A, detail::ArrayLike B>
auto vecdot(const A& a, const B& b, int64_t axis = -1, Location where = Location::here()) {
  using T = detail::SumOf<detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>>;
  const auto vectors = [&](const auto& x) {
    return moveaxis(cast<T>(detail::borrowed(x, where), where), detail::resolve_axis("vecdot", axis, x.rank(), where),
                    -1, where);
  };
  Expr<T> left = vectors(a);
  const Expr<T> right = vectors(b);
  detail::require_equal_lengths(left.shape(), right.shape(), where);
  if constexpr (detail::Complex<T>) left = conj(left, where);
  return sum(left * right, -1, KeepDims::no, where);
}

/// @}

}  // namespace isokern
