// Holds the error of transforms to its stated bound, and to twice FFTW's. FFTW in long double gives the exact values.
// usage: isokern_fourier_accuracy [LENGTH...]
#include <fftw3.h>

#include <cstdio>
#include <isokern/isokern.hpp>

namespace {

namespace ik = isokern;
template <class T>
using Line = std::vector<std::complex<T>>;

template <class T>
Line<T> by_fftw(Line<T> x, int n) {
  const auto run = [&](auto plan_many, auto execute, auto destroy) {
    auto* const data = reinterpret_cast<T(*)[2]>(x.data());  // NOLINT(modernize-avoid-c-arrays): FFTW's type
    auto* const plan =
        plan_many(1, &n, int(x.size()) / n, data, nullptr, 1, n, data, nullptr, 1, n, FFTW_FORWARD, FFTW_ESTIMATE);
    execute(plan);
    destroy(plan);
  };
  if constexpr (std::is_same_v<T, float>) run(fftwf_plan_many_dft, fftwf_execute, fftwf_destroy_plan);
  if constexpr (std::is_same_v<T, double>) run(fftw_plan_many_dft, fftw_execute, fftw_destroy_plan);
  if constexpr (std::is_same_v<T, long double>) run(fftwl_plan_many_dft, fftwl_execute, fftwl_destroy_plan);
  return x;
}

/// The norm of the error over that of the exact values, in units of half an epsilon.
template <class T>
double error_of(const Line<T>& got, const Line<long double>& exact) {
  long double wrong = 0, whole = 0;
  for (size_t k = 0; k < got.size(); ++k) {
    wrong += std::norm(std::complex<long double>(got[k]) - exact[k]);
    whole += std::norm(exact[k]);
  }
  return static_cast<double>(std::sqrt(wrong / whole)) * 2 / std::numeric_limits<T>::epsilon();
}

template <class T>
bool holds(int n) {
  const ik::Shape shape{20000 / n + 1, n};
  const ik::Array<std::complex<T>> x =
      ik::make_complex(ik::random::normal<T>(shape, 1), ik::random::normal<T>(shape, 2));
  const Line<T> values = x.to_vector();
  const Line<long double> exact = by_fftw(Line<long double>(values.begin(), values.end()), n);
  const double ours = error_of(ik::fft::fft(x).to_vector(), exact), theirs = error_of(by_fftw(values, n), exact);
  const bool is_within = ours <= 2 * theirs && ours <= 1.4 * std::sqrt(std::log2(n));
  std::printf("%d in %zu bytes: %.2f, FFTW %.2f%s\n", n, sizeof(T), ours, theirs, is_within ? "" : " FAILED");
  return is_within;
}

}  // namespace

int main(int count, char** arguments) try {
  const ik::UseDevice use(ik::device("cpu"));
  std::vector<int> lengths{2,    3,    8,    13,   16,   31,    37,    43,    47,     61,     64,
                           74,   101,  127,  128,  169,  243,   257,   360,   509,    961,    1000,
                           1009, 1024, 2310, 4096, 4099, 12289, 16384, 65537, 100000, 262139, 1 << 20};
  if (count > 1) lengths.clear();
  for (int k = 1; k < count; ++k) lengths.push_back(std::stoi(arguments[k]));
  bool all_hold = true;
  for (const int n : lengths) {
    all_hold = holds<float>(n) && all_hold;
    all_hold = holds<double>(n) && all_hold;
  }
  return all_hold ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
