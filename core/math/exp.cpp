#include <isokern/math.hpp>
#include <limits>

#include "core/math/coefficients.hpp"
#include "core/math/definitions.hpp"

namespace isokern::math {

// e^x = 2^n e^r, where n is the integer nearest x / ln 2. There is no branch and no table, so it vectorises.
template <class T>
Val<T> define_exp(const Val<T>& x) {
  using Constants = ExpConstants<T>;
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int fraction_bits = Limits::digits - 1;
  constexpr Bits bias = Limits::max_exponent - 1;

  // Past this the result is 0 or infinity anyway. A NaN fails both tests and carries through.
  const auto limit = constant(T{sizeof(T) == 4 ? 110 : 760});
  const auto minus_limit = constant(-limit.value);
  const Val<T> floored = select(x < minus_limit, minus_limit, x);
  const Val<T> clamped = select(floored > limit, limit, floored);

  // Adding this rounds to an integer, and leaves n + 2 bias in the low bits.
  const auto rounder = constant(static_cast<T>((Bits{3} << (fraction_bits - 1)) + 2 * bias));
  const Val<T> shifted = fma(clamped, constant(Constants::log2_e), rounder);
  const Val<T> n = shifted - rounder;
  const Val<T> r = fma(n, constant(-Constants::ln2_low), fma(n, constant(-Constants::ln2_high), clamped));

  Val<T> series = constant(Constants::q[0]);
  for (size_t k = 1; k < Constants::q.size(); ++k) series = fma(series, r, constant(Constants::q[k]));
  series = fma(fma(series, r, constant(1)), r, constant(1));

  // 2^n may not be a normal number, but both of its halves are. Only the last product can round or overflow.
  const Val<Bits> both = bit_cast<Bits>(shifted);
  const Val<Bits> half = both >> constant(1);
  const Val<T> partial = series * bit_cast<T>(half << constant(fraction_bits));
  return partial * bit_cast<T>((both - half) << constant(fraction_bits));
}

template Val<float> define_exp(const Val<float>&);
template Val<double> define_exp(const Val<double>&);

}  // namespace isokern::math
