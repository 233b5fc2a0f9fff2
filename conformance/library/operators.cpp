// Cases for the linear operators of the library: sparse products and Fourier transforms. Their bits must be those of
// `reference`, which shares out their work as a GPU does, and their values near those of the definitions.
#include <numbers>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/trees.hpp"

namespace isokern::conformance {
namespace {
namespace linear {

void sparse_products(Probe& probe) {
  // Row 2 is long, and row 4 is empty. All sums are exact.
  constexpr int64_t entries = 3000;
  const auto rows = tabulate(entries, [](int64_t k) { return static_cast<int32_t>(k % 5 == 0 ? k % 4 : 2); });
  const auto columns = tabulate(entries, [](int64_t k) { return static_cast<int32_t>(k * 7 % 2900); });
  const auto values = tabulate(entries, [](int64_t k) { return static_cast<float>(k % 11 - 5); });
  const auto x = tabulate(2900, [](int64_t k) { return static_cast<float>(k % 13); });
  std::vector<float> y(5), z(2900);
  for (size_t k = 0; k < entries; ++k) y[size_t(rows[k])] += values[k] * x[size_t(columns[k])];
  for (size_t k = 0; k < entries; ++k) z[size_t(columns[k])] += values[k] * x[size_t(rows[k])];

  const sparse::Csr<float> a = sparse::from_coo(array(rows), array(columns), array(values), {5, 2900});
  probe.expect("a product", matmul(a, array(x)), y);
  probe.expect("that of the transpose", matmul(a.transpose(), array(x).slice(0, 0, 5)), z);
  probe.record("a product that rounds, with a matrix", matmul(a, array(rough(2900 * 2), {2900, 2})));
  const Array<float> factors = array(x);
  const Array<float> by_rows = Probe::filled<float>(5);
  probe.launch(5, [&](const Index& i) {
    Val<float> sum;
    for (const auto [column, value] : a.row(i)) sum += value * factors[column];
    by_rows[i] = sum;
  });
  probe.expect("a kernel that reads the rows", by_rows, y);
}

/// Transforms the middle axis, and checks some frequencies of the last line.
template <class T>
void fourier(Probe& probe, const Shape& shape) {
  using Real = detail::PartOf<T>;
  const std::vector<float> parts = rough(2 * shape.size());
  const auto values = tabulate(shape.size(), [&](int64_t k) {
    if constexpr (detail::Complex<T>) {
      return T(parts[size_t(2 * k)], parts[size_t(2 * k + 1)]);
    } else {
      return T{parts[size_t(k)]};
    }
  });
  const int64_t n = shape[1];
  const auto [spectrum, back] = [&] {
    if constexpr (detail::Complex<T>) {
      const Array<T> forward = fft::fft(array(values, shape), n, 1);
      return std::pair(forward, fft::ifft(forward, n, 1));
    } else {
      const Array<std::complex<T>> forward = fft::rfft(array(values, shape), n, 1);
      return std::pair(forward, fft::irfft(forward, n, 1));
    }
  }();
  probe.record("the spectrum", spectrum);
  probe.record("its inverse", back);

  const double margin = 0x1p22 * std::numeric_limits<Real>::epsilon();
  const auto got = spectrum.to_vector();
  for (const int64_t frequency : {int64_t{0}, n / 3, n / 2}) {
    std::complex<long double> sum;
    for (int64_t k = 0; k < n; ++k) {
      sum += std::complex<double>(values.end()[(k - n + 1) * shape[2] - 1]) *
             std::polar(1.0, -2 * std::numbers::pi * double(k * frequency % n) / double(n));
    }
    const std::complex<long double> found(got.end()[(frequency - spectrum.shape()[1] + 1) * shape[2] - 1]);
    probe.require(std::abs(found - sum) <= margin * std::sqrt(n),
                  "frequency " + std::to_string(frequency) + " is wrong");
  }
  probe.require(std::ranges::equal(back.to_vector(), values, [&](T a, T b) { return std::abs(a - b) <= margin; }),
                "the inverse does not give the values back");
}

}  // namespace linear
}  // namespace

void add_linear_operators(Cases& cases) {
  cases.push_back({"sparse/products", linear::sparse_products, {.exact = true}});
  const auto add = [&]<class T>(T, std::initializer_list<Shape> shapes) {
    for (const Shape& shape : shapes) {
      cases.push_back({std::string("fft/").append(ir::name(detail::type_of<T>)) + '/' + name_of(shape),
                       [=](Probe& probe) { linear::fourier<T>(probe, shape); }, needs_for<T>});
    }
  };
  add(std::complex<float>(), {{3, 512, 1}, {2, 30, 11}, {2, 37, 1}, {1, 16384, 1}, {1, 20480, 1}});
  add(std::complex<double>(), {{5, 49, 1}});
  add(float(), {{3, 128, 1}, {1, 9, 5}});
}

}  // namespace isokern::conformance
