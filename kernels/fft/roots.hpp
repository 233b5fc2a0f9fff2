// Roots of unity with the same bits on every host.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace isokern::detail::fourier {

/// The numbers exp(-2 pi i k / n). They are computed with twice a double's digits from additions and multiplications
/// alone, since the functions of C libraries differ in their last bits.
class Roots {
 public:
  explicit Roots(int64_t n);

  /// `k` is from 0 to below n.
  [[nodiscard]] std::complex<double> operator()(int64_t k) const;

  /// A number as the sum of two doubles.
  struct Wide {
    double high;
    double low = 0;
  };
  struct Rotation {
    Wide cosine;
    Wide sine;
  };

 private:
  int64_t n_;
  int shift_;
  // The angle pi / 4 * t / n is that of coarse_[t >> shift_] plus that of fine_ at the other bits of t.
  std::vector<Rotation> coarse_;
  std::vector<Rotation> fine_;
};

}  // namespace isokern::detail::fourier
