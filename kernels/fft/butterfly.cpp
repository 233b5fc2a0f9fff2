#include "kernels/fft/butterfly.hpp"

#include <numeric>

#include "kernels/algorithms/common.hpp"
#include "kernels/fft/roots.hpp"

namespace isokern::detail::fourier {
namespace {

Point times_minus_i(const Point& x) { return {x.im, -x.re}; }

/// `x` times exp(-2 pi i k / n). Quarter turns need no arithmetic, and eighths less than others.
Point rotated(Point x, int k, int n, const Roots& roots) {
  if (8 * k % n != 0) return x * Point{x.re.like(roots(k).real()), x.re.like(roots(k).imag())};
  for (int turns = 0; turns < 4 * k / n; ++turns) x = times_minus_i(x);
  if (4 * k % n == 0) return x;
  return Point{x.re + x.im, x.im - x.re} * x.re.like(roots(n / 8).real());
}

/// Points j and n - j of an odd length share their cosines and sines.
std::vector<Point> odd_butterfly(const std::vector<Point>& x, const Roots& roots) {
  const int n = static_cast<int>(x.size());
  const auto sums = several(n / 2, [&](int j) { return x[size_t(j) + 1] + x[size_t(n - 1 - j)]; });
  const auto differences = several(n / 2, [&](int j) { return x[size_t(j) + 1] - x[size_t(n - 1 - j)]; });
  const auto add_multiple = [](const Point& sum, const Point& term, double factor) {
    const Term by = term.re.like(factor);
    return Point{call(Op::fma, term.re, by, sum.re), call(Op::fma, term.im, by, sum.im)};
  };
  std::vector<Point> y = x;
  for (const Point& sum : sums) y[0] = y[0] + sum;
  for (int k = 1; k <= n / 2; ++k) {
    Point even = x[0];
    Point odd = differences[0] * x[0].re.like(-roots(k).imag());
    for (int j = 0; j < n / 2; ++j) {
      const std::complex<double> root = roots((j + 1) * k % n);
      even = add_multiple(even, sums[size_t(j)], root.real());
      if (j > 0) odd = add_multiple(odd, differences[size_t(j)], -root.imag());
    }
    y[size_t(k)] = {even.re + odd.im, even.im - odd.re};
    y[size_t(n - k)] = {even.re - odd.im, even.im + odd.re};
  }
  return y;
}

}  // namespace

std::vector<Point> butterfly(const std::vector<Point>& x) {
  const int n = static_cast<int>(x.size());
  if (n == 1) return x;
  if (n == 2) return {x[0] + x[1], x[0] - x[1]};
  int outer = n % 4 == 0 && n > 4 ? 4 : 2;
  while (n % outer != 0) ++outer;
  const Roots roots(n);
  if (outer == n) return odd_butterfly(x, roots);

  // Factors with no common divisor need no rotations between them (Good and Thomas).
  const int inner = n / outer;
  const bool are_coprime = std::gcd(inner, outer) == 1;
  const auto parts = several(outer, [&](int j) {
    return butterfly(several(inner, [&](int k) { return x[size_t((k * outer + j * (are_coprime ? inner : 1)) % n)]; }));
  });
  const auto results = several(inner, [&](int k) {
    return butterfly(several(outer, [&](int j) {
      const Point& point = parts[size_t(j)][size_t(k)];
      return are_coprime ? point : rotated(point, j * k, n, roots);
    }));
  });
  return several(n, [&](int k) { return results[size_t(k % inner)][size_t(are_coprime ? k % outer : k / inner)]; });
}

}  // namespace isokern::detail::fourier
