// Correctly rounded float operations with no branch, by one Newton step from the hardware's estimates (Markstein,
// 1990). A parameter `rough_*` gives such an estimate. The step's error exceeds the distance of some results from a
// tie, so it rounds correctly only with NVIDIA's estimates, for which their own compiler takes the same step.
#pragma once

#include "core/math/define.hpp"

namespace isokern::math {

/// The square root of `x`, after a tiny one has been scaled up by 2^64. Otherwise the hardware might flush it, and the
/// residual might underflow.
struct ScaledRoot {
  template <class Rsqrt>
  ScaledRoot(const Val<float>& x, Rsqrt rough_rsqrt)
      : tiny(x < power_of_two<float>(-100)),
        radicand(select(tiny, x * power_of_two<float>(64), x)),
        inverse(rough_rsqrt(radicand)) {
    const Val<float> rough = radicand * inverse;
    root = fma(fma(-rough, rough, radicand), inverse * 0.5_c, rough);
    exists = rough > 0_c;
  }

  Val<bool> tiny;
  Val<float> radicand;
  Val<float> inverse;  // the estimate of 1 / root
  Val<float> root;     // NaN unless it `exists`
  Val<bool> exists;    // whether x is positive and finite
};

/// The square root. Zeros and infinity are their own roots.
template <class Rsqrt>
Val<float> sqrt_from(const Val<float>& x, Rsqrt rough_rsqrt) {
  const ScaledRoot s(x, rough_rsqrt);
  const Val<float> result = select(s.exists | (s.radicand < 0_c), s.root, s.radicand);
  return select(s.tiny, result * power_of_two<float>(-32), result);
}

/// 1 / x, for an `x` that is NaN or in [2^-100, 2^100].
template <class Reciprocal>
Val<float> reciprocal_from(const Val<float>& x, Reciprocal rough_reciprocal) {
  const Val<float> estimate = rough_reciprocal(x);
  return fma(estimate, fma(-x, estimate, 1_c), estimate);
}

/// 1 / sqrt(x), with both of its roundings. Unless `x` is positive and finite, the estimate is already the result.
template <class Rsqrt, class Reciprocal>
Val<float> rsqrt_from(const Val<float>& x, Rsqrt rough_rsqrt, Reciprocal rough_reciprocal) {
  const ScaledRoot s(x, rough_rsqrt);
  const Val<float> result = select(s.exists, reciprocal_from(s.root, rough_reciprocal), s.inverse);
  return select(s.tiny, result * power_of_two<float>(32), result);
}

}  // namespace isokern::math
