#include "kernels/fft/roots.hpp"

#include <bit>
#include <cmath>

namespace isokern::detail::fourier {
namespace {

using Wide = Roots::Wide;

Wide exact_sum(double a, double b) {
  const double sum = a + b;
  const double from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Wide operator+(const Wide& a, const Wide& b) {
  const Wide sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

Wide operator-(const Wide& a, const Wide& b) { return a + Wide{-b.high, -b.low}; }

Wide operator*(const Wide& a, const Wide& b) {
  const double product = a.high * b.high;
  return exact_sum(product, std::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

Wide operator/(const Wide& a, double b) {
  const double quotient = a.high / b;
  return exact_sum(quotient, (std::fma(-quotient, b, a.high) + a.low) / b);
}

/// The rotation by pi / 4 * t / n, from Taylor's series.
Roots::Rotation rotation_by(int64_t t, int64_t n) {
  constexpr Wide quarter_pi{0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
  const Wide angle = quarter_pi * (Wide{double(t)} / double(n));
  const Wide square = angle * angle;
  Wide cosine{1};
  Wide sine{1};
  for (int k = 26; k > 0; k -= 2) {
    cosine = Wide{1} - cosine * square / double(k * (k - 1));
    sine = Wide{1} - sine * square / double(k * (k + 1));
  }
  return {cosine, sine * angle};
}

}  // namespace

Roots::Roots(int64_t n) : n_(n), shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) / 2) {
  for (int64_t t = 0; t <= n; t += int64_t{1} << shift_) coarse_.push_back(rotation_by(t, n));
  for (int64_t t = 0; t < int64_t{1} << shift_; ++t) fine_.push_back(rotation_by(t, n));
}

std::complex<double> Roots::operator()(int64_t k) const {
  const int64_t octant = 8 * k / n_;
  const int64_t t = octant % 2 == 0 ? 8 * k % n_ : n_ - 8 * k % n_;
  const Rotation& a = coarse_[static_cast<size_t>(t >> shift_)];
  const Rotation& b = fine_[static_cast<size_t>(t & ((int64_t{1} << shift_) - 1))];
  double cosine = (a.cosine * b.cosine - a.sine * b.sine).high;
  double sine = (a.sine * b.cosine + a.cosine * b.sine).high;
  if ((octant + 1) % 4 >= 2) std::swap(cosine, sine);
  return {octant >= 2 && octant < 6 ? -cosine : cosine, octant < 4 ? -sine : sine};
}

}  // namespace isokern::detail::fourier
