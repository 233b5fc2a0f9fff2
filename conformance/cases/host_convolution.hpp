#pragma once

#include <cmath>
#include <isokern/nn/conv.hpp>
#include <vector>

namespace isokern::conformance {

/// conv2d with no activation, in the order of operations that it promises.
template <class T>
std::vector<T> convolved(const Array<T>& images, const Array<T>& filters, const Array<T>& biases,
                         const nn::ConvOptions& options) {
  using Wide = std::conditional_t<detail::Half<T>, float, T>;
  const Shape& in = images.shape();
  const Shape& f = filters.shape();
  const auto reader = [](const Array<T>& a) {
    return [all = a.to_vector()](int64_t k) { return static_cast<Wide>(all[static_cast<size_t>(k)]); };
  };
  const auto x = reader(images);
  const auto w = reader(filters);
  const auto bias = reader(biases);
  const auto [stride, padding, dilation, groups] = options;
  const int64_t rows = (in[2] + 2 * padding.rows - (f[2] - 1) * dilation.rows - 1) / stride.rows + 1;
  const int64_t columns = (in[3] + 2 * padding.columns - (f[3] - 1) * dilation.columns - 1) / stride.columns + 1;
  const int64_t depth = f[1] * f[2] * f[3];
  std::vector<T> result;
  for (int64_t place = 0; place < in[0] * f[0] * rows * columns; ++place) {
    const int64_t filter = place / columns / rows % f[0];
    const int64_t first_plane = place / columns / rows / f[0] * in[1] + filter / (f[0] / groups) * f[1];
    Wide sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t row = place / columns % rows * stride.rows + k / f[3] % f[2] * dilation.rows - padding.rows;
      const int64_t column = place % columns * stride.columns + k % f[3] * dilation.columns - padding.columns;
      const bool inside = row >= 0 && row < in[2] && column >= 0 && column < in[3];
      sum = std::fma(inside ? x(((first_plane + k / f[3] / f[2]) * in[2] + row) * in[3] + column) : 0,
                     w(filter * depth + k), sum);
    }
    result.push_back(static_cast<T>(sum + bias(filter)));
  }
  return result;
}

}  // namespace isokern::conformance
