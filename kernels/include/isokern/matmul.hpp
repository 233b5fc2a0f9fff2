#pragma once

#include <isokern/detail/algorithms.hpp>

namespace isokern {

/// The matrix product over the last two axes, with NumPy's rules for batches and for vectors. Each element is one chain
/// of `fma` from +0 in ascending k. 16-bit floats run it in float, and round once at the end; integers wrap.
template <detail::ArrayLike A, detail::ArrayLike B,
          class T = detail::Common<Val<detail::ElementOf<A>>, Val<detail::ElementOf<B>>>>
auto matmul(const A& a, const B& b, Location where = Location::here()) {
  static_assert(detail::Algebraic<T>, "isokern: matmul needs numbers of one type; use ik::cast<T>");
  return Array<T>(detail::multiply(detail::formula_in(cast<T>(detail::borrowed(a, where), where), where),
                                   detail::formula_in(cast<T>(detail::borrowed(b, where), where), where), where));
}

}  // namespace isokern
